"""A query's rows in each output format."""

import csv
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

from rich.cells import cell_len

from tracecap.engine.base import Cell, Table
from tracecap.render.escaping import for_csv, for_html, for_markdown, for_terminal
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
    _stream_json([table], out)


def _stream_json(tables: Iterable[Table], out: TextIO) -> None:
    before = "[\n"
    for table in tables:
        for record in table.records():
            out.write(f"{before}  {to_json(record, indent=None)}")
            before = ",\n"
    out.write("[]\n" if before == "[\n" else "\n]\n")


def write_csv(table: Table, out: TextIO) -> None:
    _stream_csv([table], out)


def _stream_csv(tables: Iterable[Table], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    for position, table in enumerate(tables):
        if position == 0:
            writer.writerow(map(for_csv, table.columns))
        writer.writerows([_text(cell, for_csv, "") for cell in row] for row in table.rows)


def write_markdown(table: Table, out: TextIO) -> None:
    rule = ["---:" if right else "---" for right in _numeric_columns(table)]
    body = ([_text(cell, for_markdown, "NULL") for cell in row] for row in table.rows)
    for line in (list(map(for_markdown, table.columns)), rule, *body):
        out.write(f"| {' | '.join(line)} |\n")


def write_html(table: Table, out: TextIO) -> None:
    def write_row(element: str, row: Sequence[Cell]) -> None:
        cells = (f"<{element}>{_text(cell, for_html, 'NULL')}</{element}>" for cell in row)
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


def write_joined(form: str, tables: Iterable[Table], out: TextIO) -> None:
    """Tables with the same columns, as one. JSON and CSV are written as each table arrives."""
    if form in ("json", "csv"):
        (_stream_json if form == "json" else _stream_csv)(tables, out)
    elif whole := list(tables):
        WRITERS[form](Table(whole[0].columns, [row for one in whole for row in one.rows]), out)
