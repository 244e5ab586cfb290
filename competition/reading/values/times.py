"""Read a column of times, typed or in any usual spelling, as microseconds since 1970 in UTC."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from primetime.competition.calendar import DAY, SECOND
from primetime.competition.clocks import to_moments
from primetime.competition.reading.cells import as_text, numbers
from primetime.competition.reading.tables import Table
from primetime.competition.reading.values.spelled_times import DAY_AND_MONTH, formatted, recognised
from primetime.competition.spec import SPEC_FILE

# A time that has its minutes, or all the digits of an epoch.
WHOLE = r"\d:\d\d|^\s*\d{10}(\d{3})*([.,]|\s*$)"
# An epoch from before this, in March 1973, is more likely some other number.
EARLIEST = 100_000_000 * SECOND
# An epoch from after this, in 2032, looks like the date and hour 1970010100.
LIKE_DIGITS = 1_970_000_000 * SECOND
AROUND_1970 = (
    f"As epoch seconds, most of these times would be around 1970. "
    f'Set time_format = "..." in {SPEC_FILE}: '
    'a pattern such as "%y%m%d", or "%s" if they are seconds.'
)

# A spreadsheet counts days from 1899-12-30: these are 1970 and 2100.
SERIAL_DAYS = 25569, 73051
_YEAR_9000 = 221_845_392_000 * SECOND
# Dates in digits may go on to the hour, minute, second or millisecond.
_FURTHER_DIGITS = (0, 2, 4, 6, 9)


def expected(time_format: str | None) -> str:
    """Return the advice for a cell that is no time."""
    if time_format:
        return f'Expected a time that fits time_format, which is "{time_format}".'
    return (
        f'Expected epoch seconds or a date and time. For another spelling, set time_format = "..." '
        f"in {SPEC_FILE}, and for a zone such as CST, set timezone."
    )


@dataclass
class TimeReader:
    """Reads one column, batch by batch. A cell that is no time becomes null.

    `day_first` is asked only if a date such as 3/4/2022 turns up. `saw_local` says whether any
    time had no zone, and `dates` counts the cells without a time of day.
    """

    timezone: str
    separator: str | None
    day_first: Callable[[], bool]
    time_format: str | None = None
    saw_local: bool = False
    dates: int = 0

    def __call__(self, cells: pl.Series) -> pl.Series:
        if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
            return cells.dt.epoch("us")
        if cells.dtype in (pl.Datetime, pl.Date):
            self.dates += cells.count() if cells.dtype == pl.Date else 0
            return self._from_clock(cells.cast(pl.Datetime("us")))
        if self.time_format == "%s":
            return self._from_epoch(numbers(cells, self.separator))
        if self.time_format:
            return self._placed(formatted(as_text(cells), self.timezone, self.time_format))
        if cells.dtype.is_numeric():
            return self._from_numbers(cells.cast(pl.Float64))
        cells = as_text(cells)
        moments = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
        # The common spellings are cheap, and each later reader sees only what is left.
        for read in (self._epoch, self._iso, self._zoned_iso, self._spelled, self._grouped_epoch):
            left = (moments.is_null() & cells.is_not_null()).arg_true()
            if len(left) == len(cells):
                moments = read(cells)
            elif len(left):
                moments = moments.scatter(left, read(cells.gather(left)))
            if moments.null_count() == cells.null_count():
                break
        return moments

    def _epoch(self, cells: pl.Series) -> pl.Series:
        return self._from_numbers(self._precise(cells, cells.cast(pl.Float64, strict=False)))

    def _grouped_epoch(self, cells: pl.Series) -> pl.Series:
        cells = cells.set(cells.cast(pl.Float64, strict=False).is_not_null(), None)
        cells = cells.str.replace(r"^\\?/Date\((\d+)([-+]\d{4})?\)\\?/$", "$1")
        return self._from_numbers(self._precise(cells, numbers(cells, self.separator)))

    @staticmethod
    def _precise(cells: pl.Series, values: pl.Series) -> pl.Series:
        """Make null a spreadsheet's 1.66338E+09, which has lost the time of day."""
        hundreds = values.to_numpy() / 100
        suspects = pl.Series(np.flatnonzero(hundreds == np.floor(hundreds)))
        rounded = cells.gather(suspects).str.contains(r"^\d[.,]?\d{0,6}E\+")
        return values.scatter(suspects.filter(rounded), None) if rounded.any() else values

    def _from_numbers(self, values: pl.Series) -> pl.Series:
        if not values.count():
            return values.cast(pl.Int64)
        plain = values.to_numpy()
        if plain.min() > EARLIEST / SECOND and plain.max() < LIKE_DIGITS / SECOND:
            return pl.Series(np.rint(plain * 1e6).astype(np.int64))
        values = numbers(values, None)
        moments = self._from_epoch(values)
        for digits in _FURTHER_DIGITS:
            fits = values.is_between(1.9e7 * 10**digits, 2.1e7 * 10**digits).arg_true()
            # Among epoch seconds, a rare one of ten such digits is a stray from the 2030s.
            if len(fits) and (digits != 2 or len(fits) > values.count() / 2):
                clocks = digit_times(values.gather(fits), digits)
                # What is no date among dates is a fault, and not a moment in 1970.
                if clocks.count() > len(fits) / 2:
                    self.dates += 0 if digits else clocks.count()
                    moments = moments.scatter(fits, self._from_clock(clocks))
        # A rare number of this size is a stray epoch second, on the first day of 1970.
        days = values.is_between(*SERIAL_DAYS).arg_true()
        if len(days) > values.count() / 20:
            millis = ((values.gather(days) - SERIAL_DAYS[0]) * (DAY / 1000)).round().cast(pl.Int64)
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
        return self._from_clock(_strict_iso(cells, ""))

    def _zoned_iso(self, cells: pl.Series) -> pl.Series:
        return _strict_iso(cells, "%#z").dt.epoch("us")

    def _spelled(self, cells: pl.Series) -> pl.Series:
        return self._placed(recognised(cells, self.timezone, self.day_first))

    def _placed(self, parsed: pl.DataFrame) -> pl.Series:
        shown, ahead = parsed["shown"], parsed["ahead"]
        self.dates += int((parsed["bare"] & shown.is_not_null()).sum())
        local = shown.set(ahead.is_not_null(), None).cast(pl.Datetime("us"))
        return (shown - ahead).fill_null(self._from_clock(local))

    def _from_clock(self, clocks: pl.Series) -> pl.Series:
        """Return the moments of times without a zone, as `calendar.instant` does."""
        self.saw_local |= clocks.null_count() < len(clocks)
        if self.timezone == "UTC":
            return clocks.dt.epoch("us")
        return to_moments(clocks, self.timezone)


def _strict_iso(cells: pl.Series, ending: str) -> pl.Series:
    middle = "T" if str(cells.first())[10:11] == "T" else " "
    form = f"%Y-%m-%d{middle}%H:%M:%S%.f{ending}"
    clocks = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    # %Y would also read the day of 17-09-22 as a year.
    return clocks.set((clocks.dt.year() < 1000).fill_null(False), None)


def digit_times(values: pl.Series, further: int = 0) -> pl.Series:
    """Return the times that 20240325, with so many `further` digits, spells. Others are null."""
    value = pl.first()
    fits = value.is_between(1.9e7 * 10**further, 2.1e7 * 10**further) & (value % 1 == 0)
    digits = pl.when(fits).then(value).cast(pl.Int64).cast(pl.String).str.pad_end(17, "0")
    parsed = digits.str.to_datetime("%Y%m%d%H%M%S%3f", time_unit="us", strict=False)
    return values.to_frame().select(parsed).to_series()


def settled_order(table: Table, at: int, batches: Iterable[tuple[pl.Series, pl.Series]]) -> bool:
    """Tell whether the day comes first in a column, and stop if its dates do not show it."""
    orders, example = set(), None
    for rows, cells in batches:
        fits = cells.str.contains(DAY_AND_MONTH).fill_null(False)
        groups = cells.filter(fits).str.extract_groups(DAY_AND_MONTH)
        first, second = groups.struct.unnest().cast(pl.Int8).iter_columns()
        orders |= {order for order, day in ((True, first), (False, second)) if (day > 12).any()}
        if len(rows) and (not example or (fits.any() and not example[2])):
            shown = fits.arg_max() or 0
            example = rows[shown], cells[shown], fits.any()
    if len(orders) == 1:
        return orders.pop()
    assert example
    advice = f"The day or the month could come first. Set day_first = true or false in {SPEC_FILE}."
    raise table.bad_cell(example[0], at, example[1], advice)
