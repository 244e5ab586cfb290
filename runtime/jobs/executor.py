"""Where jobs run: in processes on this machine, or on a cluster.

A job is a function's name and its arguments as JSON. It leaves its work in the competition's
folder, so a job that is run twice does no harm.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from time import monotonic
from typing import Any

from primetime.runtime.errors import FatalError, JobError, OutOfTimeError, PrimetimeError

Job = Sequence[Any]
# A job's place among those given, how it ended, and its result or message. See worker.py.
Ending = tuple[int, str, Any]
# A library whose name holds this is fastest on one thread, however many cores are free.
ON_ONE_THREAD = "on one thread"
# What a worker calls before it serves another command, whose files may differ.
AFTER_A_COMMAND: list[Callable[[], None]] = []


class Executor(ABC):
    """Something that runs jobs. Each job advances the innermost step of `progress` by one.

    `deadline` is on the clock of `time.monotonic`. A crashed job's output is left in `log`.
    """

    def __init__(self, log: Path, deadline: float | None = None) -> None:
        self.log, self.deadline = log, deadline

    @property
    def fits_at_once(self) -> int:
        return 1

    def share_cores(self, most: int, libraries: Sequence[str] = ()) -> None:
        """Let up to `most` fits share a machine from now on. `libraries` names each job's own."""

    @abstractmethod
    def endings(
        self, function: str, jobs: Sequence[Job], light: bool
    ) -> Generator[Ending, None, None]:
        """Run "module:name" on each job, and yield how each ended.

        `light` jobs take one core each, and import no model library.
        """

    @abstractmethod
    def close(self) -> None:
        """End whatever still runs."""

    def map(
        self, function: Callable[..., Any], jobs: Sequence[Job], light: bool = False
    ) -> list[Any]:
        """Return `function(*job)` for each job. The first failure stops the others."""
        return self._results(function, jobs, light, PrimetimeError)

    def attempt(self, function: Callable[..., Any], jobs: Sequence[Job]) -> list[Any]:
        """Run the jobs as `map` does, but return a failed job's error in place of its result."""
        return self._results(function, jobs, False, FatalError)

    def check_time(self) -> None:
        if self.deadline is not None and monotonic() > self.deadline:
            raise OutOfTimeError("The time is up.")

    def _results(
        self, function: Callable[..., Any], jobs: Sequence[Job], light: bool, stop: type[Exception]
    ) -> list[Any]:
        results: list[Any] = [None] * len(jobs)
        name = f"{function.__module__}:{function.__name__}"
        with closing(self.endings(name, jobs, light)) as endings:
            for at, kind, value in endings:
                results[at] = value if kind == "result" else self._error(kind, value)
                if isinstance(results[at], stop):
                    raise results[at]
        return results

    def _error(self, kind: str, value: Any) -> PrimetimeError:
        if kind in ("refused", "fatal"):
            return PrimetimeError(value) if kind == "refused" else FatalError(value)
        cause, output = value
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_text(output, encoding="utf-8")
        return JobError(f"{cause} Details are in {self.log}.")
