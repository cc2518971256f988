"""From a file that another tool wrote to a log and a trace."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from tracecap.errors import TracecapError, UsageError
from tracecap.eventlog.writer import LogWriter
from tracecap.files import open_input, write_error
from tracecap.importers.contract import Importer, Option, Request
from tracecap.importers.detection import detect, importer_named
from tracecap.pipeline.labels import label_facts
from tracecap.pipeline.outputs import Outputs
from tracecap.version import __version__

STANDARD_INPUT = Path("-")


@dataclass(frozen=True)
class Imported:
    outputs: Outputs
    invalid: bool


def import_run(
    request: Request,
    outputs: Outputs,
    labels: Mapping[str, object],
    format_name: str | None = None,
) -> Imported:
    """Both outputs appear, or neither does, and any older ones are then left as they were."""
    facts = label_facts(labels)
    named = importer_named(format_name) if format_name else None
    _check_inputs_survive(request, outputs)
    with _rereadable(request.path) as path, _staged(outputs) as staged:
        request = replace(request, path=path)
        importer = named or detect(path, request.name)
        _check_options(importer, request)
        with LogWriter(staged.log, live=False) as log:
            log.fact("source.name", importer.source, shareable=True)
            log.fact("tracecap.version", __version__, shareable=True)
            log.fact("import.format", importer.name, shareable=True)
            log.fact("import.file", Path(os.path.abspath(request.name)).name)
            log.fact("import.time", datetime.now(UTC).isoformat(timespec="seconds"))
            for key, value in facts.items():
                log.fact(key, value)
            importer.run(replace(request, after_chunk=log.wait_for_writer), log)
        invalid = log.has_error
        if staged.trace:
            from tracecap.pipeline.convert import convert

            invalid |= convert(staged.log, staged.trace, progress=request.progress).invalid
    return Imported(outputs, invalid)


def _check_options(importer: Importer, request: Request) -> None:
    for option in get_args(Option):
        if getattr(request, option) is not None and option not in importer.options:
            flag = "--" + option.replace("_", "-")
            cause = f"{flag} has no use with the {importer.name} format."
            raise UsageError(cause, "Leave it out.")


def _check_inputs_survive(request: Request, outputs: Outputs) -> None:
    for output in filter(None, (outputs.trace, outputs.log)):
        for given in filter(None, (request.path, request.model, request.elf)):
            with suppress(OSError):
                if output.samefile(given):
                    raise UsageError(f"{output} is an input.", "Choose another name with -o.")


@contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """Detection reads the start first, so what comes through a pipe is saved for the purpose."""
    if path != STANDARD_INPUT and not path.is_fifo():
        if path.is_char_device() and not path.samefile(os.devnull):
            raise UsageError(f"{path} is a device.", "Read a board with `tracecap capture`.")
        yield path
        return
    if path == STANDARD_INPUT and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("Nothing is piped to standard input.", "Name a file, or pipe one in.")
    with ExitStack() as stack:
        source = (
            sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(open_input(path))
        )
        saved = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tracecap-")), "input")
        with saved.open("wb") as file:
            shutil.copyfileobj(source, file)
        yield saved


@contextmanager
def _staged(outputs: Outputs) -> Iterator[Outputs]:
    """The same names in a hidden folder beside them, moved into place once the block is done."""
    folder = outputs.log.with_name(f".tracecap-{secrets.token_hex(6)}.partial")
    try:
        folder.mkdir()
    except OSError as error:
        raise write_error(outputs.trace or outputs.log, error) from error
    try:
        yield Outputs(folder / outputs.log.name, outputs.trace and folder / outputs.trace.name)
        for path in filter(None, (outputs.log, outputs.trace)):
            try:
                (folder / path.name).replace(path)
            except OSError as error:
                raise write_error(path, error) from error
    except TracecapError as error:
        if folder.name not in error.cause:
            raise
        raise TracecapError(error.cause.replace(folder.name + os.sep, ""), error.remedy) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
