"""Read durations and lengths in any usual spelling, as seconds."""

import polars as pl

from primetime.competition.reading.cells import numbers

_CLOCK = r"^(?:(?<h>\d+):)??(?<m>\d+):(?<s>\d\d(?:\.\d+)?)$"
_ISO = r"^P(?:(?<w>\d+)W)?(?:(?<d>\d+)D)?T?(?:(?<h>\d+)H)?(?:(?<m>\d+)M)?(?:(?<s>\d+)S)?$"
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


def seconds(cells: pl.Series, separator: str | None = ",") -> pl.Series:
    """Return the seconds in 3978, 66:18, 1:06:18 or PT1H6M18S, and null for anything else."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    found = numbers(cells, separator)
    for pattern in (_CLOCK, _ISO) if found.null_count() > cells.null_count() else ():
        parts = cells.cast(pl.String).str.extract_groups(pattern).struct.unnest().cast(pl.Float64)
        total = pl.sum_horizontal(pl.col(unit) * _SECONDS[unit] for unit in parts.columns)
        matched = pl.any_horizontal(pl.all().is_not_null())
        found = found.fill_null(parts.select(pl.when(matched).then(total)).to_series())
    return found
