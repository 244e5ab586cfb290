"""Convert whole columns between UTC and a time zone's clock, both in microseconds since 1970.

Polars' own conversions are not used: its table of zones is built in, and misses recent changes.
"""

from bisect import bisect_left
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import DAY, SECOND, clock, zone

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_YEAR = 365 * DAY
# Python's dates end near these years, counted from 1970.
_FIRST_YEAR, _LAST_YEAR = -1968, 8030


def to_clocks(moments: pl.Series, timezone: str) -> pl.Series:
    """Return the date and time that the zone's clock shows at each moment, as `clock` does."""
    ahead = offsets(moments.fill_null(0).to_numpy(), timezone)
    return (moments + pl.Series(ahead)).cast(pl.Datetime("us"))


def to_moments(clocks: pl.Series, timezone: str) -> pl.Series:
    """Return the moment at which the zone's clock shows each date and time, as `instant` does."""
    shown = clocks.dt.epoch("us")
    return shown - pl.Series(offsets(shown.fill_null(0).to_numpy(), timezone, local=True))


def to_iso(moments: pl.Series, timezone: str) -> pl.Series:
    """Return each moment as text with the zone's offset, such as 2026-12-15T05:00:00-07:00."""
    minutes = pl.Series(offsets(moments.to_numpy(), timezone) // (60 * SECOND))
    endings = {
        east: f"{'-' if east < 0 else '+'}{abs(east) // 60:02}:{abs(east) % 60:02}"
        for east in minutes.unique()
    }
    shown = to_clocks(moments, timezone).dt.to_string("%Y-%m-%dT%H:%M:%S")
    return shown + minutes.replace_strict(endings, default="", return_dtype=pl.String)


def offsets(times: NDArray[np.int64], timezone: str, local: bool = False) -> NDArray[np.int64]:
    """Return how far the clock is ahead of UTC at each time. `local` times are on that clock."""
    if timezone == "UTC" or not len(times):
        return np.zeros(len(times), np.int64)
    times = times.clip(_FIRST_YEAR * _YEAR, _LAST_YEAR * _YEAR)
    # Only the years that occur, since a stray date can lie thousands of years away.
    years = np.flatnonzero(np.bincount(times // _YEAR - _FIRST_YEAR)) + _FIRST_YEAR
    steps = [step for year in years.tolist() for step in _steps(timezone, year, local)]
    starts, ahead = np.array(steps, np.int64).T
    found: NDArray[np.int64] = ahead[np.searchsorted(starts, times, side="right") - 1]
    return found


@lru_cache(maxsize=4096)
def _steps(timezone: str, year: int, local: bool) -> list[tuple[int, int]]:
    """Return the year's start and each change of the clock in it, with the offset from then on."""

    def offset(time: int) -> int:
        shown = _EPOCH + time * _MICROSECOND
        ahead = zone(timezone).utcoffset(shown) if local else clock(time, timezone) - shown
        return (ahead or timedelta()) // _MICROSECOND

    steps = [(year * _YEAR, offset(year * _YEAR))]
    # zoneinfo does not list a zone's changes, so each is searched for within its day.
    for day in range(year * _YEAR, (year + 1) * _YEAR, DAY):
        if (after := offset(day + DAY)) != steps[-1][1]:
            seconds = range(day, day + DAY, SECOND)
            first = bisect_left(seconds, True, key=lambda time: offset(time) != steps[-1][1])
            steps.append((day + first * SECOND, after))
    return steps
