"""`tracecap query`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from tracecap.cli import options
from tracecap.errors import TracecapError, UsageError

MAX_SQL_BYTES = 16 << 20


def query(
    trace: Annotated[
        Path, typer.Argument(metavar="TRACE", help="Any Perfetto trace, or a .tclog.")
    ],
    sql: Annotated[str | None, typer.Option(metavar="TEXT", help="The SQL to run.")] = None,
    file: Annotated[Path | None, typer.Option(help="A file of SQL to run.")] = None,
    form: Annotated[
        Literal["table", "json", "csv", "markdown", "html"],
        typer.Option("--format", help="The output's form."),
    ] = "table",
    trace_processor: options.TraceProcessor = None,
) -> None:
    """Run SQL on a trace. With no SQL, give a prompt."""
    from tracecap.analysis.trace import Trace
    from tracecap.cli.prompt import run_prompt
    from tracecap.cli.terminal import TerminalProgress, warn_if_cut
    from tracecap.pipeline.opening import open_trace
    from tracecap.render.rows import WRITERS

    if sql is not None and file is not None:
        raise UsageError("Both --sql and --file were given.", "Give one of them.")
    sql = _read_sql(file) if file else sql
    if sql is not None and not sql.strip():
        raise UsageError("The SQL is empty.", "Leave --sql and --file out to get a prompt.")

    def load() -> Trace:
        with TerminalProgress() as progress:
            return open_trace(trace, trace_processor=trace_processor, progress=progress)

    with load() as opened:
        warn_if_cut(trace)
        if sql is not None:
            WRITERS[form](opened.table(sql), sys.stdout)
        elif not run_prompt(opened, load, WRITERS[form]):
            raise typer.Exit(1)


def _read_sql(path: Path) -> str:
    from tracecap.files import read_head
    from tracecap.text.decoding import decode_text

    data = read_head(path, MAX_SQL_BYTES + 1)
    text = decode_text(data)
    if len(data) > MAX_SQL_BYTES or "\0" in text:
        raise TracecapError(f"{path} is not a text file of at most 16 MiB.", "--file takes SQL.")
    return text
