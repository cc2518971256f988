"""The formats that can be imported, and telling them apart by content."""

from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from tracecap.artifacts.detection import is_elf, is_tflite
from tracecap.errors import TracecapError, UsageError
from tracecap.eventlog.reader import is_log
from tracecap.files import open_input, read_head
from tracecap.importers import (
    firmware,
    hpx_bundle,
    hpx_csv,
    hpx_log,
    litert,
    onnxruntime,
    synaptic,
    tflm,
    trtexec,
)
from tracecap.importers.chrome import generic, zephelin
from tracecap.importers.contract import Importer, Sample
from tracecap.importers.json_records import GZIP_MARK
from tracecap.text.lines import LineReader
from tracecap.text.noise import NoiseMeter

# The first to recognise a sample wins.
IMPORTERS = (
    onnxruntime.IMPORTER,
    zephelin.IMPORTER,
    generic.IMPORTER,
    trtexec.TIMES,
    trtexec.PROFILE,
    firmware.DUMP_IMPORTER,
    firmware.IMPORTER,
    hpx_bundle.IMPORTER,
    hpx_log.IMPORTER,
    hpx_csv.IMPORTER,
    tflm.IMPORTER,
    litert.IMPORTER,
    synaptic.IMPORTER,
)
SEARCH_BYTES = 32 << 20
_SAMPLE_BYTES = 1 << 16
_ARCHIVE_MARKS = (b"PK\x03\x04", GZIP_MARK, b"\xd0\xcf\x11\xe0", b"\xfd7zXZ", b"7z\xbc\xaf")


class UnknownFormatError(TracecapError):
    """No importer knows the file, and nothing shows why."""


def importer_named(name: str) -> Importer:
    for importer in IMPORTERS:
        if importer.name == name.lower():
            return importer
    raise UsageError(f"--from {name} is not a format.", _formats())


def detect(path: Path, name: str) -> Importer:
    """`name` is what to call the input in messages."""
    if path.is_dir():
        return recognise(path) or _refuse_folder(path, name)
    head = read_head(path, _SAMPLE_BYTES)
    _refuse_other_kinds(path, name, head)
    if importer := recognise(path):
        return importer
    noise = NoiseMeter()
    noise.feed(head)
    unknown = UnknownFormatError(f"{name} is in no format that tracecap can import.", _formats())
    raise noise.explain(name) or unknown


def recognise(path: Path) -> Importer | None:
    samples = [Sample(path, "", True)] if path.is_dir() else _samples(path)
    return next(filter(None, map(_recognised, samples)), None)


def _recognised(sample: Sample) -> Importer | None:
    return next((importer for importer in IMPORTERS if importer.recognises(sample)), None)


def _samples(path: Path) -> Iterator[Sample]:
    reader = LineReader()
    with open_input(path) as file:
        for start in range(0, SEARCH_BYTES, _SAMPLE_BYTES):
            data = file.read(_SAMPLE_BYTES)
            text = reader.feed_block(data).text
            is_last = len(data) < _SAMPLE_BYTES
            if is_last:
                text += "".join(f"{line.text}\n" for line in reader.finish())
            yield Sample(path, text, not start)
            if is_last:
                return


def _refuse_folder(path: Path, name: str) -> NoReturn:
    inside = (one for one in sorted(path.iterdir()) if one.is_dir())
    run = next((one for one in inside if recognise(one)), None)
    remedy = f"Import one of the folders in it, such as {run}." if run else _formats()
    raise TracecapError(f"The folder {name} holds no results of its own.", remedy)


def _refuse_other_kinds(path: Path, name: str, head: bytes) -> None:
    """These come first, since a firmware and a log both hold the very words of a console."""
    if is_log(path) or path.suffix == ".pftrace":
        raise TracecapError(f"{name} needs no import.", "Give it to `tracecap summary`.")
    is_packed_json = head.startswith(GZIP_MARK) and Sample(path, "", True).records
    if head.startswith(_ARCHIVE_MARKS) and not is_packed_json:
        raise TracecapError(
            f"{name} is an archive or a workbook.", "Unpack it, or save its sheet as CSV."
        )
    if is_elf(head) or is_tflite(head) or path.suffix in (".onnx", ".dvm"):
        raise TracecapError(
            f"{name} is a {'firmware' if is_elf(head) else 'model'}, and holds no timings.",
            "Add it to an import with --model or --elf, or give it to `tracecap inspect`.",
        )


def _formats() -> str:
    rows = (f"\n  {importer.name}: {importer.description}" for importer in IMPORTERS)
    return f"The formats, for --from, are:{''.join(rows)}"
