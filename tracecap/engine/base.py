"""What the built-in and the native trace processor have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from perfetto.common.query_result_iterator import QueryResultIterator

Cell = int | float | str | bytes | None


@dataclass(frozen=True)
class Table:
    """The result of a query."""

    columns: list[str]
    rows: list[list[Cell]]

    def records(self) -> list[dict[str, Any]]:
        """Rows as dictionaries. A repeated column name gets a suffix, so that no cell is lost."""
        keys: list[str] = []
        for column in self.columns:
            key, copy = column, 1
            while key in keys or (copy > 1 and key in self.columns):
                copy += 1
                key = f"{column}_{copy}"
            keys.append(key)
        return [dict(zip(keys, row, strict=True)) for row in self.rows]


def to_table(result: QueryResultIterator) -> Table:
    cells = result.cells.reshape(result.row_count, result.column_count)
    return Table(result.column_names, cells.tolist())


class LoadError(Exception):
    """The trace processor could not parse the bytes."""


class Engine(ABC):
    """A trace processor that holds one trace."""

    @abstractmethod
    def load(self, pieces: Iterable[bytes]) -> None: ...

    @abstractmethod
    def query(self, sql: str) -> Table:
        """Run one or more statements, and return the rows of the last."""

    @abstractmethod
    def close(self) -> None: ...
