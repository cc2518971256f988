"""Streams the records of a JSON array: bare or in `traceEvents`, gzipped, damaged or cut short."""

import codecs
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import orjson

from tracecap.errors import TracecapError
from tracecap.eventlog.sink import Sink
from tracecap.importers import issues
from tracecap.text.decoding import Transcoder

GZIP_MARK = b"\x1f\x8b\x08"
MAX_RECORD_BYTES = 32 << 20
_MAX_PREAMBLE_BYTES = 1 << 16
_PIECE_BYTES = 1 << 18
_LONGEST_TOKEN = len("-Infinity")

_BARE_ARRAY = re.compile(rb"(?:^|[\r\n])[ \t]*+\[(?=\s*+\{)")
_EVENTS_ARRAY = re.compile(rb'"traceEvents"\s*+:\s*+\[')
_OPENING = re.compile(rb'\{\s*"\w+"')
_BETWEEN = re.compile(r"[\s,]*")
_LINE = re.compile(r"[^\r\n]{0,65536}")
_WINDOWS_1252 = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(128, 256)}
_RECORD_KEYS = frozenset({"ph", "computeMs", "averageMs"})  # which no inner object has
# It takes what orjson will not: NaN, and control characters in strings.
_LENIENT = json.JSONDecoder(strict=False)

Record = dict[str, Any]


class Records:
    """Yields lists of records. `repair` mends the line of a record that is not valid JSON."""

    def __init__(
        self, name: str, chunks: Iterable[bytes], repair: Callable[[bytes], bytes] = bytes
    ) -> None:
        self.unreadable = 0
        self.is_closed = False
        self.may_be_whole = False  # a bare array that stops between two records
        self._name, self._chunks, self._repair = name, chunks, repair
        self._is_bare = self._is_lost = self._is_packing_cut = False

    def __iter__(self) -> Iterator[list[Record]]:
        pieces = self._narrow()
        held = self._after_opening_bracket(pieces)
        if held is None:
            raise TracecapError(
                f"{self._name} holds no JSON array of records.", "Check --from, or leave it out."
            )
        opening, wait_for = _OPENING.search(held), 0
        for piece in pieces:
            if len(held) >= wait_for:
                records, held = self._whole_records(held, opening[0] if opening else b"{")
                yield self._objects(records)
                wait_for = 2 * len(held)  # so that a long record is not parsed again and again
                if len(held) > MAX_RECORD_BYTES:
                    cause = f"{self._name} has a record of over {MAX_RECORD_BYTES >> 20} MB."
                    raise TracecapError(cause, "Export it again, without that record.")
            held += piece
            if self.is_closed:
                break
        if not self.is_closed:
            records, held = self._one_by_one(held, is_last=True)
            yield self._objects(records)
        self.may_be_whole = self._is_bare and not held and not self._is_packing_cut
        for piece in pieces:  # to the end, where gzip has its checksum
            held += piece if len(held) < _MAX_PREAMBLE_BYTES else b""
        if self.is_closed and self._is_bare and _OPENING.search(held):
            cause = f"{self._name} has more records after the end of its array."
            raise TracecapError(cause, "If files were joined, import each on its own.")

    def report(self, sink: Sink, *, may_be_unclosed: bool = False) -> None:
        """Raise the issues of the file itself. Callers add the records that they refused."""
        if self.unreadable:
            message = f"Records of {self._name} that cannot be read: {self.unreadable:,}."
            sink.issue(issues.RECORDS_UNREADABLE, message)
        if not self.is_closed and may_be_unclosed and self.may_be_whole:
            sink.issue(issues.ARRAY_UNCLOSED, f"{self._name} has no closing bracket.")
        elif not self.is_closed:
            sink.issue(issues.CUT_SHORT, f"{self._name} ends before its JSON does.")

    def _narrow(self) -> Iterator[bytes]:
        transcoder = Transcoder()
        for piece in self._unpacked():
            yield transcoder.feed(piece)
        yield transcoder.feed(b"", final=True)

    def _unpacked(self) -> Iterator[bytes]:
        chunks = iter(self._chunks)
        data = next(chunks, b"")
        if not data.startswith(GZIP_MARK):
            yield data
            yield from chunks
            return
        unpacker = zlib.decompressobj(wbits=31)
        try:
            while data:
                if unpacker.eof:
                    unpacker = zlib.decompressobj(wbits=31)
                yield unpacker.decompress(data, _PIECE_BYTES)
                rest = unpacker.unused_data.lstrip(b"\0") if unpacker.eof else None
                data = (unpacker.unconsumed_tail if rest is None else rest) or next(chunks, b"")
            yield unpacker.flush()
        except zlib.error as error:
            cause = f"{self._name} is a damaged gzip file."
            raise TracecapError(cause, "Copy it again, in binary mode.") from error
        self._is_packing_cut = not unpacker.eof

    def _after_opening_bracket(self, pieces: Iterator[bytes]) -> bytes | None:
        head = b""
        for piece in pieces:
            searched = max(len(head) - 100, 0)
            head = (head + piece).removeprefix(codecs.BOM_UTF8)
            is_object = head[:_MAX_PREAMBLE_BYTES].lstrip().startswith(b"{")
            events = _EVENTS_ARRAY.search(head, searched)
            bare = None if is_object else _BARE_ARRAY.search(head, 0, _MAX_PREAMBLE_BYTES)
            if found := min(filter(None, (bare, events)), key=re.Match.start, default=None):
                self._is_bare = found is bare
                return head[found.end() :]
            if len(head) > (MAX_RECORD_BYTES if is_object else _MAX_PREAMBLE_BYTES):
                break
        return None

    def _whole_records(self, data: bytes, opening: bytes) -> tuple[list[Any], bytes]:
        """The last text that opens like the first record nearly always starts a record."""
        cut = data.rfind(opening)
        if cut > 0 and not self._is_lost:
            try:
                return orjson.loads(b"[%b]" % data[:cut].strip(b" \t\r\n,")), data[cut:]
            except orjson.JSONDecodeError:
                pass
        return self._one_by_one(data, is_last=False)

    def _one_by_one(self, data: bytes, *, is_last: bool) -> tuple[list[Any], bytes]:
        end = len(data) if is_last else data.rfind(b"}") + 1  # never inside a character
        text, records, at = _decoded(data[:end]), [], 0
        while (at := _end_of(_BETWEEN, text, at)) < len(text):
            # After damage, a bracket may close an array inside the damaged record.
            if text[at] == "]" and not self._is_lost:
                self.is_closed = True
                break
            try:
                record, at = _LENIENT.raw_decode(text, at)
            except (ValueError, RecursionError) as error:
                if mended := self._mended(text, at):
                    record, at = mended
                elif _ran_out(error, text):
                    break
                else:
                    self.unreadable += not self._is_lost
                    self._is_lost = True
                    following = text.find("{", at + 1)
                    at = following if following >= 0 else len(text)
                    continue
            if not self._is_lost or (isinstance(record, dict) and record.keys() & _RECORD_KEYS):
                self._is_lost = False
                records.append(record)
        if is_last and self._is_lost:
            self.is_closed = text.rstrip().endswith("]")
        return records, text[at:].encode() + data[end:]

    def _mended(self, text: str, at: int) -> tuple[Any, int] | None:
        line = text[at : _end_of(_LINE, text, at)]
        mended = self._repair(line.encode()).decode()
        try:
            record, end = _LENIENT.raw_decode(mended)
        except (ValueError, RecursionError):
            return None
        return record, at + len(line) - (len(mended) - end)

    def _objects(self, values: list[Any]) -> list[Record]:
        records = [value for value in values if type(value) is dict]
        self.unreadable += len(values) - len(records)
        return records


def first_records(chunks: Iterable[bytes]) -> list[Record]:
    """Enough records to tell a format by, or none if this is no array of them."""
    try:
        return next(filter(None, Records("", chunks)), [])
    except TracecapError:
        return []


def nanoseconds(value: Any, unit_ns: int) -> int:
    """A time given as a number or as text. Raises `ValueError` or `TypeError` if it is neither."""
    if type(value) is str:
        value = int(value) if value.isdecimal() else float(value)
    if type(value) is bool or not abs(value) * unit_ns < 2**61:
        raise ValueError(value)
    whole = int(value)  # a double cannot hold a date in nanoseconds
    fraction: float = value - whole
    return whole * unit_ns + round(fraction * unit_ns)


def _decoded(data: bytes) -> str:
    """Byte by byte where it is not UTF-8, since one line may be the whole file."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode(errors="surrogateescape").translate(_WINDOWS_1252)


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _ran_out(error: Exception, text: str) -> bool:
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated") or error.pos >= len(text) - _LONGEST_TOKEN
