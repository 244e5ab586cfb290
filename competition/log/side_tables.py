"""Side tables: one row a user or a title, matched to the log by id."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from primetime.competition.column_names import column_key
from primetime.competition.reading import cells, frames
from primetime.competition.reading.finding import find_files
from primetime.competition.reading.opening import open_table, table_name
from primetime.competition.spec import SPEC_FILE, Spec, TableSpec
from primetime.runtime.cache import Cache
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.progress import count

TITLE_TABLE, AVAILABLE = "title_table", "available"


@dataclass(frozen=True)
class SideTable:
    """A table under [tables]. `thing` is what a row describes: "user" or "title"."""

    thing: str
    paths: tuple[Path, ...]
    keys: TableSpec
    spec: Spec
    cache: Cache

    @property
    def name(self) -> str:
        return table_name(self.paths)

    @property
    def fingerprint(self) -> str:
        """Return what changes with the table's files, and with its own keys."""
        files = [self.cache.digest_file(path) for path in self.paths]
        own = self.keys.own_reading | self._roles
        return digest([sorted(files), own]) if own or files[1:] else files[0]

    @cached_property
    def frame(self) -> pl.DataFrame:
        """Return the table, with its ids first and as text."""
        return self._read(as_text=False)

    @cached_property
    def texts(self) -> pl.DataFrame:
        """Return the table with every cell as the files spell it."""
        return self._read(as_text=True)

    @property
    def _roles(self) -> dict[str, str]:
        return self.keys.model_dump(include={"name", "released"}, exclude_none=True)

    def column(self, role: str) -> str | None:
        """Return the column that the key `name` or `released` stands for, if that key is set."""
        if role not in self._roles:
            return None
        columns = {column_key(name): name for name in self.frame.columns}
        if (found := columns.get(column_key(self._roles[role]))) is None:
            problem = unknown(f"column of {self.name}", self._roles[role], self.frame.columns)
            raise PrimetimeError(f"{SPEC_FILE}, {role} under [tables.titles]: {problem}")
        return found

    def names(self, ids: pl.Series) -> pl.Series:
        """Return each id's cell of the column `name`, or null if it has none."""
        if not (name := self.column("name")):
            return pl.Series("name", dtype=pl.String).extend_constant(None, len(ids))
        return self.texts[name].gather(self.rows_of(ids)).alias("name")

    def _read(self, as_text: bool) -> pl.DataFrame:
        spec = self.spec.model_copy(update=self.keys.own_reading)
        id_column = spec.columns.user if self.thing == "user" else spec.columns.item

        def read(out: Path) -> None:
            self._parsed(spec, id_column, as_text).write_parquet(out / "table.parquet")

        inputs = {
            "the file": [self.cache.digest_file(path) for path in self.paths],
            SPEC_FILE: spec.model_dump(mode="json", exclude={"seed", "folds"}),
            "the code": self.cache.digest_code(__file__),
        }
        entry = f"tables/{type(self).__name__} of {self.thing}s{' as text' if as_text else ''}"
        folder = self.cache.entry(entry, inputs, read, explain=False)
        return pl.read_parquet(folder / "table.parquet", glob=False)

    def _parsed(self, spec: Spec, id_column: str, as_text: bool) -> pl.DataFrame:
        return frames.read_frame(self.paths, spec, id_column, as_text)

    def rows_of(self, ids: pl.Series) -> pl.Series:
        """Return each id's row in the table, or null if it has none."""
        wanted, held = cells.id_keys([ids.cast(pl.String), self.frame.to_series()])
        return wanted.replace_strict(held, pl.int_range(len(held), eager=True), default=None)

    def aligned(self, ids: pl.Series) -> pl.DataFrame:
        """Return the columns for these ids, in their order. An id without a row gets nulls.

        The column of names is left out, since it is only for people to read.
        """
        columns = [name for name in self.frame.columns[1:] if name != self.column("name")]
        return (
            self.frame.select(pl.col(columns).gather(self.rows_of(ids)))
            if columns
            else pl.DataFrame()
        )

    def describe(self, ids: pl.Series) -> str:
        """Return a line on how well the table matches the log's ids. Stop if none matches."""
        if self.frame.width < 2:
            raise PrimetimeError(
                f"{self.name} has only ids. Expected columns about each {self.thing} beside "
                f"them. Add some, or remove it from [tables] in {SPEC_FILE}."
            )
        self._check_roles()
        matched = self._matched(ids := ids.drop_nulls(), "[tables]")
        return (
            f"{self.name}: {count(self.frame.width - 1, 'column')} for {matched:,} of "
            f"{count(len(ids), self.thing)}; {count(len(self.frame) - matched, 'id')} in it "
            f"matched no {self.thing}."
        )

    def _matched(self, ids: pl.Series, key: str) -> int:
        if not (matched := self.rows_of(ids).count()):
            raise PrimetimeError(
                f'{self.name}: none of its ids, such as "{self.frame[0, 0]}", is a '
                f'{self.thing} of the log, such as "{ids[0]}". Check {key} in {SPEC_FILE}.'
            )
        return matched

    def _check_roles(self) -> None:
        _, released = self.column("name"), self.column("released")
        if released and not self.frame[released].dtype.is_temporal():
            texts = self.texts[released].drop_nulls()
            odd = texts.filter(texts.str.count_matches(r"\d+") < 3).append(texts).head(1)
            raise PrimetimeError(
                f'{self.name}: {released} holds "{"".join(odd)}". For released under '
                "[tables.titles], expected dates such as 2024-03-25, or empty cells."
            )


class Available(SideTable):
    """The file of the titles that may be recommended. Only its ids count, and they may repeat."""

    def _parsed(self, spec: Spec, id_column: str, as_text: bool) -> pl.DataFrame:
        with open_table(self.paths, [id_column], spec=spec) as table:
            at = table.require(id_column, "Expected the available titles' ids under that name.")
            table.check_ending()
            parts = [cells.as_text(batch["id"]).drop_nulls() for batch in table.batches({"id": at})]
        if not sum(map(len, parts)):
            raise PrimetimeError(f"{self.name} lists no title. Fill it, or remove available.")
        return pl.concat(parts).unique().sort().to_frame(id_column)

    def describe(self, ids: pl.Series) -> str:
        matched = self._matched(ids := ids.drop_nulls(), AVAILABLE)
        return (
            f"{self.name}: {count(len(self.frame), 'title')} may be recommended, among them "
            f"{matched:,} of the log's {len(ids):,}. That is today's offer, so earlier cutoffs and "
            "the backtest go without it."
        )


def title_names(tables: Mapping[str, SideTable], titles: pl.Series) -> pl.Series:
    """Return the name to show for each title: that in the table of titles, or else its id."""
    ids = titles.cast(pl.String).alias("name")
    return tables[TITLE_TABLE].names(ids).fill_null(ids) if TITLE_TABLE in tables else ids


def side_tables(folder: Path, spec: Spec, cache: Cache) -> dict[str, SideTable]:
    """Return the spec's side tables, by the name of the feature set or the key that each is for."""
    tables: dict[str, SideTable] = {}
    for thing, keys in (("user", spec.tables.users), ("title", spec.tables.titles)):
        if keys:
            folders = [folder / name for name in keys.files if (folder / name).is_dir()]
            names = [name for name in keys.files if folder / name not in folders]
            paths = (*folders, *find_files(folder, names, f"{thing}s under [tables]"))
            tables[f"{thing}_table"] = SideTable(thing, paths, keys, spec, cache)
    if files := getattr(spec, AVAILABLE, ()):
        paths = tuple(find_files(folder, files, AVAILABLE))
        tables[AVAILABLE] = Available("title", paths, TableSpec(files=files), spec, cache)
    return tables
