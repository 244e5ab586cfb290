"""Progress bars, for a terminal."""

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from primetime.runtime.progress import Lines


class Bars(Lines):
    """A display with a bar for each running step.

    A finished step leaves the line that a pipe gets.
    """

    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
        )
        self._bars = Progress(
            *columns, console=self._console, transient=True, redirect_stdout=False
        )
        self._tasks: dict[str, TaskID] = {}

    def say(self, text: str) -> None:
        self._console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def begin(self, label: str, total: float | None) -> None:
        super().begin(label, total)
        self._tasks[label] = self._bars.add_task(label, total=total)
        self._bars.start()

    def advance(self, label: str, amount: float) -> None:
        self._bars.advance(self._tasks[label], amount)

    def end(self, label: str, report: bool) -> None:
        self._bars.remove_task(self._tasks.pop(label))
        if not self._tasks:
            self._bars.stop()
        super().end(label, report)
