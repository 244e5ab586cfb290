"""The files that a user's builder or model reads beside its code, such as a table of weights.

Libraries open files without Python's knowledge, so these are found by the texts in the source. A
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
from primetime.runtime.files import atomic_file

_LONGEST_NAME, _MOST_FILES = 250, 1000
_watching: list[Path] = []


def side_files(file: Path, competition: Path) -> list[Path]:
    """Return the files that the texts in a user's file, or in its own modules, may name."""
    return _found(file, own_modules(file), competition)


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
    return sorted(p for p in found if p.is_file() and p.suffix not in (".py", ".pyc", ".ipynb"))


def digest_side_files(file: Path, competition: Path, memo: Path) -> list[str]:
    """Return a fingerprint of each side file. One that the code writes counts as it was before."""
    files = _found(file, modules := own_modules(file), competition)
    digests = {p: remembered_digest(p, memo) for p in files if not _note(memo, p).exists()}
    # An output counts by its name, since the code may have renamed or removed it. Notes are read
    # last and only once, since another command may write one, and then its file, at any moment.
    notes = {_note(memo, path) for path in [*files, *map(Path, _names_in(modules))]}
    noted = {note: note.read_text("ascii") for note in notes if note.exists()}
    inputs = [found for path, found in digests.items() if _note(memo, path) not in noted]
    return sorted(filter(None, [*inputs, *noted.values()]))


def _names_in(modules: Mapping[Path, Source]) -> set[str]:
    """Return the texts in a user's code that could be the name of a file."""
    return {text for source in modules.values() for text in source.texts if _may_be_a_name(text)}


@contextmanager
def noting_outputs(memo: Path) -> Iterator[None]:
    """Keep a note in `memo` of each file that is written inside this block."""
    _listen()
    _watching.append(memo)
    try:
        yield
    finally:
        _watching.pop()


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
