"""A worker process, as its parent sees it.

Model libraries leak memory, clash over OpenMP and can die without an exception, so they get an
interpreter of their own. Unlike `multiprocessing`, this never imports the caller's script again.

loky would spare this file, but its workers go on with a job after their parent is killed, and it
carries neither progress nor one job's output.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from primetime.runtime.jobs.executor import Job

Inbox = SimpleQueue[tuple["Process", str, Any]]

_WORKER = "primetime.runtime.jobs.worker"
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
_TUNING = {
    # OpenMP's threads spin a hundred times longer by default, which starves a second command.
    "GOMP_SPINCOUNT": "3000",
    # Keep freed arrays for the next block, since fresh pages cost more than filling them does.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}


def is_worker() -> bool:
    """Return whether this is a worker process, and not a user's own, whose settings are theirs."""
    return sys.orig_argv[-1:] == [_WORKER]


def thread_settings(threads: int | None) -> dict[str, str]:
    """Return the thread settings to send with a job, since they affect the last digits of sums."""
    own = {name: os.environ[name] for name in _THREADS if name in os.environ}
    if threads is None and own.get("OMP_NUM_THREADS") != "1":
        return own
    return dict.fromkeys(_THREADS, str(threads or 1)) | (own if (threads or 1) > 1 else {})


class Process:
    """A worker process that runs one job after another, and puts its messages in `inbox`."""

    def __init__(self, inbox: Inbox, threads: Mapping[str, str]) -> None:
        inherited = {name: value for name, value in os.environ.items() if name not in _THREADS}
        self.inbox = inbox
        self.setting: object = None
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            # What a model prints is read back as UTF-8, whatever the system's encoding is.
            env={**_TUNING, **inherited, **threads, "PYTHONIOENCODING": "utf-8:backslashreplace"},
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def pid(self) -> int:
        return self._child.pid

    def is_alive(self) -> bool:
        return self._child.poll() is None

    def send(self, function: str, job: Job) -> None:
        assert self._child.stdin
        with suppress(BrokenPipeError):  # It has died, and the inbox will say so.
            self._child.stdin.write(json.dumps([function, job]).encode() + b"\n")
            self._child.stdin.flush()

    def close(self) -> None:
        assert self._child.stdin
        self._child.kill()
        self._child.wait()
        with suppress(BrokenPipeError):
            self._child.stdin.close()

    def _listen(self) -> None:
        assert self._child.stdout
        with self._child.stdout as messages, self._output:
            for line in messages:
                if line.endswith(b"\n"):
                    kind, value = json.loads(line)
                    self.inbox.put(
                        (self, kind, self._logged(value) if kind == "crashed" else value)
                    )
            self.inbox.put((self, "died", self._logged(_cause_of_death(self._child.wait()))))

    def _logged(self, cause: str) -> tuple[str, str]:
        self._output.seek(0)
        return cause, self._output.read().decode(errors="replace")


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"Its process ended with code {code}."
    name = signal.Signals(-code).name
    hint = ", which usually means that memory ran out" if name == "SIGKILL" else ""
    return f"Its process was ended by {name}{hint}."
