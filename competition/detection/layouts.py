"""A folder's files, for the kinds to recognise as theirs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from primetime.competition.detection.guessing import Proposal, Survey, column_places
from primetime.competition.detection.profiles import profiles
from primetime.competition.reading.finding import TABLE, is_hidden, without_unpacked_archives
from primetime.competition.reading.formats.unpacking import first_bytes, is_packed
from primetime.competition.reading.opening import open_table
from primetime.competition.reading.tables import ROW, EmptyError, Table
from primetime.competition.spec import Columns, Common, VideoColumns
from primetime.competition.videos import headers
from primetime.runtime.errors import PrimetimeError

# Primetime's own files, documents and programs.
_NO_DATA = re.compile(
    r"submission|readme|licen[cs]e|simulation\.json|.*category_id\.json|"
    r".*\.(toml|ya?ml|py|ipynb|r|sh|pl|sql|md|html?|svg|pdf|docx|pptx|npz)$",
    re.IGNORECASE,
)
# What a folder was taken for, in words, and the keys of its competition.toml.
Layout = tuple[str, dict[str, Any]]


def check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise PrimetimeError(f"{folder} is not a folder. Name the folder that holds the data.")


@dataclass(frozen=True)
class Seen:
    """What a table's first rows show. Its columns are numbered if it has no header."""

    columns: tuple[str, ...]
    is_delimited: bool
    survey: Survey
    videos: tuple[set[str], Proposal] | None


class Files:
    """A folder's files, down to the depth at which unzipping leaves them."""

    def __init__(self, folder: Path, spec: Common) -> None:
        self.folder, self.spec = folder, spec
        # What was guessed about each table that has no known header.
        self.proposals: dict[str, Proposal] = {}
        # Why each file that is not among those `seen` cannot be read.
        self.errors: dict[str, PrimetimeError] = {}
        self.expected = [*headers.expected(VideoColumns()), *spec.header]
        self.expected += [Columns().user, Columns().time]
        found = (
            file
            for depth in ("*", "*/*", "*/*/*", "*/*=*/*=*/**/*")
            for file in folder.glob(depth)
            if file.is_file()
        )
        names = (file.relative_to(folder) for file in found)
        visible = (name for name in names if not any(map(is_hidden, name.parts)))
        # The nearest file comes first, and a plain one before its archive.
        self.names = sorted(set(visible), key=lambda name: (len(name.parts), len(name.name), name))

    def one(self, stem: str, ending: str = TABLE) -> str | None:
        fits = (n for n in self.names if re.fullmatch(stem + ending, n.name, re.IGNORECASE))
        return next((name.as_posix() for name in fits), None)

    def all_of(self, *stems: str) -> list[str]:
        found = [name for stem in stems if (name := self.one(stem))]
        return found if len(found) == len(stems) else []

    def shards(self, stem: str) -> list[str]:
        """Return globs for the numbered files, in the nearest folder that has any."""
        found = [
            n for n in self.names if re.fullmatch(rf"{stem}-\d+{TABLE}", n.name, re.IGNORECASE)
        ]
        beside = (name for name in found if name.parent == found[0].parent)
        return sorted(
            {name.with_name(re.sub(r"-\d+", "-*", name.name)).as_posix() for name in beside}
        )

    def sample(self) -> str | None:
        return self.one("sample(?:_?submission)?")

    @cached_property
    def seen(self) -> dict[str, Seen]:
        """Return what each table looks like. Tables with one header are only looked into once."""
        seen, alike = {}, dict[tuple[str, ...], Seen]()
        for path in self.tables():
            name = path.relative_to(self.folder).as_posix()
            try:
                with open_table(path, self.expected, spec=self.spec, head=True) as table:
                    look = alike.get(table.header) or self._first_look(table)
                if look.survey.rows:
                    seen[name] = alike[table.header] = look
            except EmptyError:
                continue
            except PrimetimeError as error:
                self.errors[name] = error
        return seen

    def _first_look(self, table: Table) -> Seen:
        places, header = column_places(table, self.spec)
        batches = (batch.head(3000) for batch in islice(named_batches(table, places), 1))
        survey = Survey(profiles(batches), header, self.spec)
        return Seen(tuple(places), bool(table.separator), survey, survey.as_videos(table))

    @cached_property
    def video_roles(self) -> dict[str, set[str]]:
        """Return each table of videos, with the roles of its columns."""
        # Beside a log, a table that only seems to be of videos describes the log's titles.
        has_log = any(
            not s.videos and s.survey.users and s.survey.times for s in self.seen.values()
        )
        videos = {
            name: seen.videos
            for name, seen in self.seen.items()
            if seen.videos and not (has_log and seen.videos[1].columns)
        }
        self.proposals |= {name: proposal for name, (_, proposal) in videos.items()}
        return {name: roles for name, (roles, _) in videos.items()}

    def tables(self) -> list[Path]:
        """Return the files that may hold data, but no archive beside its unpacked copy."""
        paths = (self.folder / name for name in self.names if not _NO_DATA.match(name.name))
        return without_unpacked_archives(list(filter(self._may_be_a_table, paths)))

    def _may_be_a_table(self, path: Path) -> bool:
        """Return whether a file has a table's ending, or else begins as one could."""
        if re.search(f"(?i){TABLE}$", path.name):
            return True
        start = first_bytes(path)
        is_text = b"\0" not in start or self.spec.encoding.startswith(("utf-16", "utf-32"))
        return is_text or is_packed(start) or start.startswith(b"PAR1")


def named_batches(table: Table, places: dict[str, int]) -> Iterator[pl.DataFrame]:
    """Yield the columns at these places under these names, without the rows that are too long."""
    # A column may have any name, also one that the reader uses itself.
    names = {str(at): name for name, at in places.items()}
    for batch in table.batches({at: int(at) for at in names}, lambda rows: None) if names else ():
        yield batch.drop(ROW).rename(names)
