"""Side tables: one row a user or a title, matched to the log by id."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from primetime.competition.reading import cells, frames
from primetime.competition.reading.finding import find_files
from primetime.competition.spec import SPEC_FILE, Spec
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.progress import count


@dataclass(frozen=True)
class SideTable:
    """One of the files under [tables]. `thing` is what a row describes: "user" or "title"."""

    thing: str
    path: Path
    spec: Spec
    cache: Cache

    @cached_property
    def frame(self) -> pl.DataFrame:
        """Return the table, with its ids first and as text."""
        id_column = self.spec.columns.user if self.thing == "user" else self.spec.columns.item

        def read(out: Path) -> None:
            frames.read_frame(self.path, self.spec, id_column).write_parquet(out / "table.parquet")

        inputs = {
            "the file": self.cache.digest_file(self.path),
            SPEC_FILE: self.spec.model_dump(mode="json", exclude={"seed", "folds"}),
            "the code": self.cache.digest_code(__file__),
        }
        folder = self.cache.entry(f"tables/{self.thing}", inputs, read, explain=False)
        return pl.read_parquet(folder / "table.parquet", glob=False)

    def rows_of(self, ids: pl.Series) -> pl.Series:
        """Return each id's row in the table, or null if it has none."""
        wanted, held = cells.id_keys([ids.cast(pl.String), self.frame.to_series()])
        return wanted.replace_strict(held, pl.int_range(len(held), eager=True), default=None)

    def aligned(self, ids: pl.Series) -> pl.DataFrame:
        """Return the columns for these ids, in their order. An id without a row gets nulls."""
        return self.frame.select(pl.exclude(self.frame.columns[0]).gather(self.rows_of(ids)))

    def describe(self, ids: pl.Series) -> str:
        """Return a line on how well the table matches the log's ids. Stop if none matches."""
        if self.frame.width < 2:
            raise PrimetimeError(
                f"{self.path.name} has only ids. Expected columns about each {self.thing} beside "
                f"them. Add some, or remove it from [tables] in {SPEC_FILE}."
            )
        matched = self.rows_of(ids := ids.drop_nulls()).count()
        if not matched:
            raise PrimetimeError(
                f'{self.path.name}: none of its ids, such as "{self.frame[0, 0]}", is a '
                f'{self.thing} of the log, such as "{ids[0]}". Check [tables] in {SPEC_FILE}.'
            )
        return (
            f"{self.path.name}: {count(self.frame.width - 1, 'column')} for {matched:,} of "
            f"{count(len(ids), self.thing)}; {count(len(self.frame) - matched, 'id')} in it "
            f"matched no {self.thing}."
        )


def side_tables(folder: Path, spec: Spec, cache: Cache) -> dict[str, SideTable]:
    """Return the spec's side tables, by the name of the feature set that each one feeds."""
    tables = {}
    for thing, name in (("user", spec.tables.users), ("title", spec.tables.titles)):
        if name and (folder / name).is_dir():
            tables[f"{thing}_table"] = SideTable(thing, folder / name, spec, cache)
        elif name:
            first, *others = find_files(folder, [name], f"{thing}s under [tables]")
            if others:
                raise PrimetimeError(f'{SPEC_FILE}: "{name}" fits several files. Name one.')
            tables[f"{thing}_table"] = SideTable(thing, first, spec, cache)
    return tables
