"""The files that a user's builder or model reads beside its code, such as a table of weights.

They are found by the texts in the source, and by the paths that the code hands on as it runs. A
file too many only costs a rebuild. Files that the code writes itself are its output, and no input.
"""

import glob
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from primetime.runtime.code import Source, own_modules
from primetime.runtime.digests import digest, digest_file, remembered_digest
from primetime.runtime.files import atomic_file, read_record, write_record
from primetime.runtime.user_code import handed_paths

_LONGEST_NAME, _MOST_FILES = 250, 1000
# Stands for the folder of the user's file in a noted path, which then survives a move.
_HERE = "<here>"
_HOME = ".primetime"
_watching: list[Path] = []


def side_files(file: Path, competition: Path) -> list[Path]:
    """Return the files that a user's file or its own modules may name, or were seen to read."""
    modules, home = own_modules(file), competition / _HOME
    read = (path for text in _read_before(file, modules, home) for path in _files_at(text))
    return sorted({*_found(file, modules, competition), *read})


def _found(file: Path, modules: Mapping[Path, Source], competition: Path) -> list[Path]:
    texts = _names_in(modules)
    near = {module.parent for module in modules}
    places = near | {file.parent.parent, competition.resolve(), Path.cwd()}
    named = {path for path in _named(texts, places) if path.is_dir()}
    named |= {path for path in _named(texts, named) if path.is_dir()}
    found = _named(texts, places | named)
    for text in texts:
        if re.fullmatch(r"\.\w+", text):  # As in Path(__file__).with_suffix(".json").
            found |= {module.with_suffix(text) for module in modules}
        elif re.search(r"\*.*\.\w+$", text):
            found |= _matching(text, near | named)
        else:
            found |= _matching(f"{glob.escape(text)}.*", near | named)
    for folder in named - places:
        if not any(path.parent == folder for path in found):
            found |= _matching("*", {folder})
    return sorted(filter(_is_data, found))


def digest_side_files(file: Path, home: Path, memo: Path) -> list[str]:
    """Return a fingerprint of each side file, and of the environment variables that the code names.

    A file that the code writes counts as it was before. One that was only seen to be read counts
    once it differs from what was first seen, so that seeing it does not change the fingerprint.
    """
    files = _found(file, modules := own_modules(file), home.parent)
    digests = {p: remembered_digest(p, memo) for p in files if not _note(memo, p).exists()}
    for text, first in _read_before(file, modules, home).items():
        if (now := _digest_at(text, memo)) != first:
            digests.setdefault(Path(text).resolve(), now)
    # An output counts by its name, since the code may have renamed or removed it. Notes are read
    # last and only once, since another command may write one, and then its file, at any moment.
    notes = {_note(memo, path) for path in [*files, *digests, *map(Path, _names_in(modules))]}
    noted = {note: note.read_text("ascii") for note in notes if note.exists()}
    inputs = [found for path, found in digests.items() if _note(memo, path) not in noted]
    return sorted(filter(None, [*inputs, *noted.values(), *_variables(modules)]))


def _variables(modules: Mapping[Path, Source]) -> list[str]:
    """Return a fingerprint of each environment variable that the code names, as X or as $X."""
    texts = _names_in(modules)
    names = texts.union(*(re.findall(r"\$(\w+)", text) for text in texts)) & os.environ.keys()
    return sorted(digest([name, os.environ[name]]) for name in names)


def _reads_folder(modules: Mapping[Path, Source], home: Path) -> Path:
    """Return the folder of notes on what this code has read. Runs rely on it, so it is no cache."""
    code = sorted(source.digest for source in modules.values())
    return home / "side_files" / digest([code, _variables(modules)])


def _read_before(file: Path, modules: Mapping[Path, Source], home: Path) -> dict[str, str]:
    """Return each path that this code was seen to read, with its fingerprint at the first time."""
    notes = map(read_record, sorted(_reads_folder(modules, home).glob("[!.]*")))
    return {note["path"].replace(_HERE, str(file.parent)): note["digest"] for note in notes}


def _note_reads(file: Path, home: Path, memo: Path) -> None:
    """Keep a note of each file, pattern or folder that the code has just handed on, unwritten."""
    handed = handed_paths.take(file)
    # A folder that merely leads to the code, the competition or another path was not read whole.
    paths = [file, home.resolve(), *(Path(text) for text in handed if Path(text).is_absolute())]
    on_the_way = {folder for path in paths for folder in path.parents}
    for text, is_written in handed.items():
        path = Path(text)
        if is_written or path in on_the_way or home.name in path.parts or not _is_path(text):
            continue
        place = text.replace(f"{file.parent}{os.sep}", f"{_HERE}{os.sep}", 1)
        note = _reads_folder(own_modules(file), home) / digest(place)
        if not note.exists():
            write_record(note, {"path": place, "digest": _digest_at(text, memo)}, durable=True)


def _is_path(text: str) -> bool:
    """Return whether a text leads to data, or is the full path of a file that may come later."""
    path = Path(text)
    with suppress(OSError):
        is_awaited = path.is_absolute() and bool(path.suffix) and path.parent.is_dir()
        return _may_be_a_name(path.name) and (is_awaited or bool(_files_at(text)))
    return False


def _files_at(text: str) -> list[Path]:
    """Return the file at a path, or the files that match a pattern or lie in a folder."""
    path = Path(text)
    if path.is_absolute() and path.is_dir():
        return sorted(filter(_is_data, _matching("*", {path})))
    found = _matching(text, {Path.cwd()}) if re.search(r"\*.*\.\w+$", text) else {path.resolve()}
    return sorted(filter(_is_data, found))


def _digest_at(text: str, memo: Path) -> str:
    return digest([remembered_digest(path, memo) for path in _files_at(text)])


def _is_data(path: Path) -> bool:
    return path.is_file() and path.suffix not in (".py", ".pyc", ".ipynb")


def _names_in(modules: Mapping[Path, Source]) -> set[str]:
    """Return the texts in a user's code that could be the name of a file."""
    return {text for source in modules.values() for text in source.texts if _may_be_a_name(text)}


@contextmanager
def noting_files(file: Path, home: Path, memo: Path) -> Iterator[None]:
    """Keep notes of the files that are written in this block, and those that `file` reads."""
    _listen()
    _watching.append(memo)
    try:
        yield
    finally:
        _watching.pop()
    _note_reads(file, home, memo)


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watching or event not in ("open", "os.rename", "os.remove"):
        return
    if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return
    memo = _watching[-1]
    for name in arguments[: 2 if event == "os.rename" else 1]:
        if isinstance(name, int) or memo.parents[1].name in (path := Path(os.fsdecode(name))).parts:
            continue
        if not (note := _note(memo, path)).exists():
            with atomic_file(note, durable=False) as draft:
                draft.write_text(digest_file(path) if path.is_file() else "", "ascii")


def _note(memo: Path, path: Path) -> Path:
    return memo / f"output-{digest(path.name)}"


def _may_be_a_name(text: str) -> bool:
    return (
        len(text.encode(errors="replace")) < _LONGEST_NAME
        and text.isprintable()
        and bool(re.search(r"[^\W_]", text))
    )


def _named(texts: set[str], folders: set[Path]) -> set[Path]:
    found = set()
    for path in (folder / os.path.expanduser(text) for text in texts for folder in folders):  # noqa: PTH111
        with suppress(OSError):
            found |= {path.resolve()} if path.exists() else set()
    return found


def _matching(pattern: str, folders: set[Path]) -> set[Path]:
    """Return what a glob matches, but no submission, which would outdate the run that made it."""
    found: set[Path] = set()
    for folder in folders:
        names = sorted(glob.glob(pattern, root_dir=folder))[:_MOST_FILES]  # noqa: PTH207
        found |= {(folder / name).resolve() for name in names}
    return {path for path in found if not path.name.startswith("submission")}
