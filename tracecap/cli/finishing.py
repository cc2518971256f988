"""How the verbs that write a trace end."""

from pathlib import Path

import typer

from tracecap.cli.options import EXIT_INVALID
from tracecap.cli.summary import show_summaries
from tracecap.cli.terminal import quoted, say
from tracecap.errors import TracecapError


def report_written(
    trace: Path | None,
    log: Path | None,
    invalid: bool,
    summary_form: str | None,
    trace_processor: Path | None,
) -> None:
    """Print the summary unless `summary_form` is None, say what to do next, and set the status."""
    written = " and ".join(str(path) for path in (trace, log) if path)
    if trace and summary_form:
        try:
            show_summaries([trace], summary_form, trace_processor)
        except TracecapError as error:
            raise TracecapError(f"Wrote {written}, but: {error.cause}", error.remedy) from error
    if trace:
        say(f"Wrote {written}. See the timeline with: tracecap open {quoted(trace)}")
    elif log:
        say(f"Wrote {written}. Turn it into a trace with: tracecap convert {quoted(log)}")
    if invalid:
        raise typer.Exit(EXIT_INVALID)
