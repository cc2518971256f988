"""A summary on one screen: latency, where the time goes, the top layers and the verdict."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tracecap.analysis.summary import Issue, Part, Summary
from tracecap.render import units
from tracecap.render.escaping import for_terminal
from tracecap.render.summary_details import detail_lines

TOP_LAYERS = 5
MAX_PARTS = 10
MAX_ISSUES = 5
_BAR_CELLS = 16
_LABEL_WIDTH = 10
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
    title = Text(for_terminal(run.model or summary.trace), "bold")
    console.print(title + Text(f"  {for_terminal(facts)}", "not bold dim"))
    console.print(_labelled(list(_headline(summary))))
    blocks = "utf" in console.encoding
    for table in _breakdown(summary, blocks), _top_layers(summary, blocks):
        if table.row_count:
            console.print()
            console.print(table)
    console.print()
    details = [(label, Text(for_terminal(text))) for label, text in detail_lines(summary)]
    console.print(_labelled([*details, *_verdict(summary)]))


def _labelled(lines: list[tuple[str, Text]]) -> Table:
    table = Table.grid(
        Column(width=_LABEL_WIDTH, style="bold"), Column(overflow="fold"), padding=(0, 1)
    )
    for label, text in lines:
        table.add_row(Text(label, _STYLES.get(label.strip(), "")), text)
    return table


def _headline(summary: Summary) -> Iterator[tuple[str, Text]]:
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
        if ns is not None or ticks is not None:
            figures += Text.assemble(f"{name} ", (units.duration(ns, ticks), "bold cyan"), "   ")
    if runs.fps is not None:
        figures += Text.assemble((units.rate(runs.fps), "bold cyan"), " FPS")
    yield "Time" if runs.extent == "layers" else "Latency", figures
    yield "", Text(basis, "dim")


def _bar(share_pct: float | None, timing: str | None, blocks: bool) -> Text:
    """Only measured durations get a solid bar."""
    cells = min(share_pct or 0, 100) / 100 * _BAR_CELLS
    solid = timing in ("measured", "placed")
    if not (blocks and solid):
        return Text(("░" if blocks else "#" if solid else ".") * round(cells), "cyan")
    return Text("█" * int(cells) + " ▏▎▍▌▋▊▉"[int(cells % 1 * 8)], "cyan")


def _bar_table(title: str, *headers: str) -> Table:
    table = Table(box=None, padding=(0, 1), pad_edge=False, header_style="dim")
    table.add_column(Text(title, "not dim bold"), min_width=24, overflow="ellipsis", no_wrap=True)
    table.add_column(width=_BAR_CELLS, no_wrap=True)
    for header in headers:
        table.add_column(header, justify="left" if header in ("op", "") else "right", no_wrap=True)
    return table


def _shortened(name: str, width: int) -> str:
    """Layer names often differ only at their ends, so the middle goes."""
    name = for_terminal(name)
    head = (width - 3) // 3
    return name if len(name) <= width else f"{name[:head]}...{name[head + 3 - width :]}"


def _doubt(timing: str | None) -> Text:
    return Text("" if timing in (None, "measured") else str(timing), "yellow")


def _nested(parts: list[Part]) -> Iterator[tuple[int, Part]]:
    """Each part with its depth, after the stage that encloses it."""
    stages = {part.name for part in parts if part.kind == "stage"}
    left = list(parts)

    def walk(chosen: list[Part], depth: int) -> Iterator[tuple[int, Part]]:
        for part in chosen:
            if part in left:
                left.remove(part)
                yield depth, part
                inner = [p for p in left if part.kind == "stage" and p.enclosing == part.name]
                yield from walk(inner, depth + 1)

    yield from walk([part for part in parts if part.enclosing not in stages], 0)
    yield from walk(list(left), 0)  # stages that enclose each other


def _breakdown(summary: Summary, blocks: bool) -> Table:
    parts = summary.breakdown
    largest = sorted(parts, key=lambda part: -(part.share_pct or 0))[:MAX_PARTS]
    cut = f" (top {MAX_PARTS})" if len(parts) > MAX_PARTS else ""
    table = _bar_table(f"Where the time goes{cut}", "share", "mean", "")
    for depth, part in _nested([part for part in parts if part in largest]):
        table.add_row(
            Text(_shortened("  " * (depth + 1) + part.name, 32)),
            _bar(part.share_pct, part.timing, blocks),
            units.percent(part.share_pct),
            units.duration(part.mean_ns, part.mean_ticks),
            _doubt(part.timing),
        )
    inside = {part.name for part in parts if part.kind == "stage"}
    for stage in [stage for stage in summary.stages if stage.name not in inside][:MAX_PARTS]:
        name = Text(_shortened(f"  {stage.name}", 32))
        table.add_row(name, Text("outside frames", "dim"), "", units.duration(stage.mean_ns))
    return table


def _top_layers(summary: Summary, blocks: bool) -> Table:
    layers = [layer for layer in summary.layers if not layer.sublayer]
    top = sorted(layers, key=lambda layer: -(layer.share_pct or 0))[:TOP_LAYERS]
    table = _bar_table(f"Top layers ({len(top)} of {len(layers):,})", "share", "p50", "op", "")
    for layer in top:
        table.add_row(
            Text(f"  {layer.index:>{len(str(len(layers)))}} {_shortened(layer.name, 26)}"),
            _bar(layer.share_pct, layer.timing, blocks),
            units.percent(layer.share_pct),
            units.duration(layer.p50_ns, layer.p50_ticks),
            Text(_shortened(layer.op or units.UNKNOWN, 18)),
            _doubt(layer.timing),
        )
    return table


def _verdict(summary: Summary) -> Iterator[tuple[str, Text]]:
    verdict = summary.validity.verdict
    yield "Verdict", Text(verdict, _STYLES[verdict])
    by_code: dict[str, list[Issue]] = {}
    for issue in summary.validity.issues:
        by_code.setdefault(issue.code, []).append(issue)
    for first, *others in list(by_code.values())[:MAX_ISSUES]:
        times = first.count + sum(issue.count for issue in others)
        tag = f" [{first.code}{f', {times:,} times' if times > 1 else ''}]"
        text = Text.assemble(_shortened(first.message, 300), (for_terminal(tag), "dim"))
        if first.remedy and first.severity != "note":
            text.append("\n" + _shortened(first.remedy, 300))
        yield f"  {for_terminal(first.severity)}", text
    if len(by_code) > MAX_ISSUES:
        yield "", Text(f"and {len(by_code) - MAX_ISSUES} more: --format json lists them all", "dim")
