"""`tracecap diff`."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracecap.cli import options, reporting
from tracecap.cli.summary import Budget, ReportForm, exit_unless_passed

if TYPE_CHECKING:
    from tracecap.analysis.diffing.result import Diff

_SIDE = "a trace, a log, a bundle, or a folder of repeated runs."


def diff(
    base: Annotated[Path, typer.Argument(metavar="BASE", help=f"Before: {_SIDE}")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="After: likewise.")],
    fail_over: Annotated[
        str | None,
        typer.Option(
            metavar="5%", help="Exit 3 if the median inference or the FPS is worse by more."
        ),
    ] = None,
    budget: Budget = None,
    threshold: Annotated[
        str, typer.Option(metavar="1%", help="A smaller change counts as unchanged.")
    ] = "1%",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIFF.pftrace", help="Also write both runs as one trace."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite DIFF.pftrace.")] = False,
    form: ReportForm = "table",
    trace_processor: options.TraceProcessor = None,
) -> None:
    """Say whether NEW is slower than BASE by more than noise, and which layers explain it."""
    from tracecap.cli.terminal import TerminalProgress, quoted, say
    from tracecap.pipeline import diffing

    with TerminalProgress() as progress:
        result = diffing.diff(
            base,
            new,
            fail_over=fail_over,
            budget=budget,
            threshold=threshold,
            output=output,
            force=force,
            trace_processor=trace_processor,
            progress=progress,
        )
    if form == "html" and output is None:
        _print_html(result, trace_processor)
    elif form in reporting.FORMS:
        reporting.print_diff(form, result, output)
    elif form == "json":
        from tracecap.render.json_text import to_json

        print(to_json(result.to_dict()))
    else:
        from rich.console import Console

        from tracecap.render.diff_screen import print_diff

        print_diff(result, Console(highlight=False))
    if output:
        say(f"Wrote {output}. See both runs with: tracecap open {quoted(output)}")
    exit_unless_passed([result.gate], explain=form != "table")


def _print_html(result: "Diff", trace_processor: Path | None) -> None:
    """The report embeds the diff's trace, if it has room for one."""
    from tracecap.pipeline.diff_trace.writing import write_diff_trace
    from tracecap.render.reports.html import MAX_EMBEDDED_BYTES

    sides = result.base, result.new
    size = sum(os.path.getsize(side.typical_trace) for side in sides)
    if size > MAX_EMBEDDED_BYTES or any(side.validity == "invalid" for side in sides):
        reporting.print_diff("html", result)
        return
    with tempfile.TemporaryDirectory(prefix="tracecap-") as folder:
        trace = Path(folder, "diff.pftrace")
        write_diff_trace(result, trace, trace_processor)
        reporting.print_diff("html", result, trace)
