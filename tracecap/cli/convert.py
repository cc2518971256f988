"""`tracecap convert`."""

from pathlib import Path
from typing import Annotated

import typer

from tracecap.agents.options import ClockHz, parse_hz
from tracecap.cli import options


def convert(
    log: Annotated[Path, typer.Argument(metavar="RUN.tclog", help="The log of a capture.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="RUN.pftrace", help="Default: beside the log."),
    ] = None,
    clock_hz: ClockHz = None,
    force: options.Force = False,
    no_summary: options.NoSummary = False,
    form: options.TableOrJson = "table",
    trace_processor: options.TraceProcessor = None,
) -> None:
    """Turn an event log into a trace, even after a kill or damage."""
    from tracecap.cli.finishing import report_written
    from tracecap.cli.terminal import TerminalProgress
    from tracecap.pipeline import convert as converting

    hz = parse_hz(clock_hz)
    with TerminalProgress() as progress:
        done = converting.convert(log, output, force=force, clock_hz=hz, progress=progress)
    report_written(done.trace, None, done.invalid, None if no_summary else form, trace_processor)
