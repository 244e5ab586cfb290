"""Read times in any usual spelling, as microseconds since 1970 in UTC."""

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

# A time is split into its date, clock and offset, and strptime reads each. Trying every whole
# format instead would take a pass over the column for each of their combinations.
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.+?)"
    r"(?:(?:[t_]|,? (?:at )?)(?<clock>\d\d?[:.]\d\d[\d:.,]*) ?(?<half>[ap]\.?m\.?)?"
    r" ?(?<utc>z|utc|gmt)? ?(?<offset>[-+][\d:]+)?)?$"
)
_RESPELLINGS = {
    r"\s+": " ",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)(z|[-+]\d{4})?$": "$1-$2-$3 $4:$5:$6$7",
}
# %y comes first, since %Y would read 22 as the year 22.
_NAMED_DATES = ("%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %y", "%d %m %Y"), ("%m %d %y", "%m %d %Y")
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")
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
        """Make null a spreadsheet's 1.66338E+09, which has lost the time of day."""
        hundreds = values.to_numpy() / 100
        suspects = pl.Series(np.flatnonzero(hundreds == np.floor(hundreds)))
        rounded = cells.gather(suspects).str.contains(r"^\d[.,]?\d{0,6}E\+")
        return values.scatter(suspects.filter(rounded), None) if rounded.any() else values

    def _from_numbers(self, values: pl.Series) -> pl.Series:
        plain = values.to_numpy()
        if len(plain) and plain.min() > 1e8 and plain.max() < 1e11:
            return pl.Series(np.rint(plain * 1e6).astype(np.int64))
        values = numbers(values, None)
        moments = self._from_epoch(values)
        if len(compact := values.is_between(1.97e13, 2.1e13).arg_true()):
            spelled = values.gather(compact).cast(pl.Int64).cast(pl.String)
            moments = moments.scatter(compact, self._spelled(spelled))
        if len(dated := digit_dates(values).is_not_null().arg_true()):
            days = digit_dates(values.gather(dated)).cast(pl.Datetime("us"))
            moments = moments.scatter(dated, self._from_clock(days))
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
        cells = cells.str.to_lowercase()
        for pattern, plain in _RESPELLINGS.items():
            cells = cells.str.replace_all(pattern, plain)
        dates: tuple[str, ...] = _NAMED_DATES
        if cells.str.contains(DAY_AND_MONTH).any():
            dates += _DAY_FIRST if self.day_first() else _MONTH_FIRST
        parts = cells.str.extract_groups(_PARTS).struct.unnest()
        parts = parts.with_columns(
            pl.col("date").str.replace_all(r"[-/.,年月日 ]+", " ").str.replace(r"sept ", "sep "),
            pl.col("clock")
            .str.replace(r"^(\d+)\.", "$1:")
            .str.replace(r"^(\d+:\d+)\.(\d\d)\b", "$1:$2")
            .str.replace(",", ".")
            + pl.col("half").str.replace_all(r"\.", "").fill_null(""),
            pl.col("offset").str.replace(r"^([-+])(\d)(:|$)", "${1}0$2$3"),
        )
        date, clock = pl.col("date").str.strip_chars(), pl.col("clock")
        year_first = pl.when(date.str.contains(r"^\d{4} ")).then(date)
        day = pl.coalesce(
            year_first.str.to_date("%Y %m %d", strict=False),
            *(date.str.to_date(form, strict=False) for form in dates),
        )
        since_midnight = pl.coalesce(
            pl.when(clock.is_null()).then(0),
            pl.when(clock.str.contains("^24:00(:00)?$")).then(DAY),
            *(clock.str.to_time(form, strict=False).cast(pl.Int64) // 1000 for form in _CLOCKS),
        )
        offset = "1970-01-01 00:00" + pl.col("offset").fill_null("Z")
        to_utc = offset.str.to_datetime("%F %R%#z", strict=False).dt.epoch("us")
        zoned = pl.col("utc").is_not_null() | pl.col("offset").is_not_null()
        shown = pl.when(day.dt.year() >= 1000).then(day.dt.epoch("us") + since_midnight)
        read = (
            parts.lazy()
            .select(
                local=pl.when(~zoned).then(shown).cast(pl.Datetime("us")),
                zoned=pl.when(zoned).then(shown + to_utc),
            )
            .collect()
        )
        return read["zoned"].fill_null(self._from_clock(read["local"]))

    def _from_clock(self, clocks: pl.Series) -> pl.Series:
        """Return the moments of times without a zone, as `calendar.instant` does."""
        self.saw_local |= clocks.null_count() < len(clocks)
        if self.timezone == "UTC":
            return clocks.dt.epoch("us")
        return to_moments(clocks, self.timezone)


def digit_dates(numbers: pl.Series) -> pl.Series:
    """Return the dates that numbers such as 20240325 spell, and null for other numbers."""
    whole = pl.first().is_between(19_000_101, 21_000_101) & (pl.first() % 1 == 0)
    digits = pl.when(whole).then(pl.first()).cast(pl.Int64).cast(pl.String)
    return numbers.to_frame().select(digits.str.to_date("%Y%m%d", strict=False)).to_series()


def settled_order(table: Table, at: int, batches: Iterable[tuple[pl.Series, pl.Series]]) -> bool:
    """Tell whether the day comes first in a column, and stop if its dates do not show it."""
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
