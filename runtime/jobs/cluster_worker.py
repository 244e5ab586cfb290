"""What runs inside a Dask worker: it hands each job to a process, as the local executor does."""

import threading
import time
from collections.abc import Mapping
from importlib.metadata import distributions
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from primetime.runtime.code import digest_package
from primetime.runtime.jobs.executor import Job
from primetime.runtime.jobs.process import Process
from primetime.runtime.presence import is_held

_LIBRARIES = ("polars", "numpy", "scikit-learn", "xgboost", "lightgbm", "tensorflow", "keras")
_POLL_SECONDS = 0.2

# A process serves one executor and one kind of job, which spares each fold the imports.
_idle: dict[tuple[str, str], list[Process]] = {}


def describe(lifeline: str) -> dict[str, Any]:
    """Return the details of this machine that must be the same on every worker."""
    versions = {found.name.lower().removesuffix("-cpu"): found.version for found in distributions()}
    return {
        "lock": is_held(Path(lifeline)),
        "code": digest_package(),
        "libraries": {name: versions.get(name) for name in _LIBRARIES},
    }


def work(
    lifeline: str, threads: Mapping[str, str], function: str, job: Job
) -> tuple[str, Any, list[str]]:
    """Run a job, and return how it ended, its result or message, and its notes."""
    if not is_held(Path(lifeline)):
        return "fatal", f"A worker does not share {Path(lifeline).parents[2]}, with its locks.", []
    key = (lifeline, str(threads))
    try:
        process = _idle.setdefault(key, []).pop()
    except IndexError:
        process = Process(SimpleQueue(), threads)
        threading.Thread(target=_watch, args=[key, process], daemon=True).start()
    process.send(function, job)
    notes = []
    while (message := process.inbox.get())[1] in ("say", "advance"):
        if message[1] == "say":
            notes.append(message[2])
    _, kind, value = message
    if kind == "result":
        _idle.setdefault(key, []).append(process)
    else:
        process.close()
    return kind, value, notes


def _watch(key: tuple[str, str], process: Process) -> None:
    """End the process once its command has ended, since Dask cannot stop a running task."""
    while is_held(Path(key[0])):
        time.sleep(_POLL_SECONDS)
    process.close()
    _idle.pop(key, None)
