"""Locks that show who is at work. The system lifts them when their holder dies."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, FileLock, Timeout

from primetime.runtime import progress

# The folder, beside the cache, with a lock for each command under way.
AT_WORK = "at-work"
_PATIENCE_SECONDS = 3
# A lock's own date will not do, since testing the lock may renew it.
_BEGAN = ".began"


def lock_of(path: Path) -> BaseFileLock:
    """Return the lock that whoever writes or deletes `path` must hold."""
    return FileLock(path.with_name(f".{path.name}.lock"))


@contextmanager
def locked(path: Path, waiting_for: str = "") -> Iterator[None]:
    """Keep other processes from writing `path`. The system lifts the lock of one that dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = lock_of(path)
    try:
        lock.acquire(timeout=_PATIENCE_SECONDS)
    except Timeout:
        if waiting_for:
            progress.say(f"Waiting for another command, which is at work on {waiting_for}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def present(folder: Path) -> Iterator[Path]:
    """Hold this process's own lock in `folder`, once nobody holds `locked(folder)`."""
    path = folder / f"{uuid4().hex}.lock"
    lock = FileLock(path)
    with locked(folder):
        folder.mkdir(exist_ok=True)
        path.with_suffix(_BEGAN).touch()
        lock.acquire()
    try:
        yield path
    finally:
        lock.release()
        path.unlink(missing_ok=True)
        path.with_suffix(_BEGAN).unlink(missing_ok=True)


def earliest_start(folder: Path) -> float:
    """Return when the first of those now `present` came, by the disk's clock, or else infinity."""
    starts = [math.inf]
    for path in filter(is_held, folder.glob("*.lock")):
        with suppress(FileNotFoundError):  # It has just left.
            starts.append(path.with_suffix(_BEGAN).stat().st_mtime)
    return min(starts)


def is_held(path: Path) -> bool:
    """Return whether any process holds this lock."""
    if not path.exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True
