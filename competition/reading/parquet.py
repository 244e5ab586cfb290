"""Read Parquet files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from primetime.competition.reading.tables import CUT_OFF, POLARS_ERRORS, Kinds, Table
from primetime.runtime.errors import PrimetimeError


@dataclass(frozen=True)
class ParquetTable(Table):
    """A Parquet file. Its numbers and times keep their types."""

    frame: pl.LazyFrame

    def scan(self, columns: Mapping[str, int], kinds: Kinds) -> pl.LazyFrame:
        coded = pl.selectors.categorical() | pl.selectors.enum()
        return self.frame.select(
            pl.nth(at).alias(name) for name, at in columns.items()
        ).with_columns(
            coded.cast(pl.String), pl.selectors.list().cast(pl.List(pl.String)).list.join("|")
        )


def open_parquet(name: str, path: Path) -> Table:
    try:
        frame = pl.scan_parquet(path, glob=False)
        return ParquetTable(name, tuple(frame.collect_schema()), frame)
    except POLARS_ERRORS:
        raise PrimetimeError(f"{name} is not a whole Parquet file. {CUT_OFF}") from None
