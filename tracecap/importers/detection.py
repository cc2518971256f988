"""The formats that can be imported, and telling them apart by content."""

import importlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from tracecap.errors import TracecapError, UsageError
from tracecap.files import open_input
from tracecap.importers.contract import Importer, Sample
from tracecap.text.lines import LineReader

# The first to recognise a sample wins.
_MODULES = ("hpx_bundle", "hpx_log", "hpx_csv", "synaptic")
_SAMPLE_BYTES = 1 << 16
SEARCH_BYTES = 32 << 20


def importers() -> list[Importer]:
    names = (f"{__package__}.{module}" for module in _MODULES)
    return [importlib.import_module(n).IMPORTER for n in names if importlib.util.find_spec(n)]


def importer_named(name: str) -> Importer:
    for importer in importers():
        if importer.name == name.lower():
            return importer
    raise UsageError(f"--from {name} is not a format.", _formats())


def detect(path: Path, name: str) -> Importer:
    """`name` is what to call the input in messages."""
    known = importers()
    for sample in _samples(path):
        for importer in known:
            if importer.recognises(sample):
                return importer
    raise TracecapError(f"{name} is in no format that tracecap can import.", _formats())


def _samples(path: Path) -> Iterator[Sample]:
    if path.is_dir():
        yield Sample(path, "", True)
        return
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


def _formats() -> str:
    rows = (f"\n  {importer.name}: {importer.description}" for importer in importers())
    return f"The formats, for --from, are:{''.join(rows)}"
