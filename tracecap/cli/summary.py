"""`tracecap summary`."""

from pathlib import Path
from typing import Annotated

import typer

from tracecap.cli.options import TableOrJson, TraceProcessor


def summary(
    traces: Annotated[
        list[Path], typer.Argument(metavar="TRACE...", help="Traces, or their logs.")
    ],
    form: TableOrJson = "table",
    trace_processor: TraceProcessor = None,
) -> None:
    """Show latency, where the time goes, the top layers and the verdict."""
    show_summaries(traces, form, trace_processor)


def show_summaries(traces: list[Path], form: str, trace_processor: Path | None) -> None:
    from tracecap.cli.terminal import TerminalProgress
    from tracecap.pipeline.opening import open_trace

    summaries = []
    with TerminalProgress() as progress:
        for path in traces:
            with open_trace(path, trace_processor=trace_processor, progress=progress) as trace:
                progress.step("Running the SQL")
                summaries.append(trace.summary())
    if form == "json":
        from tracecap.render.json_text import to_json

        results = [one.to_dict() for one in summaries]
        print(to_json(results if len(results) > 1 else results[0]))
        return
    from rich.console import Console

    from tracecap.render.summary_screen import print_summary

    console = Console(highlight=False)
    for position, one in enumerate(summaries):
        if position:
            console.print()
        print_summary(one, console)
