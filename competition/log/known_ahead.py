"""What of a side table was known at a cutoff, and the key `known_ahead`, which says so."""

from datetime import datetime

import polars as pl

from primetime.competition.clocks import to_clocks
from primetime.competition.column_names import column_key
from primetime.competition.spec import Spec


def is_known_ahead(spec: Spec, *names: str) -> bool:
    """Return whether `known_ahead` has any of these names: a column's, or its table's."""
    return not {*map(column_key, names)}.isdisjoint(map(column_key, spec.known_ahead))


def snapshot_columns(name: str, columns: list[str], spec: Spec) -> list[str]:
    """Return the columns of the table "users" or "titles" that only show the day of its export."""
    titles = spec.tables.titles if name == "titles" else None
    settled = {column_key(key) for key in (titles.name, titles.released) if key} if titles else ()
    return [
        column
        for column in columns
        if column_key(column) not in settled and not is_known_ahead(spec, column, name)
    ]


def table_at(
    name: str, table: pl.DataFrame, spec: Spec, week: int, cutoff: datetime | pl.Series
) -> pl.DataFrame:
    """Return a table as rows of this week may see it, at one cutoff or at one for each of its rows.

    The table serves the rows of a labels file as it is, but for dates from the cutoff on. At an
    earlier cutoff its values may already reflect the answer, so all but those known ahead are
    empty.
    """
    times, days = pl.selectors.datetime(), pl.selectors.date()
    table = table.with_columns(
        to_clocks(c.dt.epoch("us"), spec.timezone) for c in table.select(times)
    )
    snapshot = pl.selectors.by_name(snapshot_columns(name, table.columns, spec))
    if week < 0 or not spec.labels:
        return table.with_columns(c.clear(len(table)) for c in table.select(snapshot))
    times, days, end = times & snapshot, days & snapshot, pl.lit(cutoff)
    return table.with_columns(
        pl.when(times < end).then(times), pl.when(days < end.dt.date()).then(days)
    )
