"""Jobs in processes on this machine: the default executor."""

from collections.abc import Collection, Generator, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from primetime.runtime import machine, progress
from primetime.runtime.jobs import pool
from primetime.runtime.jobs.executor import ON_ONE_THREAD, Ending, Executor, Job
from primetime.runtime.jobs.process import Inbox, Process, thread_settings


class Local(Executor):
    """The executor on this machine.

    Light jobs run in parallel. Fits use every core, one at a time, unless they share the cores:
    much of a fit runs on one thread, so two side by side finish sooner than one after the other.
    """

    def __init__(self, log: Path, deadline: float | None = None, library: str = "") -> None:
        super().__init__(log, deadline)
        self._library = library
        self._inbox: Inbox = SimpleQueue()
        self._kept: list[Process] = []
        self._fits, self._libraries = 1, list[str]()

    def share_cores(self, most: int, libraries: Sequence[str] = ()) -> None:
        self._fits, self._libraries = max(min(most, machine.lanes()), 1), list(libraries)

    def endings(
        self, function: str, jobs: Sequence[Job], light: bool
    ) -> Generator[Ending, None, None]:
        waiting, width = dict(enumerate(jobs)), machine.lanes() if light else self._fits
        busy: dict[Process, int] = {}
        reported = [0.0] * len(jobs)
        try:
            while waiting or busy:
                while waiting and len(busy) < width:
                    at = self._next(waiting, busy.values())
                    job, library = waiting.pop(at), self._library_of(at)
                    process = self._process(
                        "" if light else library, 1 if light else self._threads(library)
                    )
                    busy[process] = at
                    process.send(function, job)
                process, kind, value = self._message()
                if process not in busy:
                    self._kept = [kept for kept in self._kept if kept is not process]
                elif kind == "say":
                    progress.say(value)
                elif kind == "advance":
                    reported[busy[process]] += value
                    progress.advance(value)
                else:
                    at = busy.pop(process)
                    progress.advance(1 - reported[at])
                    if kind == "result":
                        self._kept.append(process)
                    else:
                        process.close()
                    yield at, kind, value
        finally:
            for process in busy:
                process.close()

    def close(self) -> None:
        while self._kept:
            pool.give_back(self._kept.pop())

    def _library_of(self, job: int) -> str:
        return self._libraries[job] if self._libraries else self._library

    def _next(self, waiting: Collection[int], running: Collection[int]) -> int:
        """Return the job to start. Jobs of one library keep to one process, to import it once."""
        if not self._libraries:
            return next(iter(waiting))
        idle = [process.setting for process in self._kept]
        in_use = set(map(self._library_of, running))

        def imports(job: int) -> tuple[bool, bool]:
            library = self._library_of(job)
            wanted = pool.setting(thread_settings(self._threads(library)), library)
            return wanted not in idle, library in in_use

        return min(waiting, key=imports)

    def _threads(self, library: str) -> int | None:
        """Return a fit's share of the cores, or None for all."""
        if ON_ONE_THREAD in library:
            return 1
        return max(machine.cores() // self._fits, 1) if self._fits > 1 else None

    def _process(self, library: str, threads: int | None) -> Process:
        """Return a process for this library: one that is kept, or else one from the pool."""
        wanted = pool.setting(thread_settings(threads), library)
        for process in self._kept:
            if process.setting == wanted:
                self._kept.remove(process)
                return process
        self.close()
        return pool.borrow(self._inbox, thread_settings(threads), library)

    def _message(self) -> tuple[Process, str, Any]:
        while True:
            self.check_time()
            try:
                # Under Polars' signal handler, Ctrl-C does not wake a wait that has no end.
                return self._inbox.get(timeout=0.1)
            except Empty:
                continue
