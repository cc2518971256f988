"""Reads a `name,weight` table, as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tracecap.errors import TracecapError

_HEADER_WITHIN_LINES = 50
_COLUMNS = ("name", "weight")
_GROUPING = " \u00a0\u202f'’"


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+|\d+"
    return re.compile(rf"\+?({whole}|(?=[{decimal}]\d))(?:[{decimal}](\d*))?([eE][+-]?\d+)? ?%?")


_POINT, _COMMA = _number_pattern(".", "," + _GROUPING), _number_pattern(",", "." + _GROUPING)


class _Row(NamedTuple):
    line: int
    name: str
    weight: str


def read_rows(text: str, path: Path) -> list[dict[str, object]]:
    """Objects with a `name` and a `weight`, in the file's order."""
    lines = io.StringIO(text.rstrip("\x1a\x00")).readlines()
    try:
        first, delimiter = _find_header(lines, path)
        rows = list(_rows(lines, first, delimiter, path))
    except csv.Error as error:
        raise TracecapError(f"{path} is not CSV: {error}.", "Check its quotes.") from error
    if not rows:
        raise TracecapError(f"{path} has no layers.", "Add one row for each, in execution order.")
    weights = _weights(rows, delimiter, path)
    is_total = rows[-1].name.lower().rstrip(":") in ("total", "grand total", "sum")
    if is_total and math.isclose(weights[-1], sum(weights[:-1]), rel_tol=0.01):
        rows.pop()
    return [{"name": row.name, "weight": w} for row, w in zip(rows, weights, strict=False)]


def _names(cells: list[str]) -> list[str]:
    return [cell.strip("\ufeff#\u00a0 \t").lower() for cell in cells]


def _find_header(lines: list[str], path: Path) -> tuple[int, str]:
    for position, line in enumerate(islice(lines, _HEADER_WITHIN_LINES)):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if set(_COLUMNS) <= set(_names(cells)):
                return position, delimiter
    raise TracecapError(
        f"{path} has no header with the columns name and weight.",
        "Start it with the line name,weight, or give a JSON list, an .onnx or a .tflite file.",
    )


def _rows(lines: list[str], first: int, delimiter: str, path: Path) -> Iterator[_Row]:
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    header = _names(next(reader))
    if header.count("name") + header.count("weight") > 2:
        raise TracecapError(f"{path} has two columns of one name.", "Rename or remove one.")
    name_at, weight_at = map(header.index, _COLUMNS)
    for row in reader:
        line, cells = first + reader.line_num, [cell.strip() for cell in row]
        cells += [""] * (len(header) - len(cells))
        name, weight = cells[name_at], cells[weight_at]
        is_comment = cells[0].startswith("#") and not weight[:1].isdigit()
        if is_comment or not "".join(cells).strip("-:`") or _names(cells) == header:
            continue
        if any(cells[len(header) :]):
            raise TracecapError(
                f"Line {line} of {path} has more cells than the header.",
                f"Put quotes around a name or number that contains {delimiter!r}.",
            )
        if not name:
            raise TracecapError(f"Line {line} of {path} has no name.", "Name it, or remove it.")
        yield _Row(line, name, weight)


def _value(pattern: re.Pattern[str], text: str) -> float | None:
    found = pattern.fullmatch(text)
    if not found:
        return None
    whole = re.sub(r"\D", "", found[1])
    return float(f"{whole}.{found[2] or 0}{found[3] or ''}") / (100 if "%" in text else 1)


def _weights(rows: list[_Row], delimiter: str, path: Path) -> list[float]:
    """The whole column decides whether 1,234 and 1.234 are a thousand or one."""
    point, comma = ([_value(pattern, row.weight) for row in rows] for pattern in (_POINT, _COMMA))
    complete = [[w for w in way if w is not None] for way in (point, comma) if None not in way]
    if not complete:
        neither = (row for row, *ways in zip(rows, point, comma, strict=True) if ways == [None] * 2)
        row = next(neither, rows[point.index(None)])
        raise TracecapError(
            f"Line {row.line} of {path} has the weight '{row.weight}'.",
            "Write a number of 0 or more, such as 1234.5, with one decimal mark throughout.",
        )
    one, other = complete[0], complete[-1]
    # Only proportions matter, and a comma-separated file with no comma in a number has points.
    is_plain = delimiter == "," and not any("," in row.weight for row in rows)
    scales = {round(a / b, 6) for a, b in zip(one, other, strict=True) if b}
    if len(scales) > 1 and not is_plain:
        row = next(row for row, a, b in zip(rows, one, other, strict=True) if a != b)
        raise TracecapError(
            f"In line {row.line} of {path}, the mark in '{row.weight}' could be a decimal mark or"
            " a thousands separator.",
            "Save the file with commas between cells, decimal points and no thousands separators.",
        )
    return one
