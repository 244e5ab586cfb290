"""A folder's files, for the kinds to recognise as theirs."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w

from primetime.competition.reading.finding import without_unpacked_archives
from primetime.competition.reading.opening import peek
from primetime.competition.spec import SPEC_FILE, Columns, VideoColumns
from primetime.competition.videos import headers
from primetime.runtime.errors import PrimetimeError

_TABLE = r"\.(?:csv|tsv|txt|parquet|(?:csv|tsv)\.(?:gz|zip)|zip)"
_OUR_OWN = re.compile(r"submission|readme|licen[cs]e", re.IGNORECASE)
# What a folder was taken for, in words, and the keys of its competition.toml.
Layout = tuple[str, dict[str, Any]]


def check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise PrimetimeError(f"{folder} is not a folder. Name the folder that holds the data.")


class Files:
    """A folder's files, down to the depth at which unzipping leaves them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        found = (
            file for depth in ("*", "*/*", "*/*/*") for file in folder.glob(depth) if file.is_file()
        )
        names = (file.relative_to(folder) for file in found)
        visible = (
            name for name in names if not any(part.startswith((".", "__")) for part in name.parts)
        )
        # The nearest file comes first, and a plain one before its archive.
        self.names = sorted(visible, key=lambda name: (len(name.parts), len(name.name), name))

    def one(self, stem: str, ending: str = _TABLE) -> str | None:
        fits = (n for n in self.names if re.fullmatch(stem + ending, n.name, re.IGNORECASE))
        return next((name.as_posix() for name in fits), None)

    def all_of(self, *stems: str) -> list[str]:
        found = [name for stem in stems if (name := self.one(stem))]
        return found if len(found) == len(stems) else []

    def shards(self, stem: str) -> list[str]:
        """Globs for the numbered files, in the nearest folder that has any."""
        found = [
            n for n in self.names if re.fullmatch(rf"{stem}-\d+{_TABLE}", n.name, re.IGNORECASE)
        ]
        beside = (name for name in found if name.parent == found[0].parent)
        return sorted(
            {name.with_name(re.sub(r"-\d+", "-*", name.name)).as_posix() for name in beside}
        )

    def sample(self) -> str | None:
        return self.one("sample(?:_?submission)?")

    @cached_property
    def video_roles(self) -> dict[str, set[str]]:
        """Each table that has a known header for videos, with the roles of its columns."""
        found: dict[str, set[str]] = {}
        for path in self.tables():
            with suppress(PrimetimeError):
                roles = headers.roles(peek(path, headers.expected(VideoColumns())))
                found |= {path.relative_to(self.folder).as_posix(): roles} if roles else {}
        return found

    def tables(self) -> list[Path]:
        """Return the files that may hold data, but no archive beside its unpacked copy."""
        names = (n for n in self.names if re.search(_TABLE + "$", n.name, re.IGNORECASE))
        paths = [self.folder / name for name in names if not _OUR_OWN.match(name.name)]
        return without_unpacked_archives(paths)


def plain_log(files: Files) -> Layout:
    """Only a folder of nothing but events is taken for a log: another table might be labels."""
    wanted = [Columns().user, Columns().time]
    if not (paths := files.tables()):
        raise PrimetimeError(
            f"{files.folder} holds no CSV or Parquet file. Unzip the data into it, "
            "or try `primetime simulate` on a new folder."
        )
    names = [path.relative_to(files.folder) for path in paths]
    for name in names:
        table = peek(files.folder / name, wanted)
        for column in wanted:
            table.require(
                column,
                f"Describe the data in {files.folder / SPEC_FILE}, like this:\n\n"
                f"{tomli_w.dumps({'events': name.as_posix()})}"
                'timezone = "UTC"\n\n[columns]\n'
                'user = "its column of users"\ntime = "its column of times"',
            )
    if len(names) > 1:  # Shards, of which more may come.
        names = sorted({name.with_name("*" + "".join(name.suffixes[-1:])) for name in names})
    return "a log without labels", {"events": [name.as_posix() for name in names]}
