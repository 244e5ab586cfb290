"""Parse dates and times that are written out, with Polars' strptime.

A time is split into its date, clock and zone, and strptime reads each: trying whole formats would
take a pass for each of their combinations. dateutil parses cell by cell, 20 times as slowly.
"""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache

import polars as pl

from primetime.competition.calendar import DAY, HOUR, zone
from primetime.competition.spec import SPEC_FILE
from primetime.runtime.errors import PrimetimeError

# 3/4/2022 and 3.4.22, whose first two numbers could each be the day.
DAY_AND_MONTH = r"^(?:[A-Za-z]{3,9},? )?(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(?:\d{4}|\d{2})(?:[^\d:]|$)"

_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.+?)"
    r"(?:(?:[t_]|,? (?:at |- )?)(?<clock>\d\d?[:.]\d\d[\d:.,]*) ?(?<half>[ap]\.?m\b\.?)?"
    r" ?(?<name>[a-z]{1,5}|[a-z]+/[a-z_/]+)? ?(?<offset>[-+][\d:]+)?)?$"
)
_RESPELLINGS = {
    r"\s{2,}|[^\S ]": " ",
    # A zone's name after its offset, as Java, JavaScript and Go add it, and Apache's brackets.
    r"(:\d\d[\d.,]* ?[a-z]* ?(?:z|[-+][\d:]+))"
    r"(?: ?[\[(].*[\])]| (?:[a-z]+|[-+]\d+)(?: m=\S+)?)$": "$1",
    r"^\[(.*)\]$": "$1",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _-]?(\d\d):?(\d\d):?(\d\d)([^\d].*)?$": "$1-$2-$3 $4:$5:$6$7",
    # The year last, as C, Unix and Twitter write it.
    r"^(?:[a-z]+ )?([a-z]{3} \d\d?) (\d\d?:\d\d.*) (\d{4})$": "$1 $3 $2",
    # Apache, SAS and DB2 join the date and the clock with other marks.
    r"^(\d\d?)/?([a-z]{3})/?(\d{4}|\d\d)(?::| |$)": "$1 $2 $3 ",
    r"^(\d{4})[-:](\d\d)[-:](\d\d)[- ](\d\d[.:])": "$1-$2-$3 $4",
    r"(\d)(?:st|nd|rd|th)\b": "$1",
    r" ?(?:上午|午前|오전) ?([\d:]+)$": " $1 am",
    r" ?(?:下午|午後|오후) ?([\d:]+)$": " $1 pm",
    r" (\d\d?) ?([ap]m)$": " $1:00 $2",
    r" $": "",
}
# %y comes first, since %Y would read 22 as the year 22.
_NAMED_DATES = ("%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %y", "%d %m %Y"), ("%m %d %y", "%m %d %Y")
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")
# Hours east of UTC. CST, IST and BST each name several zones, and need `timezone`.
_ZONES = {
    name: hours
    for hours, names in {
        **{-10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "mdt", -5: "est cdt"},
        **{-4: "edt", 0: "z ut utc gmt wet", 1: "cet west mez", 2: "cest eet mesz", 3: "eest msk"},
        **{8: "hkt sgt", 9: "jst kst", 10: "aest", 11: "aedt", 12: "nzst", 13: "nzdt"},
    }.items()
    for name in names.split()
}


def recognised(cells: pl.Series, timezone: str, day_first: Callable[[], bool]) -> pl.DataFrame:
    """Parse times in the usual spellings.

    The result has `shown`, the clock's microseconds since 1970, or null; `ahead`, how far the
    cell says that this clock is ahead of UTC; and `bare`, whether it has no time of day.
    """
    cells = cells.str.to_lowercase()
    for pattern, plain in _RESPELLINGS.items():
        # Looking is much faster than replacing.
        if cells.str.contains(pattern).any():
            cells = cells.str.replace_all(pattern, plain)
    dates: tuple[str, ...] = _NAMED_DATES
    if cells.str.contains(DAY_AND_MONTH).any():
        dates += _DAY_FIRST if day_first() else _MONTH_FIRST
    parts = cells.str.extract_groups(_PARTS).struct.unnest()
    parts = parts.with_columns(clock=pl.col("clock") + pl.col("half").fill_null(""))
    day, clock, offset = (
        _of_distinct(parts[name], parse)
        for name, parse in {"date": _day(dates), "clock": _clock(), "offset": _offset()}.items()
    )
    named = parts["name"].replace_strict(_zones(timezone), default=None, return_dtype=pl.Int64)
    ahead = offset.fill_null(named)
    # The name of the competition's own zone says no more than none.
    zoned = parts["offset"].is_not_null() | (parts["name"] != timezone.lower()).fill_null(False)
    bare = parts["clock"].is_null()
    shown = (day + clock.set(bare, 0)).set(zoned & ahead.is_null(), None)
    return pl.DataFrame({"shown": shown, "ahead": ahead, "bare": bare})


def formatted(cells: pl.Series, timezone: str, time_format: str) -> pl.DataFrame:
    """Parse times with a strftime pattern. The result is that of `recognised`."""
    pattern = time_format.replace(".%f", "%.f").replace(",%f", "%.f").replace("%f", "%6f")
    pattern = re.sub("%:?z", "%#z", pattern)
    cells = cells.str.replace(r"(:\d\d),(\d)", "$1.$2") if ",%f" in time_format else cells
    bare = not re.search("%[-_0]?[HIklTRXrcs+]", pattern)
    if not bare and not re.search("%[-_0]?[MTRXrcs+]", pattern):
        cells, pattern = cells + " 00", pattern + " %M"
    try:
        parsed = cells.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise PrimetimeError(
            f'{SPEC_FILE}: time_format is "{time_format}". {str(error).splitlines()[0]}'
        ) from None
    shown = parsed.dt.epoch("us").set((parsed.dt.year() < 1000).fill_null(False), None)
    zoned = parsed.dtype.time_zone or "%s" in pattern or re.search("[^%]Z$", pattern)  # type: ignore[attr-defined]
    ahead = pl.repeat(0 if zoned else None, len(cells), dtype=pl.Int64, eager=True)
    if "%Z" in pattern and not zoned:
        names = cells.str.to_lowercase().str.extract(rf"\b({'|'.join(_zones(timezone))})\b")
        ahead = names.replace_strict(_zones(timezone), default=None, return_dtype=pl.Int64)
        shown = shown.set(ahead.is_null(), None)
    return pl.DataFrame({"shown": shown, "ahead": ahead}).with_columns(bare=bare)


def _of_distinct(cells: pl.Series, parse: pl.Expr) -> pl.Series:
    distinct = cells.drop_nulls().unique()
    parsed = distinct.to_frame("part").select(parse).to_series()
    return cells.replace_strict(distinct, parsed, default=None, return_dtype=pl.Int64).cast(
        pl.Int64
    )


def _day(forms: tuple[str, ...]) -> pl.Expr:
    date = pl.col("part").str.replace_all(r"[-/.,年月日년월일 ]+", " ").str.replace("sept ", "sep ")
    date = date.str.strip_chars().str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3")
    year_first = pl.when(date.str.contains(r"^\d{4} ")).then(date)
    day = pl.coalesce(
        *(year_first.str.to_date(form, strict=False) for form in ("%Y %m %d", "%Y %B %d")),
        *(date.str.to_date(form, strict=False) for form in forms),
    )
    return pl.when(day.dt.year() >= 1000).then(day.dt.epoch("us"))


def _clock() -> pl.Expr:
    clock = (
        pl.col("part")
        .str.replace(r"([ap])\.?m\.?$", "${1}m")
        .str.replace(r"^(\d+)\.", "$1:")
        .str.replace(r"^(\d+:\d+)\.(\d\d)(\D|$)", "$1:$2$3")
        .str.replace(r"^(\d+:\d+:\d+)[,:]", "$1.")
    )
    return pl.coalesce(
        pl.when(clock.str.contains("^24:00(:00)?$")).then(DAY),
        *(clock.str.to_time(form, strict=False).cast(pl.Int64) // 1000 for form in _CLOCKS),
    )


def _offset() -> pl.Expr:
    midnight = "1970-01-01 00:00" + pl.col("part").str.replace(r"^([-+])(\d)(:|$)", "${1}0$2$3")
    return -midnight.str.to_datetime("%F %R%#z", strict=False).dt.epoch("us")


@cache
def _zones(timezone: str) -> dict[str, int]:
    """Return the microseconds ahead of UTC for each short name, with this zone's own meaning."""
    seasons = (
        datetime(year, month, 1, tzinfo=zone(timezone)) for year in (2010, 2024) for month in (1, 7)
    )
    own = {
        name.lower(): (day.utcoffset() or timedelta()) // timedelta(microseconds=1)
        for day in seasons
        if (name := day.tzname() or "").isalpha()
    }
    return {name: hours * HOUR for name, hours in _ZONES.items()} | own
