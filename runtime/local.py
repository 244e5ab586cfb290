"""Jobs in processes on this machine: the default executor."""

from collections import deque
from collections.abc import Generator, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from primetime.runtime import machine, pool, progress
from primetime.runtime.executor import Ending, Executor, Job
from primetime.runtime.process import Inbox, Process, thread_settings


class Local(Executor):
    """The executor on this machine.

    Light jobs run in parallel; fits use every core, one at a time.
    """

    def __init__(self, log: Path, deadline: float | None = None, library: str = "") -> None:
        super().__init__(log, deadline)
        self._library = library
        self._inbox: Inbox = SimpleQueue()
        self._kept: list[Process] = []
        self._light = False

    def endings(
        self, function: str, jobs: Sequence[Job], light: bool
    ) -> Generator[Ending, None, None]:
        waiting, width = deque(enumerate(jobs)), machine.lanes() if light else 1
        if light != self._light:
            self.close()
        self._light = light
        busy: dict[Process, int] = {}
        reported = [0.0] * len(jobs)
        try:
            while waiting or busy:
                while waiting and len(busy) < width:
                    process = (
                        self._kept.pop()
                        if self._kept
                        else pool.borrow(
                            self._inbox, thread_settings(light), "" if light else self._library
                        )
                    )
                    busy[process], job = waiting.popleft()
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

    def _message(self) -> tuple[Process, str, Any]:
        while True:
            self.check_time()
            try:
                # Under Polars' signal handler, Ctrl-C does not wake a wait that has no end.
                return self._inbox.get(timeout=0.1)
            except Empty:
                continue
