"""Start jobs: on the executor that the command chose, or in one new process on this machine."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from primetime.runtime.jobs.executor import Executor
from primetime.runtime.jobs.local import Local

Opener = Callable[[Path, float | None], Executor]
_openers: list[Opener] = []
T = TypeVar("T")


@contextmanager
def using(opener: Opener) -> Iterator[None]:
    """Make `executor` open its executors with `opener` within this block."""
    _openers.append(opener)
    try:
        yield
    finally:
        _openers.pop()


def executor(log: Path, deadline: float | None = None, library: str = "") -> "closing[Executor]":
    """Return the command's executor, for one run or one round of trials.

    `library` names the model library that its jobs import, if they do.
    """
    return closing(_openers[-1](log, deadline) if _openers else Local(log, deadline, library))


def in_process(
    function: Callable[..., Any],
    *arguments: Any,
    log: Path,
    deadline: float | None = None,
    library: str = "",
) -> Any:
    """Return `function(*arguments)`, as computed by a worker process on this machine."""
    with closing(Local(log, deadline, library)) as processes:
        return processes.map(function, [arguments])[0]


def meanwhile(work: Callable[[], T]) -> Callable[[], T]:
    """Start work that mostly waits for a worker, and return a function that awaits its result.

    Ctrl-C does not wait for it, as it would for a pool of threads.
    """
    future: Future[T] = Future()

    def attempt() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    def result() -> T:
        # Under Polars' signal handler, Ctrl-C does not wake a wait that has no end.
        while not wait([future], timeout=0.1).done:
            pass
        return future.result()

    if _openers:  # A cluster's client and a debugger both belong to the main thread.
        return work
    threading.Thread(target=attempt, daemon=True).start()
    return result
