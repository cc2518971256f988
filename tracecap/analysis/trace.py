"""An open trace: any SQL, with tracecap's views at hand."""

from pathlib import Path
from typing import Any, Self

from tracecap.analysis.summary import Summary, read_summary
from tracecap.engine.base import Engine, Table
from tracecap.errors import QueryError
from tracecap.sql import library
from tracecap.text.durations import Duration, parse_duration_ns

_DEADLINE = "_tracecap_deadline"


class Trace:
    """Get one from `tracecap.open_trace`."""

    def __init__(self, path: Path, engine: Engine) -> None:
        self.path = path
        self._engine = engine
        self._defined: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the engine's memory."""
        self._engine.close()

    def query(self, sql: str) -> list[dict[str, Any]]:
        """The rows of the last statement in `sql`, each as a dictionary."""
        return self.table(sql).records()

    def table(self, sql: str) -> Table:
        """Like `query`, with the column names apart from the rows."""
        for definition in library.needed_by(sql):
            if definition.name not in self._defined:
                self._engine.query(definition.sql)
                self._defined.add(definition.name)
        try:
            return self._engine.query(sql)
        except QueryError as error:
            raise _explained(error) from error

    def runs(self) -> list[int]:
        """The numbers of the runs that it holds: two in a diff's trace, and otherwise one."""
        return [row["run"] for row in self.query("SELECT run FROM tracecap_run ORDER BY run")]

    def summary(self, run: int = 0, *, deadline: Duration | None = None) -> Summary:
        """With a `deadline`, such as "33ms" or a `timedelta`, it counts the frames that miss it."""
        if deadline is None:
            return read_summary(self.query, self.path, run)
        ns = parse_duration_ns(deadline, "The deadline")
        self._forget(_DEADLINE)
        self._engine.query(f"CREATE OR REPLACE PERFETTO TABLE {_DEADLINE} AS SELECT {ns:d} AS ns")
        self._defined.add(_DEADLINE)
        try:
            return read_summary(self.query, self.path, run)
        finally:
            self._forget(_DEADLINE)

    def _forget(self, table: str) -> None:
        """Have `table`, and all that is built on it, defined afresh when next needed."""
        self._defined -= {
            name
            for name in self._defined
            if any(needed.name == table for needed in library.needed_by(name))
        }


def _explained(error: QueryError) -> QueryError:
    # The trace processor words its errors like a Python traceback. Keep the line and its marker.
    lines = error.cause.splitlines()
    markers = [number for number, line in enumerate(lines) if line.strip() == "^"]
    where = lines[markers[-1] - 1 : markers[-1] + 1] if markers else []
    reason = " ".join(lines[markers[-1] + 1 :]) if markers else lines[-1]
    remedy = "`tracecap sql --list` shows the views and their columns."
    return QueryError(f"The SQL failed: {reason.rstrip('.')}.", "\n".join([remedy, *where]))
