"""Removes what terminals, loggers and editors add to a device's lines."""

import re

# Zephyr's shell moves left over its prompt and clears the rest, then prints a log line.
_ERASED = re.compile(r"^[^\n]*\x1b\[\d*D\x1b\[0?J", re.MULTILINE)
_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-~]|[78=>cDEM])"
)
# How a colour code looks once an editor or a web page has replaced its ESC.
_SHOWN_COLOUR = re.compile(r"(?:\^\[|[␛←\ufffd])\[[\d;]{0,20}[mK]")
_PASTED = {
    **dict.fromkeys("\u00a0\u2009\u202f", " "),
    **dict.fromkeys("\u200b\u2060\ufeff", ""),
    **dict.fromkeys("“”", '"'),
}
_EDGE = "\x00\x07\x11\x13\x1a"  # a line break's NUL, the bell, XON, XOFF and DOS's end of file
_NOT_ASCII = re.compile(r"[^\t -~]+")
# Bytes that were no UTF-8, and so were read as Windows-1252.
_LEADING_NOISE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\xff\u0152-\u02dc\u2013-\u2122\ufffd]+")
_FENCE = re.compile(r"^ {0,3}```|(?<!`)```$", re.MULTILINE)
_PADDED = re.compile(" \n")  # finds it sooner than `in` does

_TIME = r"\d\d?:\d\d:\d\d(?:[.,:]\d{1,9})?(?: ?[AP]M)?"
_DATE = (
    r"(?:\d{4}[-/.]\d\d[-/.]\d\d|\d\d[-/.]\d\d[-/.]\d{4}"
    r"|(?:[A-Z][a-z]{2} )?[A-Z][a-z]{2} [ \d]\d)"
)
_STAMP = rf"(?:{_DATE}[ T_])?{_TIME}(?:Z|[+-]\d\d:?\d\d| \d{{4}}(?=\]))?"
_HOST_PREFIXES = (
    rf"\[{_STAMP}\]",  # minicom, Tera Term, tio, PuTTY's forks, Jenkins
    rf"{_DATE}T{_TIME}Z \d\d[OE]\+?",  # GitLab
    rf"{_DATE} {_TIME} +\d+-\d+ +\S+ +\S+ +[VDIWEF](?= |\n) ?",  # Android Studio
    rf"{_STAMP}(?: -?>|:| \|)?(?=[ \t\n])",  # Arduino, PlatformIO, ts, GitHub Actions
    rf"[^\t\n]{{1,80}}\t[^\t\n]{{1,80}}\t{_DATE}T{_TIME}Z",  # gh run view --log
    r"\[ {0,6}\d{1,10}\.\d{3,9}(?: {1,6}\d{1,6}\.\d{3,9})?\]",  # grabserial, dmesg
    r" ?\d\d?>",  # J-Link RTT Viewer's terminal number
    r"[\w.-]{1,60}[-_]\d{1,3} {1,30}\|",  # docker compose
    r" {0,3}>(?!>>)(?=[ >\n])",  # a quotation in Markdown or mail
)
_HOST_PREFIX = re.compile(rf"\n(?:(?:{'|'.join(_HOST_PREFIXES)})[ \t]?){{1,6}}+")
_LOGGER_PREFIXES = (
    r"(?:\[[\d:., ]{1,30}\] )?<(?:err|wrn|inf|dbg)> [\w./-]+:",  # Zephyr
    r"[EWIDV] \([\d:.]{1,20}\) [^:]{1,60}:",  # ESP-IDF
    rf"(?:\d\d-\d\d {_TIME} +)?(?:\d+ +\d+ [VDIWEF] |[VDIWEF]/)[^:]{{1,60}}:",  # logcat
    r"[DIEF] (?:[\d:.]+ )?\[?executorch:[^\]]{1,80}\]",
    r"(?:INFO|WARN|WARNING|ERROR|DEBUG|VERBOSE)(?::| -)",
    r"\[(?:INFO|WARN|WARNING|ERROR|DEBUG|[IWED])\]",
)
_LOGGER_PREFIX = re.compile(rf"(?:(?:{'|'.join(_LOGGER_PREFIXES)})(?: |$)){{1,3}}")


def clean_lines(text: str) -> str:
    """Whole lines, each as the device printed it. Each step is skipped if it has nothing to do."""
    text = without_escapes(text)
    if any(character in text for character in _EDGE):
        text = "\n".join(map(_without_stray_bytes, text.split("\n")))
    if any(character in text for character in ":>[|"):
        text = _HOST_PREFIX.sub("\n", "\n" + text)[1:]
    if "`" in text:
        text = _FENCE.sub("", text)
    if _PADDED.search(text) or ("\t" in text and "\t\n" in text):
        text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    return text


def without_colours(text: str) -> str:
    """Drop terminal codes alone, for text in which a curly quote may be meant."""
    return _ESCAPE.sub("", text)


def without_escapes(text: str) -> str:
    """Drop colour codes, what was erased or typed over, and the marks of pasted text."""
    if "\x1b" in text:
        if "J" in text:
            text = _ERASED.sub("", text)
        text = _ESCAPE.sub("", text)
    if "[" in text:
        text = _SHOWN_COLOUR.sub("", text)
    if "\b" in text:
        text = "\n".join(map(_typed_over, text.split("\n")))
    if not text.isascii():
        for pasted, plain in _PASTED.items():
            text = text.replace(pasted, plain)
    return text


def without_logger(line: str) -> str:
    """Drop line noise, and the level, stamp and tag that the device's own logger put first."""
    if stray := _LEADING_NOISE.match(line):
        line = line[stray.end() :]
    found = _LOGGER_PREFIX.match(line)
    return line[found.end() :] if found else line


def _without_stray_bytes(line: str) -> str:
    """A control character shows that what is not ASCII beside it is noise, and no letter."""
    for _ in ("start", "end"):
        run = _NOT_ASCII.match(line)
        if run and any(character in run[0] for character in _EDGE):
            line = line[run.end() :]
        line = line[::-1]
    return line


def _typed_over(line: str) -> str:
    first, *rest = line.split("\b")
    kept = list(first)
    for piece in rest:
        kept[-1:] = piece
    return "".join(kept)
