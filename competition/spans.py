"""A length of time on the calendar, such as a horizon."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Literal

from primetime.runtime.progress import count

_PART = r"(\d+(?:\.\d+)?)\s*(w|d|h|m|s|$)(?:eeks?|ays?|ours?|rs?|inutes?|ins?|econds?|ecs?)?\s*"
_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
_MOST_DAYS = 36_500


def parse_duration(text: str) -> float:
    """Return the seconds in "90", "90s", "10m" or "1h30m"."""
    text = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError("Expected a time such as 90s, 10m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))


@dataclass(frozen=True)
class Span:
    """A number of days, weeks or calendar months. It prints as in "3 months"."""

    number: int
    unit: Literal["day", "week", "month"]

    @classmethod
    def parse(cls, value: Any) -> "Span":
        """Return the span that "10d", "4w" or "3mo" stands for."""
        text = value.strip().lower() if isinstance(value, str) else ""
        if months := re.fullmatch(r"([1-9]\d{0,2})\s*(mo|months?)", text):
            return cls(int(months[1]), "month")
        try:
            days = parse_duration(text) / _SECONDS["d"]
        except ValueError:
            days = 0
        if not 1 <= days <= _MOST_DAYS or days % 1:
            raise ValueError('Expected whole days, weeks or months, such as "10d", "4w" or "3mo"')
        is_weeks = "w" in text and days % 7 == 0
        return cls(int(days) // 7, "week") if is_weeks else cls(int(days), "day")

    def __str__(self) -> str:
        return count(self.number, self.unit)

    @property
    def definite(self) -> str:
        """Return the span as in "the 3 months" or "the week"."""
        return f"the {str(self).removeprefix('1 ')}"

    def after(self, start: datetime) -> datetime:
        """Return the end of the span from `start`. A month after 31 March is 30 April."""
        return self._moved(start, self.number)

    def before(self, end: datetime) -> datetime:
        """Return the start of the span that ends at `end`."""
        return self._moved(end, -self.number)

    @property
    def most_days(self) -> int:
        """Return the span's days, or for months the most that they can have."""
        return _most_days(self)

    @property
    def key(self) -> int | str:
        """Return a value for fingerprints, which is the same for "4w" and "28d"."""
        return str(self) if self.unit == "month" else self.most_days

    def _moved(self, moment: datetime, number: int) -> datetime:
        if self.unit != "month":
            return moment + timedelta(days=number * (7 if self.unit == "week" else 1))
        year, month = divmod(12 * moment.year + moment.month - 1 + number, 12)
        return moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))


@cache
def _most_days(span: Span) -> int:
    starts = (datetime(year, month, 1) for year in range(2000, 2004) for month in range(1, 13))
    return max((span.after(start) - start).days for start in starts)
