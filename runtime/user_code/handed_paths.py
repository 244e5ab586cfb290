"""Notice the paths that a user's code hands to Python or a library, however it computed them.

Polars opens files without Python's knowledge, so the arguments of calls are looked at as well.
"""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePath
from types import FrameType
from typing import Any

_OPENS = ("open", "os.listdir", "os.scandir", "sqlite3.connect")
# A longer list is data, and so is a text with neither a folder nor a suffix.
_LONGEST = 1000
_PATH = re.compile(r"(?=.{1,1000}$)(.*[/\\].*|.*\.[A-Za-z]\w*)")
# For each user's file, the paths and their dates from just before the first call that got them.
_handed: dict[Path, dict[str, int | None]] = {}
_running: list[tuple[Collection[str], dict[str, int | None]]] = []


@contextmanager
def noticing(file: Path, modules: Collection[Path]) -> Iterator[None]:
    """Collect the paths that the code in `modules` hands on in this block, for `take(file)`."""
    _listen()
    _running.append(({str(module) for module in modules}, _handed.setdefault(file, {})))
    before = sys.getprofile()
    sys.setprofile(_on_call)
    try:
        yield
    finally:
        sys.setprofile(before if callable(before) else None)
        _running.pop()


def take(file: Path) -> dict[str, bool]:
    """Return the paths that were collected since the last time, and whether each was written."""
    handed = _handed.get(file, {})
    return {path: handed.pop(path) != _stamp(path) for path in list(handed)}


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _running and event in _OPENS:
        caller = sys._getframe().f_back
        if caller and caller.f_code.co_filename in _running[-1][0]:
            _collect(arguments[:1])


def _on_call(frame: FrameType, event: str, _: Any) -> None:
    if event == "call" and frame.f_back and frame.f_back.f_code.co_filename in _running[-1][0]:
        # What the code hands to its own functions counts once those hand it on.
        _collect(() if frame.f_code.co_filename in _running[-1][0] else frame.f_locals.values())


def _collect(values: Iterable[Any], depth: int = 2) -> None:
    handed = _running[-1][1]
    for value in values:
        if type(value) in (list, tuple, dict) and depth and len(value) < _LONGEST:
            _collect(value.values() if type(value) is dict else value, depth - 1)
        elif isinstance(value, PurePath) or (type(value) is str and _PATH.fullmatch(value)):
            with suppress(AttributeError):  # A path that is still being made has no text.
                path = os.path.expanduser(value)  # noqa: PTH111
                if path not in handed:
                    handed[path] = _stamp(path)


def _stamp(path: str) -> int | None:
    with suppress(OSError, ValueError):
        return Path(path).stat().st_mtime_ns
    return None
