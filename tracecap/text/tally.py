"""Counts lines that a decoder must tell the user about, in constant memory."""

_NUMBERS_SHOWN = 5
_CHARACTERS_SHOWN = 60


class LineTally:
    def __init__(self) -> None:
        self.count = 0
        self._first: list[tuple[int, str]] = []

    def __bool__(self) -> bool:
        return bool(self.count)

    def add(self, number: int, text: str) -> None:
        """Lines may be added in any order."""
        self.count += 1
        shown = text[:_CHARACTERS_SHOWN] + "..." * (len(text) > _CHARACTERS_SHOWN)
        self._first = sorted([*self._first, (number, shown)])[:_NUMBERS_SHOWN]

    def __str__(self) -> str:
        """As in: line 7 ('0,CONV'), or: lines 7 ('0,CONV'), 9, 12, 13, 20 and 31 more."""
        (number, text), *others = self._first
        parts = [f"{number} ({text!r})", *(str(number) for number, _ in others)]
        if more := self.count - len(self._first):
            parts.append(f"{more:,} more")
        if len(parts) == 1:
            return f"line {parts[0]}"
        return f"lines {', '.join(parts[:-1])} and {parts[-1]}"
