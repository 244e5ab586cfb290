"""A worker process: read jobs, do them, and report in lines of JSON.

A job ends in "result", in "refused" or "fatal" with a message for the user, or in "crashed".
"""

import gc
import importlib
import io
import json
import os
import signal
import sys
import threading
import traceback
import warnings
from functools import cache
from queue import SimpleQueue
from typing import IO, Any

from primetime.runtime import progress
from primetime.runtime.errors import FatalError, PrimetimeError, disk_fault
from primetime.runtime.jobs.executor import AFTER_A_COMMAND
from primetime.runtime.user_code import plugins

_JOB = "the job"


class _Relay(progress.Silence):
    """A display that sends progress to the parent.

    A job is one unit there, so its steps are hidden.
    """

    def __init__(self, channel: IO[str]) -> None:
        self._channel = channel

    def send(self, kind: str, value: Any) -> None:
        print(json.dumps([kind, value]) + "\n", end="", file=self._channel, flush=True)

    def say(self, text: str) -> None:
        self.send("say", text)

    def advance(self, label: str, amount: float) -> None:
        if label == _JOB:
            self.send("advance", float(amount))


class _Prints(io.TextIOWrapper):
    """Standard output, which goes to the log. What a user's own code prints is also shown."""

    _unfinished = ""

    def write(self, text: str) -> int:
        if plugins.is_running():
            lines, newline, self._unfinished = (self._unfinished + text).rpartition("\n")
            if newline:
                progress.say(lines)
        return super().write(text)


def _warn(message: Warning | str, category: type[Warning], *place: Any, **_: Any) -> None:
    """Log a warning. One from a user's own code, such as a fit that did not converge, is shown."""
    sys.stderr.write(warnings.formatwarning(message, category, *place[:2]))
    if plugins.is_running():
        _say_once(f"{category.__name__}: {message}".partition("\n")[0])


@cache
def _say_once(text: str) -> None:
    progress.say(text)


def _receive(lifeline: IO[str], jobs: SimpleQueue[str]) -> None:
    """Read jobs until the parent's pipe closes, which happens however the parent ends."""
    for line in lifeline:
        jobs.put(line)
    os._exit(1)


def _ending(function: str, arguments: list[Any]) -> tuple[str, Any]:
    module, name = function.split(":")
    try:
        with progress.step(_JOB, 1):
            return "result", getattr(importlib.import_module(module), name)(*arguments)
    except PrimetimeError as error:
        return "fatal" if isinstance(error, FatalError) else "refused", str(error)
    except Exception as error:
        if fault := disk_fault(error):
            return "fatal", str(fault)
        traceback.print_exc()
        sys.stdout.flush()
        return "crashed", _cause(error)


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Memory ran out."
    if isinstance(error, ModuleNotFoundError):
        return f"The library {error.name} is not installed."
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line.rstrip('.')}."


def reset() -> bool:
    """Forget the command that was served, and return whether another could trust this process."""
    for forget in AFTER_A_COMMAND:
        forget()
    return not plugins.has_loaded_any()


def main() -> None:
    """Run the jobs that the parent sends, until it ends."""
    gc.set_threshold(50_000)  # Imports create many objects and no garbage.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C, and ends us.
    lifeline = os.fdopen(os.dup(0), encoding="utf-8")
    relay = _Relay(os.fdopen(os.dup(1), "w", encoding="utf-8"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What libraries print goes to the log, not among the messages.
    sys.stdout = _Prints(sys.stdout.buffer, "utf-8", "backslashreplace", line_buffering=True)
    warnings.showwarning = _warn
    jobs: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_receive, args=[lifeline, jobs], daemon=True).start()
    with progress.shown_on(relay):
        while True:
            relay.send(*_ending(*json.loads(jobs.get())))


if __name__ == "__main__":
    main()
