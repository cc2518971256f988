"""Options that agents' commands share with other verbs."""

import re
from fractions import Fraction
from typing import Annotated

import typer

from tracecap.errors import UsageError

ClockHz = Annotated[
    str | None,
    typer.Option(metavar="HZ", help="The tick rate, if the source gave none: 96e6 or 96MHz."),
]


def parse_hz(text: str | None) -> Fraction | None:
    if text is None:
        return None
    number = r"\d{1,20}(?:\.\d{1,12})?(?:e\+?\d{1,2})?|\d{1,12}/[1-9]\d{0,11}"
    found = re.fullmatch(rf"({number}) ?([kmg]?)(?:hz)?", text.strip().lower().replace("_", ""))
    hz = Fraction(found[1]) * 1000 ** " kmg".index(found[2] or " ") if found else 0
    if not 0 < hz <= 10**12:
        raise UsageError(f"--clock-hz {text} is not a rate.", "Write it like 96000000 or 96MHz.")
    return Fraction(hz)
