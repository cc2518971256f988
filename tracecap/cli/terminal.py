"""Everything that goes to stderr: progress, notes and errors."""

import shlex
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tracecap.errors import TracecapError
from tracecap.progress import Progress
from tracecap.render.escaping import for_terminal

if TYPE_CHECKING:
    import rich.progress

_REDRAW_SECONDS = 0.1
_PLAIN_LINE_SECONDS = 2.0


def say(message: str) -> None:
    print("\n".join(map(for_terminal, message.split("\n"))), file=sys.stderr, flush=True)


def say_error(error: TracecapError) -> None:
    say(f"error: {error}")


def quoted(path: Path) -> str:
    """`path` as a word of a command that the user may paste."""
    text = str(path)
    return shlex.quote(f"./{text}" if text.startswith("-") else text)


class TerminalProgress(Progress):
    """A bar on a terminal, and otherwise a line now and then.

    It draws only when told of progress, so it never takes the GIL in the middle of a measurement.
    """

    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None
        self._label = ""
        self._total: float | None = None
        self._drawn = time.monotonic()

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            self._bar = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(20),
                TaskProgressColumn(),
                TextColumn("{task.fields[detail]}", markup=False),
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def step(self, label: str, total: float | None = None) -> None:
        self._label, self._total = for_terminal(label), total
        self._drawn = time.monotonic()
        if self._bar:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(self._label, total=total, detail="")

    def update(self, done: float, detail: str = "") -> None:
        now = time.monotonic()
        if self._bar:
            due = now - self._drawn >= _REDRAW_SECONDS
            self._bar.update(self._bar.task_ids[0], completed=done, detail=detail, refresh=due)
        else:
            # Live figures are worth a line early on. Anything else only if it is really slow.
            due = now - self._drawn >= _PLAIN_LINE_SECONDS * (1 if detail else 5)
            if due:
                share = f" {100 * done / self._total:.0f}%" if self._total else ""
                say(f"{self._label}{share}  {detail}".rstrip())
        if due:
            self._drawn = now

    def note(self, message: str) -> None:
        say(f"note: {message}")


def warn_if_cut(trace: Path) -> None:
    from tracecap.pipeline.trace_check import is_cut_short

    if is_cut_short(trace):
        say(
            f"warning: {trace} is cut short, so slices are missing."
            " Copy it again, or rebuild it from its log with `tracecap convert`."
        )
