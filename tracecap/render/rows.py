"""A query's rows in each output format."""

import csv
import html
from collections.abc import Callable, Sequence
from typing import TextIO

from rich.cells import cell_len

from tracecap.engine.base import Cell, Table
from tracecap.render.escaping import for_csv, for_markdown, for_terminal
from tracecap.render.json_text import to_json


def _text(cell: Cell, escape: Callable[[str], str], null: str) -> str:
    if cell is None:
        return null
    if isinstance(cell, str):
        return escape(cell)
    return cell.hex() if isinstance(cell, bytes) else repr(cell)


def _numeric_columns(table: Table) -> list[bool]:
    return [
        not any(isinstance(row[column], str | bytes) for row in table.rows)
        for column in range(len(table.columns))
    ]


def write_table(table: Table, out: TextIO) -> None:
    """Aligned columns. Nothing is cut or wrapped, so the output suits `grep` and `less -S`."""
    if not table.columns:
        return
    lines = [list(map(for_terminal, table.columns))]
    lines += ([_text(cell, for_terminal, "NULL") for cell in row] for row in table.rows)
    widths = [min(max(map(cell_len, column)), 120) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    numeric = _numeric_columns(table)
    for line in lines:
        cells = []
        for text, width, right in zip(line, widths, numeric, strict=True):
            padding = " " * (width - cell_len(text))
            cells.append(padding + text if right else text + padding)
        out.write("  ".join(cells).rstrip() + "\n")


def write_json(table: Table, out: TextIO) -> None:
    lines = ",\n".join("  " + to_json(record, indent=None) for record in table.records())
    out.write(f"[\n{lines}\n]\n" if lines else "[]\n")


def write_csv(table: Table, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(for_csv, table.columns))
    writer.writerows([_text(cell, for_csv, "") for cell in row] for row in table.rows)


def write_markdown(table: Table, out: TextIO) -> None:
    rule = ["---:" if right else "---" for right in _numeric_columns(table)]
    body = ([_text(cell, for_markdown, "NULL") for cell in row] for row in table.rows)
    for line in (list(map(for_markdown, table.columns)), rule, *body):
        out.write(f"| {' | '.join(line)} |\n")


def write_html(table: Table, out: TextIO) -> None:
    def escape(text: str) -> str:
        return html.escape(for_terminal(text)).encode("ascii", "xmlcharrefreplace").decode()

    def write_row(element: str, row: Sequence[Cell]) -> None:
        cells = (f"<{element}>{_text(cell, escape, 'NULL')}</{element}>" for cell in row)
        out.write(f"<tr>{''.join(cells)}</tr>\n")

    out.write("<table>\n")
    write_row("th", table.columns)
    for row in table.rows:
        write_row("td", row)
    out.write("</table>\n")


WRITERS: dict[str, Callable[[Table, TextIO], None]] = {
    "table": write_table,
    "json": write_json,
    "csv": write_csv,
    "markdown": write_markdown,
    "html": write_html,
}
