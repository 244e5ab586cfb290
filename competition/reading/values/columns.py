"""Give a type to the columns that have no role, from all of their cells."""

import re
from collections.abc import Container
from functools import partial

import polars as pl

from primetime.competition.calendar import DAY, SECOND
from primetime.competition.clocks import to_clocks, to_moments
from primetime.competition.column_names import column_key, names_utc
from primetime.competition.reading import cells
from primetime.competition.reading.tables import ROW, Table
from primetime.competition.reading.values import durations, times
from primetime.competition.spec import Spec
from primetime.runtime.errors import PrimetimeError

_TRUTHS = {"true": 1.0, "false": 0.0}
_TRUTH_DIGITS = {word: str(value) for word, value in _TRUTHS.items()}
# Leading zeros, or more digits than a float holds, mark a code such as a postcode or an id.
_CODE = r"^(0\d+|-?\d{16,})$"
# A currency or a percent sign, which all cells must share.
_SIGNS = (
    *(rf"^(-?){sign} ?|() ?{sign}$" for sign in (r"(?:NT|US|R)?\$", "€", "£", "¥", "₩")),
    "() ?%$",
)
_NO_NUMBER = r"(?i)^(#[A-Z/0]+[!?]|[-+]?inf(inity)?)$"
_VERSION = r"^(\d\.\d+|\d+\.\d)\.\d\d?$"
_NAMES_A_TIME = r"(?i:(^|[\W_])(at|on|ts)|time|timestamp|date|joined|created|cancell?ed)$|[a-z]At$"
_WORDS = 3
_FIRST_EPOCH, _LAST_EPOCH = 315_532_800, 4_102_444_800  # 1980 and 2100


def further_columns(table: Table, taken: Container[int | None]) -> dict[str, int]:
    """Return the name and position of each column but the `taken` ones and pandas' index."""
    found: dict[str, int] = {}
    for at, spelled in enumerate(table.header):
        name = spelled.strip()
        if (
            at not in taken
            and name
            and not re.fullmatch(r"unnamed\d+|indexlevel0", column_key(name))
        ):
            found[f"{name}_{at + 1}" if name in found else name] = at
    return found


def typed_column(table: Table, at: int, rows: pl.DataFrame, spec: Spec) -> pl.Series:
    """Return the column beside `ROW` as Float64, Date, Datetime in UTC, or else String.

    A column is of numbers or times only if all its cells are, apart from the missing ones.
    """
    column = rows.drop(ROW).to_series()
    if column.dtype == pl.Date:
        return column
    if column.dtype in (pl.Duration, pl.Time):
        return durations.seconds(column)
    if column.dtype == pl.Boolean or column.null_count() == len(column):
        return column.cast(pl.Float64)
    if column.dtype == pl.Datetime:
        return _times(table, at, rows, spec)
    if column.dtype.is_float() and not _are_times(table.header[at], column):
        return cells.numbers(column, None)
    # Each distinct cell is cleaned once, since most columns repeat a few values.
    first = column.arg_unique()
    spelled = column.gather(first)
    texts = cells.tidy_text(spelled)
    distinct = pl.DataFrame({ROW: rows[ROW].gather(first), "cell": texts})
    distinct = distinct.unique("cell", keep="first", maintain_order=True)
    distinct = distinct.filter(
        ~cells.is_missing(distinct["cell"]), ~pl.col("cell").str.contains(_NO_NUMBER)
    )
    worded = ~distinct["cell"].str.contains(r"\d")
    # A word or two among dates, such as "active", stand for a date that has not come.
    if 0 < worded.sum() <= _WORDS < len(distinct) - worded.sum():
        dates = _values(table, at, distinct.filter(~worded).head(50), spec, trial=True)
        if dates is not None and not dates.dtype.is_float():
            distinct = distinct.filter(~worded)
    # Most text gives itself away in its first cells.
    is_typed = _values(table, at, distinct.head(50), spec, trial=True) is not None
    if is_typed and (values := _values(table, at, distinct, spec)) is not None:
        texts = texts.replace_strict(
            distinct["cell"], values, default=None, return_dtype=values.dtype
        )
    return column.replace_strict(spelled, texts, return_dtype=texts.dtype)


def required_times(table: Table, at: int, rows: pl.DataFrame, spec: Spec) -> pl.Series:
    """Return the column beside `ROW` as microseconds since 1970, or stop at a cell that is none."""
    column = rows.drop(ROW).to_series()
    moments = _times(table, at, rows, spec, spec.time_format)
    if moments.has_nulls() and spec.time_format:  # The log's times may be spelled otherwise.
        moments = _times(table, at, rows, spec)
    if moments.has_nulls():
        row = int(moments.is_null().arg_max() or 0)
        raise table.bad_cell(
            rows[row, ROW], at, column[row], "Expected a date, or a date and time."
        )
    if moments.dtype == pl.Date:
        zone = "UTC" if names_utc(table.header[at]) else spec.timezone
        return to_moments(moments.cast(pl.Datetime("us")), zone)
    return moments.dt.epoch("us")


def retyped(texts: pl.Series, kind: str, whose: str) -> pl.Series:
    """Return newer cells as Float64, in a column that held a "number" or a "time" in training.

    Their own file did not show that type, so stop and name the first cell that lacks it.
    """
    values = cells.numbers(texts.str.to_lowercase().replace(_TRUTH_DIGITS), None)
    given = ~cells.is_missing(texts) & ~texts.str.contains(_NO_NUMBER)
    # Only a whole column of numbers shows what a comma or a currency sign in it means.
    unread = texts.filter(given & (values.is_null() | texts.str.contains(",") | (kind == "time")))
    if len(unread):
        words = unread.filter(~unread.str.contains(r"\d"))
        raise PrimetimeError(
            f'{whose} holds "{(words if len(words) else unread)[0][:60]}", but the saved models '
            f"were trained with {kind}s in it. Correct or empty such cells, or fit them again."
        )
    return values


def _values(
    table: Table, at: int, distinct: pl.DataFrame, spec: Spec, trial: bool = False
) -> pl.Series | None:
    """Return the cells as numbers or times, or None unless all are. A `trial` is not exact."""
    text = distinct["cell"]
    if (lowered := text.str.to_lowercase()).is_in(list(_TRUTHS)).all():
        return lowered.replace_strict(_TRUTHS, return_dtype=pl.Float64)
    if (
        spec.time_format
        and spec.time_format != "%s"
        and not (own := times.TimeReader("UTC", None, bool, spec.time_format)(text)).has_nulls()
    ):
        return own if trial else _times(table, at, distinct, spec, spec.time_format)
    plain = text.str.normalize("NFKC")
    for sign in _SIGNS:
        plain = plain.str.replace(sign, "$1") if plain.str.contains(sign).all() else plain
    plain = cells.ungrouped(plain) if table.may_group_with_points else plain
    numbers = cells.numbers(plain, table.separator)
    if not numbers.has_nulls() and not _are_times(table.header[at], numbers):
        return None if text.str.contains(_CODE).any() else numbers
    if text.str.contains(r"^P|:.*:").all() and not (spans := durations.seconds(text)).has_nulls():
        return spans
    if numbers.null_count() not in (0, len(numbers)) or text.str.contains(_VERSION).any():
        return None
    # The order of day and month is only asked for once the column has proved to be of dates.
    for order in (True, False):
        found = times.TimeReader("UTC", None, partial(bool, order))(text)
        if not found.has_nulls():
            return found if trial else _times(table, at, distinct, spec)
    return None


def _are_times(name: str, numbers: pl.Series) -> bool:
    """Tell whether numbers are dates such as 20240325, or times in a column named for them."""
    if times.digit_times(numbers).count() == numbers.count():
        return True
    scales = (
        numbers.is_between(_FIRST_EPOCH * n, _LAST_EPOCH * n).all() for n in (1, 1000, SECOND)
    )
    return bool(re.search(_NAMES_A_TIME, name.strip())) and (
        any(scales) or numbers.is_between(*times.SERIAL_DAYS).all()
    )


def _times(
    table: Table, at: int, rows: pl.DataFrame, spec: Spec, time_format: str | None = None
) -> pl.Series:
    column = rows.drop(ROW).to_series()

    def day_first() -> bool:
        if spec.day_first is not None:
            return spec.day_first
        return times.settled_order(table, at, [(rows[ROW], column)])

    zone = "UTC" if names_utc(table.header[at]) else spec.timezone
    reader = times.TimeReader(zone, table.separator, day_first, time_format)
    moments = reader(column)
    clocks = to_clocks(moments, zone)
    if reader.saw_local and (clocks.dt.epoch("us") % DAY == 0).all():
        return clocks.dt.date()
    return moments.cast(pl.Datetime("us", "UTC"))
