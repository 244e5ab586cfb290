"""The far side of `executor`: read one job, do it, and report in lines of JSON."""

import importlib
import json
import os
import signal
import sys
import threading
import traceback
from typing import IO, Any

from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError


class _Relay:
    def __init__(self, channel: IO[str]) -> None:
        self._channel = channel

    def send(self, *message: Any) -> None:
        print(json.dumps(message), file=self._channel, flush=True)

    def say(self, text: str) -> None:
        self.send("say", text)

    def begin(self, label: str, total: float | None) -> None:
        self.send("begin", label, total)

    def advance(self, label: str, amount: float) -> None:
        self.send("advance", label, float(amount))

    def end(self, label: str, report: bool) -> None:
        self.send("end", label, report)


def _end_with_parent(lifeline: IO[str]) -> None:
    """The parent holds this pipe open for as long as it lives, however it dies."""
    lifeline.read()
    os._exit(1)


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Memory ran out."
    if isinstance(error, ModuleNotFoundError):
        return f"The library {error.name} is not installed."
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line.rstrip('.')}."


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C, and ends us.
    lifeline, relay = os.fdopen(os.dup(0)), _Relay(os.fdopen(os.dup(1), "w"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What libraries print goes to the log, not among the messages.
    module, name, arguments = json.loads(lifeline.readline())
    threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
    try:
        with progress.shown_on(relay):
            relay.send("result", getattr(importlib.import_module(module), name)(*arguments))
    except PrimetimeError as error:
        relay.send("refused", str(error))
    except Exception as error:
        traceback.print_exc()
        sys.stdout.flush()
        relay.send("crashed", _cause(error))


if __name__ == "__main__":
    main()
