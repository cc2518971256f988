"""`--format markdown`, `csv` and `html` for `summary` and `diff`."""

import io
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracecap.analysis.diffing.result import Diff, Gate
    from tracecap.analysis.latencies import Latencies
    from tracecap.analysis.summary import Summary
    from tracecap.analysis.trace import Trace
    from tracecap.render.reports.html import Attachment

FORMS = ("markdown", "csv", "html")


@dataclass(frozen=True)
class Gathered:
    summary: "Summary"
    latencies: "Latencies | None"


def gather(trace: "Trace", form: str, run: int = 0, deadline: str | None = None) -> Gathered:
    """What a report needs from a trace while it is open."""
    summary = trace.summary(run, deadline=deadline)
    if form != "html":
        return Gathered(summary, None)
    from tracecap.analysis.latencies import read_latencies

    return Gathered(summary, read_latencies(trace, summary, run))


def summary_markdown(summary: "Summary") -> str:
    from tracecap.render.reports.markdown import to_markdown
    from tracecap.render.reports.summary_page import summaries_page

    return to_markdown(summaries_page([summary]))


def print_summaries(
    form: str, runs: Sequence[Gathered], gates: "Sequence[Gate | None] | None" = None
) -> None:
    from tracecap.render.reports import markdown, spreadsheet, summary_page
    from tracecap.render.rows import write_csv

    summaries = [run.summary for run in runs]
    _use_utf8()
    if form == "csv":
        write_csv(spreadsheet.summaries_table(summaries, gates or ()), sys.stdout)
        return
    page = summary_page.summaries_page(summaries, gates or ())
    if form == "markdown":
        sys.stdout.write(markdown.to_markdown(page))
        return
    from tracecap.render.reports.html import to_html

    latencies = [run.latencies for run in runs if run.latencies]
    sys.stdout.write(to_html(page, latencies, _attachments([Path(s.trace) for s in summaries])))


def print_diff(form: str, diff: "Diff", diff_trace: Path | None = None) -> None:
    """HTML embeds `diff_trace` or, without one, each side's typical run."""
    from tracecap.render.reports import diff_page, markdown, spreadsheet
    from tracecap.render.rows import write_csv

    _use_utf8()
    if form == "csv":
        write_csv(spreadsheet.diff_table(diff), sys.stdout)
    elif form == "markdown":
        sys.stdout.write(markdown.to_markdown(diff_page.diff_page(diff)))
    else:
        from tracecap.analysis.latencies import latencies_of
        from tracecap.render.reports.html import to_html

        sides = diff.base, diff.new
        paths = [diff_trace] if diff_trace else [Path(side.typical_trace) for side in sides]
        latencies = list(map(latencies_of, sides))
        sys.stdout.write(to_html(diff_page.diff_page(diff), latencies, _attachments(paths)))


def _attachments(paths: Sequence[Path]) -> "list[Attachment]":
    from tracecap.files import read_head
    from tracecap.pipeline.opening import as_trace_file
    from tracecap.render.reports.html import MAX_EMBEDDED_BYTES, Attachment

    paths = list(dict.fromkeys(paths))
    stems_differ = len({path.stem for path in paths}) == len(paths)
    found, room = [], MAX_EMBEDDED_BYTES
    for path in paths:
        with as_trace_file(path) as file:
            data = read_head(file, room + 1)
        name = f"{path.stem if stems_differ else path.with_suffix('')}.pftrace"
        fits = len(data) <= room
        found.append(Attachment(name, data if fits else None))
        room -= fits * len(data)
    return found


def _use_utf8() -> None:
    """A report is a file for another program, whatever the terminal's encoding is."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
