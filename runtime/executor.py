"""Run a function in a process of its own.

Model libraries leak memory, clash over OpenMP and can die without an exception, so each fit gets
a new interpreter. Unlike `multiprocessing`, this never imports the caller's main script again.
"""

import json
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError


class OutOfTimeError(PrimetimeError):
    """The deadline came first."""


class JobError(PrimetimeError):
    """The job crashed. The message is the cause."""


def in_process(
    function: Callable[..., Any], *arguments: Any, log: Path, deadline: float | None = None
) -> Any:
    """Return `function(*arguments)`, relaying its progress. Arguments and result must be JSON.

    `deadline` is on the clock of `time.monotonic`. A failed job's output is left in `log`.
    """
    job = [function.__module__, function.__name__, arguments]
    command = [sys.executable, "-P", "-m", "primetime.runtime.worker"]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=output, text=True) as worker,
    ):
        assert worker.stdin and worker.stdout
        try:
            print(json.dumps(job), file=worker.stdin, flush=True)
            kind, value = _relay(worker.stdout, deadline)
            if kind == "died":
                value = _cause_of_death(worker.wait())
        finally:
            worker.kill()
        if kind == "result":
            return value
        if kind == "refused":
            raise PrimetimeError(value)
        output.seek(0)
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_bytes(output.read())
        raise JobError(f"{value} Details are in {log}.")


def _relay(messages: IO[str], deadline: float | None) -> tuple[str, Any]:
    """Show the worker's progress until its last message, and return that."""
    inbox: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()

    def listen() -> None:
        for line in messages:
            if line.endswith("\n"):
                inbox.put(json.loads(line))
        inbox.put(["died", None])

    threading.Thread(target=listen, daemon=True).start()
    display, unfinished = progress.display(), []
    try:
        while True:
            if deadline is not None and time.monotonic() > deadline:
                raise OutOfTimeError("The time is up.")
            try:
                # Under Polars' signal handler, Ctrl-C does not wake a wait that has no end.
                kind, *values = inbox.get(timeout=0.1)
            except queue.Empty:
                continue
            if kind not in ("say", "begin", "advance", "end"):
                return kind, values[0]
            if kind == "begin":
                unfinished.append(values[0])
            elif kind == "end":
                unfinished.remove(values[0])
            getattr(display, kind)(*values)
    finally:
        for label in reversed(unfinished):
            display.end(label, False)


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"Its process ended with code {code}."
    name = signal.Signals(-code).name
    hint = ", which usually means that memory ran out" if name == "SIGKILL" else ""
    return f"Its process was ended by {name}{hint}."
