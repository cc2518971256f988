"""Works out a text file's encoding, and gives every line the same ending."""

import codecs
import re

_SNIFF_BYTES = 512
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_MOST_CRS = 8  # that one line end may have, so that an endless run of them is never held back
_LINE_END = re.compile(rb"\r{1,%d}\n" % _MOST_CRS)
_WINDOWS_1252 = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(128, 256)}


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, else Windows-1252, with every line ending in LF."""
    narrow = Transcoder().feed(data, final=True)
    return decode_narrow(LineEnds().feed(narrow)).removeprefix("\ufeff")


def decode_narrow(data: bytes) -> str:
    """Each line as UTF-8 or, if it is not that, as Windows-1252."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return "\n".join(map(_decode_line, data.split(b"\n")))


def decode_bytewise(data: bytes) -> str:
    """Likewise, but byte by byte, for JSON, where one line may be the whole file."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode(errors="surrogateescape").translate(_WINDOWS_1252)


def _decode_line(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")


def _wide_encoding(head: bytes) -> str | None:
    """Line noise can imitate a byte order mark, so the zero bytes must bear it out."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            text = head.decode(encoding, errors="ignore")[1:]
            plain = sum(" " <= character <= "~" or character in "\r\n" for character in text)
            return encoding if plain >= len(text) / 8 else None
    for encoding in ("utf-16-le", "utf-16-be"):
        text = head.decode(encoding, errors="ignore")
        if sum(" " <= character <= "~" for character in text) > len(text) / 2:
            return encoding
    return None


class Transcoder:
    """Turns UTF-16 and UTF-32 into UTF-8, and lets all other bytes through."""

    def __init__(self) -> None:
        self._head: bytes | None = b""  # None once the encoding is settled
        self._decoder: codecs.IncrementalDecoder | None = None

    def feed(self, data: bytes, *, final: bool = False) -> bytes:
        if self._head is not None:
            data = self._head + data
            start = data[:2]
            may_be_wide = len(start) < 2 or 0 in start or start in (b"\xff\xfe", b"\xfe\xff")
            if may_be_wide and len(data) < _SNIFF_BYTES and not final:
                self._head = data
                return b""
            self._head = None
            if may_be_wide and (encoding := _wide_encoding(data[:_SNIFF_BYTES])):
                self._decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        return self._decoder.decode(data, final).encode() if self._decoder else data


class LineEnds:
    """Turns CR, CRLF and the CR CR LF of a twice converted file into LF, without waiting."""

    def __init__(self) -> None:
        self._held = b""  # CRs at the end so far; they have already ended one line

    def feed(self, data: bytes) -> bytes:
        held, data = self._held, self._held + data
        if b"\r" not in data:
            return data
        body = data.rstrip(b"\r")
        returns = len(data) - len(body)
        self._held = b"\r" * min(returns, _MOST_CRS)
        body = _LINE_END.sub(b"\n", body) if b"\r\r\n" in body else body.replace(b"\r\n", b"\n")
        ends = b"\n" * (returns - len(self._held) + bool(returns))
        return (body.replace(b"\r", b"\n") + ends)[bool(held) :]
