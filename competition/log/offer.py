"""Which titles are on offer: those that are released by a time, and those that are `available`."""

from collections.abc import Mapping
from datetime import datetime

import polars as pl

from primetime.competition.log.known_ahead import table_at
from primetime.competition.log.side_tables import AVAILABLE, TITLE_TABLE, SideTable


def all_titles(tables: Mapping[str, SideTable], logged: pl.Series) -> pl.Series:
    """Return the title of each code: the log's, and then the others that have a release date."""
    if not (table := tables.get(TITLE_TABLE)) or not (released := table.column("released")):
        return logged
    is_logged = pl.int_range(pl.len()).is_in(table.rows_of(logged).drop_nulls().implode())
    others = table.frame.filter(~is_logged, table.frame[released].is_not_null())
    return pl.concat([logged, others.to_series().sort()])


def releases(tables: Mapping[str, SideTable], titles: pl.Series) -> pl.Series:
    """Return when each title is released, on the competition's clock, or null if nothing says."""
    if not (table := tables.get(TITLE_TABLE)) or not (released := table.column("released")):
        return pl.repeat(None, len(titles), dtype=pl.Datetime("us"), eager=True)
    dates = table.frame.select(table.frame[released].gather(table.rows_of(titles)))
    return (
        table_at("titles", dates, table.spec, -1, datetime.min).to_series().cast(pl.Datetime("us"))
    )


def is_available(tables: Mapping[str, SideTable], titles: pl.Series) -> pl.Series:
    """Return whether `available` lists each title. Without that key, all are available."""
    if AVAILABLE not in tables:
        return pl.repeat(True, len(titles), eager=True)
    return tables[AVAILABLE].rows_of(titles).is_not_null()
