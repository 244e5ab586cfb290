"""Keep the cache within its limit, and refuse a step that would fill the disk."""

import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import Timeout

from primetime.runtime import progress
from primetime.runtime.errors import FatalError
from primetime.runtime.machine import GB, size_from
from primetime.runtime.presence import AT_WORK, earliest_start, lock_of, locked

LIMIT_VARIABLE = "PRIMETIME_CACHE_SIZE"
MANIFEST = "manifest.json"
_DEFAULT_LIMIT = 10 * GB
# This much stays free for the runs and other programs, or a fiftieth of a small disk.
_RESERVE = 0.2 * GB


class _Entry(NamedTuple):
    used: float
    size: int
    folder: Path


def cache_limit() -> float:
    """Return the bytes that a competition's cache may keep between commands."""
    given = size_from(LIMIT_VARIABLE)
    return _DEFAULT_LIMIT if given is None else given


def size_of(path: Path) -> int:
    """Return the bytes of a file, or of all the files in a folder."""
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def mark_used(entry: Path) -> None:
    """Date a cache entry to now. It is then safe until this command ends, and the last to go."""
    with suppress(FileNotFoundError):
        os.utime(entry)


def trim(cache: Path, limit: float) -> None:
    """Free the entries that no running command has used, until the cache is within `limit`."""
    with locked(commands := cache.parent / AT_WORK):
        entries = sorted(_entries(cache))
        excess = sum(entry.size for entry in entries) - limit
        freed = _free(entries, excess, earliest_start(commands))
    if freed:
        progress.say(
            f"Freed the least recently used {_shown(freed)} of the cache, to keep it within "
            f"{_shown(limit)}. Set {LIMIT_VARIABLE} to keep more."
        )


def require(what: str, needed: float, cache: Path) -> None:
    """Make room for `needed` more bytes by freeing unused entries of the cache, or else stop."""
    if _room(cache) >= needed:
        return
    with locked(commands := cache.parent / AT_WORK):
        # Outside a command, as in a scratch cache, nothing shows which entries are in use.
        since = earliest_start(commands)
        unused = sorted(entry for entry in _entries(cache) if entry.used < since < math.inf)
        spare = sum(entry.size for entry in unused)
        if (room := _room(cache)) + spare >= needed:
            if freed := _free(unused, needed - room, since):
                progress.say(f"The disk is nearly full. Freed {_shown(freed)} of the cache.")
            return
    raise FatalError(
        f"{what} needs about {_shown(needed + _reserve(cache))} of free disk, and there are "
        f"{_shown(shutil.disk_usage(cache).free + spare)} at {cache}. Free some space, as "
        "`primetime clean` does in other competitions' folders, or move this folder to a larger "
        "disk. Then run the same command again: it keeps what was finished."
    )


def _room(folder: Path) -> float:
    usage = shutil.disk_usage(folder)
    # Some network drives report no size at all.
    return usage.free - _reserve(folder) if usage.total else math.inf


def _reserve(folder: Path) -> float:
    return min(_RESERVE, shutil.disk_usage(folder).total / 50)


def _entries(cache: Path) -> Iterator[_Entry]:
    """Yield the cache's finished entries. No link is followed, so all lie inside it."""
    for place, subfolders, files in os.walk(cache):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        if MANIFEST in files and re.fullmatch("[0-9a-f]{16}", (folder := Path(place)).name):
            subfolders.clear()
            with suppress(FileNotFoundError):  # Another command is replacing it.
                yield _Entry(folder.stat().st_mtime, size_of(folder), folder)


def _free(entries: list[_Entry], wanted: float, since: float) -> int:
    """Delete entries in turn until `wanted` bytes are freed, sparing those used from `since` on."""
    freed = 0
    for _, size, folder in entries:
        if freed >= wanted:
            break
        # Windows refuses to delete a file that is still open.
        with suppress(Timeout, OSError), lock_of(folder).acquire(blocking=False):
            if folder.stat().st_mtime < since:
                shutil.rmtree(folder)
                freed += size
    return freed


def _shown(size: float) -> str:
    return f"{size / GB:.1f} GB" if size >= GB else f"{size / 1e6:.1f} MB"
