"""Read durations and lengths in any usual spelling, as seconds."""

import re

import polars as pl

from primetime.competition.reading.cells import numbers
from primetime.competition.spec import SPEC_FILE

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86_400.0}
SET_UNIT = f'Set duration_unit = "ms", "s", "min" or "h" in {SPEC_FILE}.'
# Minutes and seconds, or hours and minutes.
TWO_PARTS = r"^-?\d+:\d\d$"

_NUMBER = r"[-+]?\d+(?:[.,]\d+)?"
_WORDS = {
    "w": "w|weeks?",
    "d": "d|days?|天",
    "h": "h|hrs?|hours?|小?[時时]間?",
    "m": "m|mins?|minutes?|分[鐘钟]?",
    "s": "s|secs?|seconds?|秒",
    "ms": "ms|milliseconds?",
    "us": "[uµμ]s|microseconds?",
    "ns": "ns|nanoseconds?",
}
_SECONDS = UNITS | {"w": 604_800.0, "m": 60.0}
_SPELLINGS = (
    # 1:06:18, after the days as pandas, Python, Postgres, Oracle, BigQuery or .NET put them.
    r"^(?:0-0 )?(?:(?<d>[-+]?\d+)(?: days?,? | |\.))?(?<sign>[-+])?"
    r"(?<h>\d+):(?<m>[0-5]?\d):(?<s>[0-5]?\d(?:[.,]\d+)?)$",
    r"^(?<sign>-)?(?<m>\d+):(?<s>[0-5]\d[.,]\d+)$",
    # ISO 8601.
    rf"^(?<sign>-)?p(?:0y)?(?:0m)?(?:(?<w>{_NUMBER})w)?(?:(?<d>{_NUMBER})d)?"
    rf"(?:t(?:(?<h>{_NUMBER})h)?(?:(?<m>{_NUMBER})m)?(?:(?<s>{_NUMBER})s)?)?$",
    # 1h 6m 18s and 1 hour 6 mins.
    r"^(?:@ )?(?<sign>-)?(?:0 years? )?(?:0 mon(?:th)?s? )?"
    + "".join(rf"(?:-?(?<{u}>\d+(?:[.,]\d+)?) ?(?:{words}),? ?)?" for u, words in _WORDS.items())
    + "$",
)
_NAMED_UNITS = {
    "ms": "ms|msecs?|millis|millisecs?|milliseconds?",
    "us": "usecs?|micros|microseconds?",
    "ns": "ns|nanos|nanoseconds?",
    "s": "secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "hrs?|hours?",
}


def seconds(cells: pl.Series, separator: str | None = ",", unit: str | None = "s") -> pl.Series:
    """Return the seconds in 3978, 66:18, 1:06:18, PT1H6M18S or 1h 6m, and null for other cells.

    `unit` is that of a plain number, and of the last part of 66:18. If it is None, numbers are
    seconds and 66:18 is not read.
    """
    if cells.dtype == pl.Time:
        return _scaled(cells.to_physical(), UNITS["ns"])
    if cells.dtype == pl.Duration:
        return _scaled(cells.dt.total_microseconds(), UNITS["us"])
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        cells = cells.cast(pl.String)
    found = _scaled(numbers(cells, separator), UNITS[unit or "s"])
    if found.null_count() == cells.null_count() or cells.dtype != pl.String:
        return found
    rest = cells.filter(found.is_null()).drop_nulls().unique()
    spelled = cells.replace_strict(rest, _spelled(rest, unit), default=None)
    return found.fill_null(spelled)


def unit_in_name(name: str) -> str | None:
    """Return the unit, other than seconds, that a name such as msPlayed or minutes states."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    units = {unit for unit, named in _NAMED_UNITS.items() for w in words if re.fullmatch(named, w)}
    return units.pop() if len(units) == 1 and units != {"s"} else None


def _scaled(values: pl.Series, factor: float) -> pl.Series:
    # Dividing by 1000 is exact where multiplying by 0.001 is not.
    if factor >= 1:
        return values if factor == 1 else (values * factor).round(3)
    return pl.Series(values.to_numpy() / round(1 / factor), nan_to_null=True)


def _spelled(cells: pl.Series, unit: str | None) -> pl.Series:
    text = cells.str.to_lowercase().str.replace(r"^interval '(.*)' (day|hour) to second$", "$1")
    if unit in ("s", "min"):
        text = text.str.replace(
            r"^(-?)(\d+:[0-5]\d)$", "${1}${2}.0" if unit == "s" else "${1}${2}:00"
        )
    found = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    for pattern in _SPELLINGS:
        parts = text.str.extract_groups(pattern).struct.unnest()
        units = [name for name in parts.columns if name != "sign"]
        amounts = {
            u: pl.col(u).str.replace(",", ".").cast(pl.Float64, strict=False) * _SECONDS[u]
            for u in units
        }
        sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        # Oracle and Spark write -0 00:00:05 for five seconds less than none.
        sign = (
            pl.when(pl.col("d").is_in(["-0", "-00"])).then(-1).otherwise(sign)
            if "d" in units
            else sign
        )
        total = pl.when(pl.any_horizontal(pl.col(units).is_not_null())).then(
            sign * pl.sum_horizontal(amounts.values())
        )
        found = found.fill_null(parts.select(total).to_series())
        if not found.has_nulls():
            break
    return found
