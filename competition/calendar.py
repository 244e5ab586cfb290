"""The slot calendar. Instants are microseconds since 1970 in UTC."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cache, lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from primetime.runtime.errors import PrimetimeError

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
WEEK = 7 * DAY


@cache
def zone(timezone: str) -> ZoneInfo:
    """Return a time zone's rules from the tzdata package, the one table that Primetime uses.

    `ZoneInfo(name)` prefers the system's table, which differs between machines and is often old.
    """
    if not (rules := files("tzdata").joinpath("zoneinfo", *timezone.split("/"))).is_file():
        raise PrimetimeError(f'The time zone is "{timezone}". Expected a name like "Asia/Taipei".')
    with rules.open("rb") as file:
        return ZoneInfo.from_file(file, key=timezone)


def instant(clock: datetime, timezone: str) -> int:
    """Return the instant at which a time zone's clock shows this date and time.

    A time that occurs twice means the first. A time that the clock skips falls after the change.
    """
    return round(clock.replace(tzinfo=zone(timezone)).timestamp() * SECOND)


def clock(moment: int, timezone: str) -> datetime:
    """Return the date and time that a time zone's clock shows at an instant."""
    utc = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(moment))
    return utc.astimezone(zone(timezone)).replace(tzinfo=None)


def day_start(moment: int, timezone: str, first_slot: time) -> datetime:
    """Return the start of the day that contains `moment`, where days begin at `first_slot`."""
    now = clock(moment, timezone)
    start = datetime.combine(now, first_slot)
    return start if start <= now else start - timedelta(days=1)


@dataclass(frozen=True)
class Calendar:
    """A calendar of weekly slots in local time. A slot grows or shrinks when the clocks change.

    Week 0 begins at `cutoff`, and week -1 is the one before. A slot includes its start only.
    """

    cutoff: datetime
    timezone: str
    slot_starts: tuple[time, ...]

    @property
    def slots_a_day(self) -> int:
        return len(self.slot_starts)

    @property
    def slots(self) -> int:
        return 7 * self.slots_a_day

    @property
    def offsets(self) -> list[timedelta]:
        """Return how long after slot 0, on the clock, each slot of a day starts."""
        starts = (datetime.combine(self.cutoff, start) for start in self.slot_starts)
        return sorted((start - self.cutoff) % timedelta(days=1) for start in starts)

    def week_start(self, week: int) -> datetime:
        return self.cutoff + timedelta(weeks=week)

    def day_start(self, day: int) -> datetime:
        return self.cutoff + timedelta(days=day)

    def slot_start(self, slot: int, week: int = 0) -> datetime:
        day, part = divmod(slot, self.slots_a_day)
        return self.day_start(7 * week + day) + self.offsets[part]

    @lru_cache(maxsize=128)  # noqa: B019
    def edges(self, first_week: int, end_week: int) -> NDArray[np.int64]:
        """Return the start of each slot from `first_week` on, and then the start of `end_week`."""
        days, offsets = range(7 * first_week, 7 * end_week), self.offsets
        starts = [self.cutoff + timedelta(days=day) + offset for day in days for offset in offsets]
        moments = [instant(start, self.timezone) for start in [*starts, self.week_start(end_week)]]
        # A start that the clock skips must not come after the next one.
        edges = np.minimum.accumulate(np.array(moments, dtype=np.int64)[::-1])[::-1].copy()
        edges.flags.writeable = False
        return edges


def slot_of(moments: NDArray[np.int64], edges: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the number of the slot that contains each moment.

    It is -1 before the first edge, and `len(edges) - 1` from the last edge on.
    """
    # A lookup table in the edges' common step, usually an hour, is ten times faster than a search.
    step = int(np.gcd.reduce(np.diff(edges)))
    steps = (edges[-1] - edges[0]) // step
    if steps > len(moments):
        return np.searchsorted(edges, moments, side="right") - 1
    table = np.searchsorted(edges, edges[0] + step * np.arange(-1, steps + 1), side="right") - 1
    place = moments - (edges[0] - step)
    place //= step
    slots: NDArray[np.int64] = table.take(place, mode="clip")
    return slots


def slot_names(count: int) -> list[str]:
    """Return the names of the slots' columns in a submission."""
    return [f"time_slot_{slot}" for slot in range(count)]
