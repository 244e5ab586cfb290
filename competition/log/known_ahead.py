"""What of a side table was known at a cutoff, and the key `known_ahead`, which says so."""

import polars as pl

from primetime.competition.calendar import Calendar
from primetime.competition.clocks import to_clocks
from primetime.competition.column_names import column_key
from primetime.competition.spec import Spec


def is_known_ahead(spec: Spec, *names: str) -> bool:
    """Return whether `known_ahead` has any of these names: a column's, or its table's."""
    return not {*map(column_key, names)}.isdisjoint(map(column_key, spec.known_ahead))


def snapshot_columns(name: str, columns: list[str], spec: Spec) -> list[str]:
    """Return the columns of the table "users" or "titles" that only show the day of its export."""
    return [column for column in columns if not is_known_ahead(spec, column, name)]


def table_at(
    name: str, table: pl.DataFrame, spec: Spec, calendar: Calendar, week: int
) -> pl.DataFrame:
    """Return a side table as a row may see it whose cutoff is the start of `week`.

    The table serves the rows of a labels file as it is, but for dates from the cutoff on. At an
    earlier cutoff its values may already reflect the answer, so all but those known ahead are
    empty.
    """
    times, days, cutoff = pl.selectors.datetime(), pl.selectors.date(), calendar.week_start(week)
    zone = calendar.timezone
    table = table.with_columns(to_clocks(c.dt.epoch("us"), zone) for c in table.select(times))
    snapshot = pl.selectors.by_name(snapshot_columns(name, table.columns, spec))
    if week < 0 or not spec.labels:
        return table.with_columns(c.clear(len(table)) for c in table.select(snapshot))
    times, days = times & snapshot, days & snapshot
    return table.with_columns(
        pl.when(times < cutoff).then(times), pl.when(days < cutoff.date()).then(days)
    )
