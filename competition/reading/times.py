"""Times in any usual spelling, as microseconds since 1970 in UTC."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from primetime.competition.calendar import DAY, SECOND
from primetime.competition.clocks import to_moments
from primetime.competition.reading.cells import numbers
from primetime.competition.reading.tables import Table
from primetime.competition.spec import SPEC_FILE

EXPECTED = "Expected epoch seconds or a date and time."
# A time that has its minutes, or all the digits of an epoch.
WHOLE = r"\d:\d\d|^\s*\d{10}(\d{3})*([.,]|\s*$)"
# 3/4/2022 and 3.4.22, whose first two numbers could each be the day.
DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.](?:\d{4}|\d{2})(?:\D|$)"

_CLOCK = (
    r"(?:(?:[t_]|,? *(?:at )?)(?<hour>\d{1,2})[:.](?<minute>\d\d)"
    r"(?:[:.](?<second>\d\d)(?:[.,](?<fraction>\d+))?)? *(?<half>[ap])?\.?m?\.?)?"
    r" *(?<utc>z|utc|gmt)? *(?:(?<sign>[-+])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?$"
)
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?<year>\d{4}|\d{2})"
_YEAR_FIRST = r"^(?<year>\d{4})[-/.年](?<month>\d{1,2})[-/.月](?<day>\d{1,2})日?"
_DAY_FIRST = r"^(?<day>\d{1,2})[-/.](?<month>\d{1,2})[-/.]" + _YEAR
_MONTH_FIRST = r"^(?<month>\d{1,2})[-/.](?<day>\d{1,2})[-/.]" + _YEAR
_NAMED = (
    _WEEKDAY + r"(?<day>\d{1,2})\.?[- ](?<month>[a-z]{3})[a-z]*\.?,?[- ]" + _YEAR,
    _WEEKDAY + r"(?<month>[a-z]{3})[a-z]*\.? (?<day>\d{1,2}),? " + _YEAR,
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)(z|[-+]\d{4})?$"
# A spreadsheet counts days from 1899-12-30: these are 1970 and 2100.
_SERIAL_1970, _SERIAL_2100 = 25569, 73051
_YEAR_9000 = 221_845_392_000 * SECOND


@dataclass
class TimeReader:
    """Reads one column, batch by batch. A cell that is no time becomes null.

    `day_first` is asked only if a date such as 3/4/2022 turns up.
    """

    timezone: str
    separator: str | None
    day_first: Callable[[], bool]
    saw_local: bool = False

    def __call__(self, cells: pl.Series) -> pl.Series:
        if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
            return cells.dt.epoch("us")
        if cells.dtype in (pl.Datetime, pl.Date):
            return self._from_clock(cells.cast(pl.Datetime("us")))
        if cells.dtype.is_numeric():
            return self._from_numbers(cells.cast(pl.Float64))
        cells = cells.cast(pl.String)
        moments = self._epoch(cells)
        # The common spellings are cheap, and each later reader sees only what is left.
        for read in (self._iso, self._spelled, self._grouped_epoch):
            if moments.null_count() == cells.null_count():
                break
            left = (moments.is_null() & cells.is_not_null()).arg_true()
            if len(left) == len(cells):
                moments = read(cells)
            elif len(left):
                moments = moments.scatter(left, read(cells.gather(left)))
        return moments

    def _epoch(self, cells: pl.Series) -> pl.Series:
        return self._from_numbers(self._precise(cells, cells.cast(pl.Float64, strict=False)))

    def _grouped_epoch(self, cells: pl.Series) -> pl.Series:
        return self._from_numbers(self._precise(cells, numbers(cells, self.separator)))

    @staticmethod
    def _precise(cells: pl.Series, values: pl.Series) -> pl.Series:
        """A spreadsheet's 1.66338E+09 has lost the time of day, so it is no time."""
        hundreds = values.to_numpy() / 100
        suspects = pl.Series(np.flatnonzero(hundreds == np.floor(hundreds)))
        rounded = cells.gather(suspects).str.contains(r"^\d[.,]?\d{0,6}E\+")
        return values.scatter(suspects.filter(rounded), None) if rounded.any() else values

    def _from_numbers(self, values: pl.Series) -> pl.Series:
        plain = values.to_numpy()
        if len(plain) and plain.min() > _SERIAL_2100 and plain.max() < 1e11:
            return pl.Series(np.rint(plain * 1e6).astype(np.int64))
        values = numbers(values, None)
        moments = self._from_epoch(values)
        if len(compact := values.is_between(1.97e13, 2.1e13).arg_true()):
            spelled = values.gather(compact).cast(pl.Int64).cast(pl.String)
            moments = moments.scatter(compact, self._spelled(spelled))
        # A rare number of this size is a stray epoch second, on the first day of 1970.
        if (
            len(days := values.is_between(_SERIAL_1970, _SERIAL_2100).arg_true())
            > values.count() / 20
        ):
            millis = ((values.gather(days) - _SERIAL_1970) * (DAY / 1000)).round().cast(pl.Int64)
            moments = moments.scatter(
                days, self._from_clock((millis * 1000).cast(pl.Datetime("us")))
            )
        return moments

    @staticmethod
    def _from_epoch(values: pl.Series) -> pl.Series:
        value = pl.first()
        scale = (
            pl.when(value.abs() < 1e11)
            .then(1e6)
            .when(value.abs() < 1e14)
            .then(1e3)
            .when(value.abs() < 1e17)
            .then(1.0)
            .otherwise(1e-3)
        )
        micros = (value * scale).round().cast(pl.Int64, strict=False)
        in_range = pl.when(micros.is_between(-_YEAR_9000 // 4, _YEAR_9000)).then(micros)
        return values.to_frame().select(in_range).to_series()

    def _iso(self, cells: pl.Series) -> pl.Series:
        middle = "T" if "T" in str(cells.first()) else " "
        form = f"%Y-%m-%d{middle}%H:%M:%S%.f"
        clocks = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        # %Y would also read the day of 17-09-22 as a year.
        return self._from_clock(clocks.set((clocks.dt.year() < 1000).fill_null(False), None))

    def _spelled(self, cells: pl.Series) -> pl.Series:
        cells = cells.str.to_lowercase().str.replace_all(r"\s+", " ")
        cells = cells.str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}${7}")
        dates = [_YEAR_FIRST, *_NAMED]
        if cells.str.contains(DAY_AND_MONTH).any():
            dates.append(_DAY_FIRST if self.day_first() else _MONTH_FIRST)
        moments = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
        for date in dates:
            if len(found := cells.str.contains(date + _CLOCK).fill_null(False).arg_true()):
                parts = cells.gather(found).str.extract_groups(date + _CLOCK).struct.unnest()
                moments = moments.scatter(found, self._from_parts(parts))
        return moments

    def _from_parts(self, parts: pl.DataFrame) -> pl.Series:
        def number(name: str) -> pl.Expr:
            return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

        year, hour, half = number("year"), number("hour"), pl.col("half")
        day = pl.format(
            "{}-{}-{}",
            pl.when(year >= 100).then(year).otherwise((year + 30) % 100 + 1970),
            pl.col("month").replace(_MONTHS, [str(month) for month in range(1, 13)]),
            "day",
        ).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
        hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
        seconds = hour * 3600 + number("minute") * 60 + number("second")
        fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
        valid = (number("minute") < 60) & (number("second") <= 60) & (seconds <= 86400)
        east = (number("zone_hour") * 3600 + number("zone_minute") * 60) * SECOND
        zoned = pl.col("utc").is_not_null() | pl.col("sign").is_not_null()
        shown = pl.when(valid).then(day.dt.epoch("us") + seconds * SECOND + fraction)
        read = parts.select(
            local=pl.when(~zoned).then(shown).cast(pl.Datetime("us")),
            zoned=pl.when(zoned).then(
                shown + pl.when(pl.col("sign") == "-").then(east).otherwise(-east)
            ),
        )
        return read["zoned"].fill_null(self._from_clock(read["local"]))

    def _from_clock(self, clocks: pl.Series) -> pl.Series:
        """Follows `calendar.instant` where the clock changes."""
        self.saw_local |= clocks.null_count() < len(clocks)
        if self.timezone == "UTC":
            return clocks.dt.epoch("us")
        return to_moments(clocks, self.timezone)


def settled_order(table: Table, at: int, batches: Iterable[tuple[pl.Series, pl.Series]]) -> bool:
    """Whether the day comes first in a column, given as rows and cells, if its dates show it."""
    orders, example = set(), None
    for rows, cells in batches:
        fits = cells.str.contains(DAY_AND_MONTH).fill_null(False)
        groups = cells.filter(fits).str.extract_groups(DAY_AND_MONTH)
        first, second = groups.struct.unnest().cast(pl.Int8).iter_columns()
        orders |= {order for order, day in ((True, first), (False, second)) if (day > 12).any()}
        if not example and fits.any():
            example = rows.filter(fits)[0], cells.filter(fits)[0]
    if len(orders) == 1:
        return orders.pop()
    assert example
    advice = f"The day or the month could come first. Set day_first = true or false in {SPEC_FILE}."
    raise table.bad_cell(example[0], at, example[1], advice)
