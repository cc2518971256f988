"""`tracecap inspect`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tracecap.cli import options


def inspect(
    file: Annotated[Path, typer.Argument(metavar="RUN.tclog", help="The log of a capture.")],
    form: options.TableOrJson = "table",
    raw: Annotated[
        str | None,
        typer.Option(metavar="CHANNEL", help="Write the bytes received on a channel instead."),
    ] = None,
) -> None:
    """Print a log's events, as the source reported them."""
    from tracecap.errors import UsageError
    from tracecap.pipeline.inspection import log_records, raw_bytes
    from tracecap.render import log_lines

    if raw is None:
        write = log_lines.write_json if form == "json" else log_lines.write_lines
        write(log_records(file), sys.stdout)
    elif sys.stdout.isatty():
        raise UsageError("Raw bytes can upset a terminal.", "Send them to a file or a pipe.")
    else:
        sys.stdout.buffer.writelines(raw_bytes(file, raw))
