"""Atomic writes, and JSON stamped with the format version."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from primetime.runtime.errors import PrimetimeError

FORMAT = 2


@contextmanager
def atomic_file(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a draft that becomes `path` if the block succeeds. Readers never see half a file.

    Unless `durable`, a power cut may still damage it. That spares the cache, which checks its
    files anyway, from waiting for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.{path.name}")
    try:
        yield draft
        if durable:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder that replaces `path` if the block succeeds.

    The caller holds a lock on `path`, so a draft that is already there was left by a kill.
    """
    draft, old = (path.with_name(f".{path.name}.{end}") for end in ("draft", "old"))
    for leftover in (draft, old):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            path.rename(old)
        draft.rename(path)
    finally:
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)


def write_record(path: Path, record: Mapping[str, Any], durable: bool = False) -> None:
    """Write a record as JSON, atomically and stamped with the format version."""
    with atomic_file(path, durable) as draft:
        draft.write_text(json.dumps({"format": FORMAT, **record}, indent=1), encoding="utf-8")


def read_record(path: Path, advice: str = "Delete its folder, and run again.") -> dict[str, Any]:
    """Read a record that `write_record` wrote.

    `advice` tells the user what to do if it is damaged.
    """
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise PrimetimeError(f"{path} is damaged. {advice}") from None
    check_format(path, version)
    return record


def check_format(path: Path, version: int) -> None:
    """Stop if a stored file has a format version that this Primetime cannot read."""
    if version > FORMAT:
        raise PrimetimeError(f"{path} has format {version}. Upgrade Primetime to read it.")
