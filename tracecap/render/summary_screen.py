"""A summary on one screen: latency, where the time goes, the top layers and the verdict."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from tracecap.analysis.summary import Issue, Summary
from tracecap.render import units
from tracecap.render.bar_table import printable, shortened
from tracecap.render.summary_details import detail_lines
from tracecap.render.summary_tables import breakdown_lines, top_layer_lines

Line = tuple[str, Text]

MAX_ISSUES = 5
_MAX_TEXT_CELLS = 300
_LEADING_DETAILS = ("Cycles", "Bottleneck")
_LABEL_WIDTH = 11
_STYLES = {
    "valid": "bold green",
    "degraded": "bold yellow",
    "invalid": "bold red",
    "error": "red",
    "warning": "yellow",
    "note": "dim",
}
_TIMING_WORDS = {
    "measured": "measured",
    "placed": "measured durations, placed starts",
    "aggregate": "the source's aggregates",
    "estimated": "estimated",
}


def print_summary(summary: Summary, console: Console) -> None:
    run = summary.run
    facts = ", ".join(filter(None, (run.source, run.device)))
    title = Text(_fitted(run.model or summary.trace, console), "bold")
    console.print(title + Text(f"  {_fitted(facts, console)}".rstrip(), "not bold dim"))
    leading, trailing = _details(summary, console)
    blocks = (
        list(_labelled([*_headline(summary), *leading], console)),
        list(breakdown_lines(summary, console)),
        list(top_layer_lines(summary, console)),
        list(_labelled([*trailing, *_verdict(summary, console)], console)),
    )
    screen = Text("\n\n").join(Text("\n").join(lines) for lines in blocks if lines)
    console.print(screen, soft_wrap=True)


def _fitted(text: str, console: Console) -> str:
    return shortened(printable(text, console), _MAX_TEXT_CELLS)


def _details(summary: Summary, console: Console) -> tuple[list[Line], list[Line]]:
    """The lines that go above the tables, and those that go below."""
    leading: list[Line] = []
    trailing: list[Line] = []
    section = ""
    for label, text in detail_lines(summary):
        section = label or section
        lines = leading if section in _LEADING_DETAILS else trailing
        lines.append((label, Text(_fitted(text, console))))
    return leading, trailing


def _labelled(lines: list[Line], console: Console) -> Iterator[Text]:
    width = max(console.width - _LABEL_WIDTH, 20)
    for label, text in lines:
        for position, piece in enumerate(text.wrap(console, width, overflow="fold")):
            shown = "" if position else label
            line = Text.assemble((shown, _STYLES.get(label.strip(), "bold")))
            line.pad_right(_LABEL_WIDTH - len(shown))
            line.append_text(piece)
            line.rstrip()
            yield line


def _headline(summary: Summary) -> Iterator[Line]:
    runs = summary.inference
    left_out = [f"{runs.warmup_count:,} warm-up"] if runs.warmup_count else []
    if runs.excluded_count:
        drops = f" ({summary.deadline.drops:,} dropped)" if summary.deadline.drops else ""
        left_out.append(f"{runs.excluded_count:,} excluded{drops}")
    basis = ", ".join(
        filter(None, (units.counted(runs.count, "inference"), _TIMING_WORDS.get(runs.timing or "")))
    )
    basis += f"; left out: {', '.join(left_out)}" if left_out else ""
    if not runs.count:
        yield "Latency", Text(f"unknown: {basis}")
        return
    figures = Text("sum of layers: " if runs.extent == "layers" else "")
    for name, ns, ticks in (
        ("p50", runs.p50_ns, runs.p50_ticks),
        ("p95", runs.p95_ns, runs.p95_ticks),
        ("p99", runs.p99_ns, runs.p99_ticks),
    ):
        # One sample has no tail to speak of.
        if (ns is not None or ticks is not None) and (name == "p50" or runs.count > 1):
            label = f"{name} " if runs.count > 1 else ""
            figures += Text.assemble(label, (units.duration(ns, ticks), "bold cyan"), "   ")
    if runs.fps is not None:
        figures += Text.assemble((units.rate(runs.fps), "bold cyan"), " FPS")
    yield "Time" if runs.extent == "layers" else "Latency", figures
    yield "", Text(basis, "dim")


def _verdict(summary: Summary, console: Console) -> Iterator[Line]:
    verdict = summary.validity.verdict
    yield "Verdict", Text(verdict, _STYLES[verdict])
    by_code: dict[str, list[Issue]] = {}
    for issue in summary.validity.issues:
        by_code.setdefault(issue.code, []).append(issue)
    for first, *others in list(by_code.values())[:MAX_ISSUES]:
        times = first.count + sum(issue.count for issue in others)
        tag = f" [{first.code}{f', {times:,} times' if times > 1 else ''}]"
        text = Text.assemble(_fitted(first.message, console), (_fitted(tag, console), "dim"))
        if first.remedy and first.severity != "note":
            text.append("\n" + _fitted(first.remedy, console))
        yield f"  {printable(first.severity, console)}", text
    if len(by_code) > MAX_ISSUES:
        yield "", Text(f"and {len(by_code) - MAX_ISSUES} more: --format json lists them all", "dim")
