"""Start jobs: on the executor that the command chose, or in one new process on this machine."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from primetime.runtime.executor import Executor
from primetime.runtime.local import Local

Opener = Callable[[Path, float | None], Executor]
_openers: list[Opener] = []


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
