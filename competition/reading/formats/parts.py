"""Read a folder of parts as one table, with the columns that its subfolders' names hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from primetime.competition.reading.tables import OVERFLOW, Kinds, Table
from primetime.runtime.errors import PrimetimeError

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def partitions(path: Path) -> dict[str, str | None]:
    """Return the columns in a path such as day=2024-03-25/part-0.parquet."""
    pairs = (folder.partition("=") for folder in _partition_folders(path))
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, _, value in pairs}


def part_name(path: Path) -> str:
    """Return a file's name for messages, with the folders that tell it from other parts."""
    return "/".join([*_partition_folders(path), path.name])


def _partition_folders(path: Path) -> list[str]:
    return list(takewhile(lambda name: "=" in name[1:], reversed(path.parent.parts)))[::-1]


@dataclass(frozen=True)
class _Partition(Table):
    """A file's own columns, followed by those that are the same in all its rows."""

    file: Table
    values: tuple[str | None, ...]

    def scan(self, columns: Mapping[str, int], kinds: Kinds) -> pl.LazyFrame:
        width = len(self.file.header)
        own = {name: at for name, at in columns.items() if at < width}
        constants = (
            pl.lit(self.values[at - width], pl.String).alias(name)
            for name, at in columns.items()
            if at >= width
        )
        # Without a column of its own, a scan would have no rows.
        scan = self.file.scan(own or {"any": 0}, {n: kinds[n] for n in own if n in kinds})
        return scan.with_columns(constants).select(
            *columns, pl.selectors.by_name(OVERFLOW, require_all=False)
        )

    def where(self, row: int) -> str:
        return self.file.where(row)

    def malformed(self, cause: str) -> PrimetimeError:
        return self.file.malformed(cause)

    def check_ending(self, whole: Mapping[int, str] | None = None) -> None:
        self.file.check_ending(whole)


@dataclass(frozen=True)
class _Parts(Table):
    """Files with the same columns, end to end."""

    files: tuple[Table, ...]

    @property
    def may_group_with_points(self) -> bool:
        return all(file.may_group_with_points for file in self.files)

    def scan(self, columns: Mapping[str, int], kinds: Kinds) -> pl.LazyFrame:
        scans = (
            file.scan(
                {name: file.header.index(self.header[at]) for name, at in columns.items()}, {}
            )
            for file in self.files
        )
        return pl.concat(scans, how="diagonal_relaxed")

    def where(self, row: int) -> str:
        for file in self.files:
            if row < (rows := file.scan({"any": 0}, {}).select(pl.len()).collect().item()):
                break
            row -= rows
        return file.where(row)

    def check_ending(self, whole: Mapping[int, str] | None = None) -> None:
        for file in self.files:
            file.check_ending(whole if file.header == self.header else None)


def with_partitions(table: Table, path: Path) -> Table:
    more = {key: value for key, value in partitions(path).items() if key not in table.header}
    if not more:
        return table
    return _Partition(
        table.name,
        (*table.header, *more),
        table,
        tuple(more.values()),
        separator=table.separator,
        cut=table.cut,
        lists=table.lists,
    )


def joined(name: str, files: list[Table]) -> Table:
    first, *others = files
    for file in others:
        if odd := sorted(set(file.header) ^ set(first.header)):
            raise PrimetimeError(
                f"{name}: {file.name} and {first.name} have different columns. Only one has "
                f'"{odd[0]}". Give them the same columns, or name one table.'
            )
    if not others:
        return first
    return _Parts(name, first.header, tuple(files), separator=first.separator, lists=first.lists)
