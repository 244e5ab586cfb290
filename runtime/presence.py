"""Locks that show who is at work. The system lifts them when their holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from primetime.runtime.cache import locked


@contextmanager
def present(folder: Path) -> Iterator[Path]:
    """Hold this process's own lock in `folder`, once nobody holds `locked(folder)`."""
    path = folder / f"{uuid4().hex}.lock"
    lock = FileLock(path)
    with locked(folder):
        folder.mkdir(exist_ok=True)
        lock.acquire()
    try:
        yield path
    finally:
        lock.release()
        path.unlink(missing_ok=True)


def is_held(path: Path) -> bool:
    """Return whether any process holds this lock."""
    if not path.exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True
