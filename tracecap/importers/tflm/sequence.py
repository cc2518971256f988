"""Works out one inference's operators from the first dumps, where nothing marks its start."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracecap.importers.tflm import tags
from tracecap.importers.tflm.reading import LOST_TAG, UNFINISHED, Dump, Event

# Runs of one model differ by less than this share of their ticks.
_ALIKE = 0.1
# Fewer kinds of operator than this also repeat inside one model.
_TELLING_KINDS = 3
_MOST_ENCLOSING = 1.25
_CANDIDATES = 8
LOST = "\0"


class Letters(dict[str, str]):
    """One character for each tag, so that sequences can be searched as text."""

    def __init__(self) -> None:
        super().__init__({LOST_TAG: LOST})

    def __missing__(self, tag: str) -> str:
        letter = self[tag] = chr(0x100 + len(self))
        return letter

    def spell(self, events: Sequence[Event]) -> str:
        return "".join([self[event.tag] for event in events])


class Plan(NamedTuple):
    operators: list[str]
    totals: frozenset[str]  # tags that enclose the operators, though their names do not say so
    is_inferred: bool  # a dump had to be split by repetition alone


def plan_inference(dumps: Sequence[Dump], model: Sequence[str]) -> Plan:
    """`model` is the tags that --model would print, if it is known."""
    totals = _unstopped([event for dump in dumps for event in dump.events])
    while True:
        kept = (Dump(operators_of(dump, totals), dump.is_csv) for dump in dumps)
        dumps = [dump for dump in kept if dump.events]
        events, letters = [event for dump in dumps for event in dump.events], Letters()
        text, expected = letters.spell(events), "".join(letters[tag] for tag in model)
        pieces = [letters.spell(dump.events) for dump in dumps]
        known = {letter for tag, letter in letters.items() if tags.is_known_operator(tag)}
        if expected and expected in text and known & set(text) <= set(expected):
            others = {event.tag for event in events} - {LOST_TAG, *model}
            around = {tag for tag in others if _encloses(tag, events, text, expected)}
            return Plan(list(model), totals | around, False)
        whole_dumps = [piece for piece, dump in zip(pieces, dumps, strict=True) if dump.is_csv]
        unit = _unit(text, pieces, whole_dumps, known, [event.ticks for event in events])
        names = {letter: tag for tag, letter in letters.items()}
        ends = [(unit[:1], unit[1:]), (unit[-1:], unit[:-1])] if len(unit) > 1 else []
        around = {names[end] for end, rest in ends if _encloses(names[end], events, text, rest)}
        if not around:
            is_split = any(unit * 2 in piece for piece in pieces)
            return Plan([names[letter] for letter in unit], totals, is_split)
        totals |= around


def operators_of(dump: Dump, totals: frozenset[str]) -> list[Event]:
    left_out = {tag for tag in {event.tag for event in dump.events} if tags.is_total(tag)} | totals
    return [event for event in dump.events if event.tag not in left_out]


def _unstopped(events: Sequence[Event]) -> frozenset[str]:
    """Whole-run totals have no full stop, which tells only where the operators have one."""
    stopped = {event.tag for event in events if event.has_stop}
    if not any(map(tags.is_known_operator, stopped)):
        return frozenset()
    return frozenset(
        e.tag for e in events if not (e.tag in stopped or tags.is_known_operator(e.tag))
    )


def _encloses(tag: str, events: Sequence[Event], text: str, inner: str) -> bool:
    """The tag's ticks are those of the operators `inner` beside it, and a little more."""
    if tag == LOST_TAG or tags.is_known_operator(tag) or (at := text.find(inner)) < 0:
        return False
    inside = sum(event.ticks for event in events[at : at + len(inner)])
    beside = [*events[max(at - 1, 0) : at], *events[at + len(inner) :][:1]]
    return any(
        e.tag == tag
        and (e.ticks == UNFINISHED or 0 < inside <= e.ticks <= inside * _MOST_ENCLOSING)
        for e in beside
    )


def _unit(
    text: str, pieces: list[str], whole_dumps: list[str], known: set[str], ticks: list[int]
) -> str:
    """The stretch that best explains `text`, of which `pieces` were printed without a break."""
    needed = (known & set(text)) or set(text) - {LOST}
    best, most = "", len(text) / 2
    # The earliest wins a tie. What begins and ends at a break is the surest.
    for candidate in _candidates(text, pieces):
        if LOST not in candidate and needed <= set(candidate):
            unit = _shortest_run(candidate, ticks[text.index(candidate) :])
            covered = text.count(unit) * len(unit)
            if covered > most + (len(unit) if best else 0) and _recurs(unit, text, pieces, ticks):
                best, most = unit, covered
    if best:
        return best
    # Several models, or much damage: take the commonest dump.
    counts = Counter(whole_dumps or pieces)
    piece = max(counts, key=lambda one: (counts[one] * len(one), LOST not in one))
    if whole_dumps or (counts[piece] > 1 and len(set(piece)) > 1):
        return _shortest_run(piece, ticks[text.index(piece) :])
    longest = max(pieces, key=lambda one: (LOST not in one, len(one)))
    return longest if needed <= set(longest) and _recurs(longest, text, pieces, ticks) else text


def _candidates(text: str, pieces: list[str]) -> Iterator[str]:
    counts = Counter(pieces)
    yield from sorted(counts, key=lambda piece: -counts[piece] * len(piece))[:_CANDIDATES]
    stretches = sorted(text.split(LOST), key=len, reverse=True)[:1]
    # After a cut first line, only the end of the text is the end of an inference.
    for is_from_end in (True, False) if text.startswith(LOST) else (False, True):
        step = -1 if is_from_end else 1
        for stretch in (text.strip(LOST), *stretches):
            yield from (unit[::step] for unit in _repeated_starts(stretch[::step]))


def _repeated_starts(text: str) -> list[str]:
    """The start that repeats for longest, and the longest start that is also the end."""
    borders, length = [0] * len(text), 0
    period = 0
    for position in range(1, len(text)):
        while length and text[position] != text[length]:
            length = borders[length - 1]
        length += text[position] == text[length]
        borders[position] = length
        if 2 * length > position:
            period = position + 1 - length
    repeating = text[:period]
    return [one for one in (repeating, text[:length], text[: len(text) - length]) if one]


def _shortest_run(stretch: str, ticks: list[int]) -> str:
    """One inference of a stretch that may hold several. `ticks` start with the stretch's."""
    period = (stretch * 2).find(stretch, 1)
    if len(set(stretch)) >= _TELLING_KINDS:
        return stretch[:period]
    for length in range(period, min(len(stretch) // 2, 64 * period) + 1, period):
        if len(stretch) % length == 0 and _are_alike(ticks[: len(stretch)], length):
            return stretch[:length]
    return stretch


def _recurs(unit: str, text: str, pieces: list[str], ticks: list[int]) -> bool:
    """There is a sign that `unit` is a whole inference, and not a block inside one."""
    if unit == text:
        return False
    if len(set(unit)) >= _TELLING_KINDS and text.count(unit) > 1:
        return True
    others = [piece for piece in pieces if piece != unit]
    if unit in pieces and all(_is_run_of(unit, piece, piece is pieces[-1]) for piece in others):
        return True
    is_periodic = text.strip(LOST) in unit * (len(text) // len(unit) + 2)
    start = len(text) - len(text.lstrip(LOST))
    overlap = len(text.strip(LOST)) - len(unit)
    is_long_enough = overlap >= min(len(unit), _TELLING_KINDS)
    return (
        is_periodic
        and is_long_enough
        and _are_alike(ticks[start:][: overlap + len(unit)], len(unit))
    )


def _is_run_of(unit: str, piece: str, is_last: bool) -> bool:
    """The piece is whole runs of `unit`, or what a cut or lost lines have left of one."""
    piece = piece.replace(unit, "")
    rest = iter(unit)
    is_inside = all(letter in rest for letter in piece.replace(LOST, ""))
    return is_inside and (piece[-1:] in ("", LOST, unit[-1]) or (is_last and piece[0] == unit[0]))


def _are_alike(ticks: list[int], lag: int) -> bool:
    pairs = [pair for pair in zip(ticks, ticks[lag:], strict=False) if UNFINISHED not in pair]
    return sum(abs(a - b) for a, b in pairs) <= _ALIKE * sum(map(max, pairs))
