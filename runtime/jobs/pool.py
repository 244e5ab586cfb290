"""Worker processes that wait for the next step or command, since imports take seconds.

A process serves one model library only: two OpenMP runtimes in one process crash on macOS.
"""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from queue import SimpleQueue

import psutil

from primetime.runtime import machine
from primetime.runtime.jobs.process import Inbox, Process

_IDLE_SECONDS = 300
# Waiting processes may hold this share of the memory together, and one may hold this many bytes.
_IDLE_SHARE, _LARGEST = 0.1, 1e9
_limits: list[float] = []
_idle: dict[Process, tuple[object, int, threading.Timer]] = {}
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def keep_at_most(size: float) -> None:
    """Limit the bytes that waiting processes hold, as suits a program that runs one command."""
    _limits.append(size)


def setting(threads: Mapping[str, str], library: str) -> object:
    """Return all that a process is started with. Only a process with the same is reused."""
    return library, dict(threads), _environment(), Path.cwd()


def borrow(inbox: Inbox, threads: Mapping[str, str], library: str) -> Process:
    """Return a process that reports to `inbox`: an idle one of the same kind, or a new one."""
    wanted = setting(threads, library)
    with _lock:
        found = next((p for p, (own, *_) in _idle.items() if own == wanted and p.is_alive()), None)
        if found:
            _idle.pop(found)[2].cancel()
    process = found or Process(inbox, threads)
    process.inbox, process.setting = inbox, wanted
    return process


def give_back(process: Process) -> None:
    """Let a process wait for more work, unless it has run a user's code or has grown large."""
    process.inbox = SimpleQueue()
    if not process.is_alive():
        return process.close()
    process.send("primetime.runtime.jobs.worker:reset", [])
    _, kind, is_clean = process.inbox.get()
    size = psutil.Process(process.pid).memory_info().rss if kind == "result" else 0
    if kind != "result" or not is_clean or size > _LARGEST:
        return process.close()
    timer = threading.Timer(_IDLE_SECONDS, _retire, [process])
    timer.daemon = True
    with _lock:
        _idle[process] = (process.setting, size, timer)
        timer.start()
        room = min([_IDLE_SHARE * machine.memory(), *_limits])
        while sum(held for _, held, _ in _idle.values()) > room:
            _retire(next(iter(_idle)))
    return None


def _environment() -> dict[str, str]:
    """Return the variables that a worker starts with, any of which a user's code may read."""
    # pytest changes its own with every test, which would leave no process to reuse.
    return {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


def _retire(process: Process) -> None:
    with _lock:
        if waiting := _idle.pop(process, None):
            waiting[2].cancel()
            process.close()
