"""Frames go in wherever files do: each is written as Parquet, and then read like any file."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import polars as pl
import tomli_w

from primetime.competition.reading.finding import matching
from primetime.competition.spec import READING_KEYS, SPEC_FILE, read_spec
from primetime.kinds import kind_named
from primetime.runtime import progress
from primetime.runtime.digests import digest_file
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.files import atomic_file
from primetime.runtime.frames import as_polars, is_frame

_WRITTEN = "# Written by api.init, which replaces this file when it is given data again.\n"
_FRAMES = "# It wrote these frames: "
# The keys whose values are frames or files.
_FILES = (
    "events",
    "labels",
    "test",
    "sample",
    "tables",
    "logs",
    "history",
    "target_events",
    "videos",
)
# The keys of a table or a further log that name no file.
_SETTINGS = (*READING_KEYS, "columns")


class Frame(Protocol):
    """A Polars or pandas DataFrame."""

    @property
    def columns(self) -> Any: ...


Table = Frame | str | PathLike[str]


@contextmanager
def as_files(**tables: Any) -> Iterator[list[Any]]:
    """Yield the arguments with each frame, or each one in a list, as a temporary Parquet file."""
    with tempfile.TemporaryDirectory(prefix="primetime-") as scratch:

        def file(table: Any, name: str) -> Any:
            if isinstance(table, list | tuple):
                return [file(part, f"{name}-{at}") for at, part in enumerate(table, 1)]
            if not is_frame(table):
                return _path(table, name)
            _write(table, name, path := Path(scratch) / f"{name}.parquet")
            return path

        yield [file(table, name) for name, table in tables.items()]


def write_competition(folder: Path, keys: Mapping[str, Any]) -> None:
    """Write competition.toml with these keys, and each frame among them as a file beside it.

    Nothing in the folder is replaced unless an earlier call wrote it, and nothing at all if a key
    is wrong.
    """
    path = folder / SPEC_FILE
    is_ours = path.exists() and path.read_text("utf-8-sig").startswith(_WRITTEN)
    earlier = _frames_of(path) if is_ours else []
    kind, frames = kind_named(keys.get("kind") or ""), dict[str, Any]()
    for key in keys.keys() - kind.task_class.spec_class.model_fields.keys():
        raise unknown(f"key of {kind.name}", key, kind.task_class.spec_class.model_fields)

    def entry(value: Any, name: str, is_file: bool) -> Any:
        if is_frame(value):
            frames[f"{name}.parquet"] = value
            return f"{name}.parquet"
        if isinstance(value, Mapping):
            return {
                k: entry(v, _inner(name, k), is_file and (name == "logs" or k not in _SETTINGS))
                for k, v in value.items()
                if v is not None
            }
        if isinstance(value, list | tuple):
            return [entry(v, f"{name}-{at}", is_file) for at, v in enumerate(value, 1)]
        return _place(_path(value, name), folder) if is_file or isinstance(value, Path) else value

    given = {k: entry(v, k, k in _FILES) for k, v in keys.items()}
    text = _WRITTEN + _toml(
        {"kind": kind.name, **kind.task_class.spec_class.shown_defaults} | given
    )
    if path.exists() and not is_ours:
        raise PrimetimeError(f"{path} exists already. Delete it, or choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        (Path(scratch) / SPEC_FILE).write_text(text, encoding="utf-8")
        read_spec(Path(scratch), kind.task_class.spec_class)
        for name, frame in frames.items():
            _write(frame, name.removesuffix(".parquet"), Path(scratch) / name)
        changed = [name for name in frames if not _holds(folder / name, Path(scratch) / name)]
        for name in changed:
            if (folder / name).exists() and name not in earlier:
                raise PrimetimeError(f"{folder / name} exists already. Choose another folder.")
        for name in changed:
            (Path(scratch) / name).replace(folder / name)
    with atomic_file(path) as draft:
        listed = " ".join(sorted({*frames, *earlier}))
        draft.write_text(text.replace("\n", f"\n{_FRAMES}{listed}\n", 1), encoding="utf-8")
    progress.say(f"Wrote {', '.join([*changed, SPEC_FILE])} in {folder}.")


def _inner(name: str, key: str) -> str:
    """Return the file's name for a frame under this key. A log may be named like another key."""
    if name == "logs":
        return "log-" + re.sub(r"\W", "_", key)
    return name if key in ("files", "events") else key


def _frames_of(spec: Path) -> list[str]:
    """Return the names of the files that earlier calls wrote, from the comment that lists them."""
    lines = spec.read_text("utf-8-sig").splitlines()
    return [n for line in lines if line.startswith(_FRAMES) for n in line[len(_FRAMES) :].split()]


def _holds(file: Path, new: Path) -> bool:
    """Return whether a file has the same rows already. It then stays, and so do its runs."""
    if not file.exists() or digest_file(file) == digest_file(new):
        return file.exists()
    try:
        old, now = (pl.read_parquet(path, glob=False) for path in (file, new))
    except pl.exceptions.PolarsError:
        return False
    # A join or a group_by gives the same rows in another order each time.
    return old.schema == now.schema and old.hash_rows().sort().equals(now.hash_rows().sort())


def _toml(keys: Mapping[str, Any]) -> str:
    try:
        return tomli_w.dumps(keys)
    except TypeError as error:
        raise PrimetimeError(f"A key cannot be written to {SPEC_FILE}: {error}.") from None


def _path(value: Any, name: str) -> Path:
    if not isinstance(value, str | PathLike):
        raise PrimetimeError(
            f"{name} is a {type(value).__name__}. Expected a Polars or pandas DataFrame, or a path."
        )
    return Path(value).expanduser()


def _place(path: Path, folder: Path) -> str:
    """Return a path or a glob as competition.toml names it: relative if it is in the folder."""
    here = Path.cwd() / path
    if not path.is_absolute() and matching(folder, str(path)) and not here.exists():
        return path.as_posix()
    here, folder = here.resolve(), folder.resolve()
    return (here.relative_to(folder) if here.is_relative_to(folder) else here).as_posix()


def _write(frame: Any, name: str, path: Path) -> None:
    table = as_polars(frame, name)
    for column in table.select(pl.col(pl.Object)).columns:
        raise PrimetimeError(f'{name}: the column "{column}" holds Python objects. Convert it.')
    table.write_parquet(path)
