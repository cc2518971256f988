"""Sizes in bytes, as users write them."""

import re

from tracecap.errors import UsageError


def parse_size(given: str | int, option: str = "--max-size") -> int:
    text = str(given).strip().lower()
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,9})?) ?(?:([kmg])(i?))?b?", text)
    size = 0
    if found:
        size = round(
            float(found[1]) * (1024 if found[3] else 1000) ** " kmg".index(found[2] or " ")
        )
    if not size:
        raise UsageError(f"{option} {given} is not a size.", "Write it like 25MB or 500KiB.")
    return size
