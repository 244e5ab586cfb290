"""Where a log begins and ends, and the calendar that follows from it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from primetime.competition import limits
from primetime.competition.calendar import DAY, HOUR, WEEK, Calendar, clock, day_start, instant
from primetime.competition.spec import SPEC_FILE, Spec
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.prefetch import map_in_threads

# After a silence this long, the smaller part of the log is taken to have wrong dates.
_ERA_SILENCE = 260 * WEEK
# Shares of a usual day's events: a day under the first is a trickle, and one over the second busy.
_TRICKLE, _BUSY = 0.05, 0.25
_USUAL_DAYS = 28
# This many events, whether present or missing, are too many to be put down to chance.
_TELLING_EVENTS = 20
_DENSE_QUARTERS = 200_000


class UnsureCutoffError(PrimetimeError):
    """The error for a cutoff that was not given and cannot be inferred from the data."""


@dataclass(frozen=True)
class Timeline:
    """A summary of a log by quarter of an hour: the number of events, the first and the last.

    `earlier_end` is set where the log's last events may be real or may have wrong dates. It is the
    time at which the log would end without them.
    """

    count: NDArray[np.int64]
    first: NDArray[np.int64]
    last: NDArray[np.int64]
    earlier_end: int | None = None

    @classmethod
    def of(cls, parts: Iterable[NDArray[np.int64]]) -> "Timeline":
        """Return the timeline of these times, without strays such as a date in 1970 or 2099."""
        count, first, last = np.zeros((3, 0), np.int64)
        for part in map_in_threads(lambda times: _by_quarter(1, times, times), filter(len, parts)):
            count, first, last = _by_quarter(*np.hstack([[count, first, last], part]))
        kept = np.ones(len(count), bool)
        silence, before = first[1:] - last[:-1], count.cumsum()[:-1] / max(count.sum(), 1)
        for gap in np.flatnonzero(silence > _ERA_SILENCE):
            kept[: gap + 1] &= before[gap] >= 0.5
            kept[gap + 1 :] &= before[gap] <= 0.5
        days, place = np.unique(first[kept] // DAY, return_inverse=True)
        sure, possible = _days_of_traffic(days, np.bincount(place, count[kept]))
        kept &= np.isin(first // DAY, days[:possible])
        earlier_end = int(last[first // DAY == days[sure - 1]][-1]) if sure < possible else None
        return cls(count[kept], first[kept], last[kept], earlier_end)

    def between(self, start: int, end: int) -> int:
        return int(self.count[(self.first >= start) & (self.first < end)].sum())

    def until(self, end: int) -> "Timeline":
        kept = self.last <= end
        return Timeline(self.count[kept], self.first[kept], self.last[kept])

    def guess_cutoff(self, rule: Callable[["Timeline"], datetime], setting: str) -> datetime:
        """Return the cutoff that `rule` takes from the log's end, or stop if that end is unsure.

        `setting` says how the user gives a cutoff, with {} in place of the time.
        """
        cutoff = rule(self)
        if self.earlier_end is None or (earlier := rule(self.until(self.earlier_end))) == cutoff:
            return cutoff
        late = self.between(self.earlier_end + 1, self.last[-1] + 1)
        raise UnsureCutoffError(
            f"It is unclear where the log ends, which sets the cutoff. Its usual traffic stops "
            f"on {clock(self.earlier_end, 'UTC'):%Y-%m-%d}, and {late:,} more events follow, up to "
            f"{clock(self.last[-1], 'UTC'):%Y-%m-%d}. If their dates are wrong, "
            f"{setting.format(earlier.isoformat())}. If they are real, as in a new season, "
            f"{setting.format(cutoff.isoformat())}."
        )


def _by_quarter(
    count: NDArray[np.int64] | int, first: NDArray[np.int64], last: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Return the (3, quarters) event count, first time and last time of each quarter of an hour."""
    place = first // (HOUR // 4)
    place -= place.min()
    if place.max() > _DENSE_QUARTERS:
        place = np.unique(place, return_inverse=True)[1]
    extremes = np.iinfo(np.int64)
    quarters = np.repeat([[0], [extremes.max], [extremes.min]], place.max() + 1, axis=1)
    np.add.at(quarters[0], place, count)
    np.minimum.at(quarters[1], place, first)
    np.maximum.at(quarters[2], place, last)
    return quarters[:, quarters[0] > 0]


def _days_of_traffic(days: NDArray[np.int64], events: NDArray[Any]) -> tuple[int, int]:
    """Return how many of the log's days are surely real traffic, and how many may be.

    `days` are the days that have events, and `events` their counts. What follows the second number
    is strays, as from devices whose clocks run ahead.
    """
    breaks = list(_breaks(days, events))
    possible = next((at for at, usual in breaks if _are_strays(days, events, at, usual)), len(days))
    days, events = days[:possible], events[:possible]
    unsure = (at for at, usual in _breaks(days, events) if not _resumes(days, events, at, usual))
    return next(unsure, possible), possible


def _breaks(days: NDArray[np.int64], events: NDArray[Any]) -> Iterator[tuple[int, float]]:
    """Yield each place where the traffic stops or dwindles, with a usual day's events before it."""
    gaps, total = np.diff(days), events.cumsum()
    # A log's last day may have only just begun, so each day is counted with the one before it.
    two_days = events + np.r_[0, events[:-1] * (gaps == 1)][: len(days)]
    busiest_to_come = np.maximum.accumulate(two_days[::-1])[::-1]
    for at in range(1, len(days)):
        # A wrong date is the exception, so the later part must be the smaller one.
        if total[at - 1] < total[-1] / 2:
            continue
        since = max(at - _USUAL_DAYS, 0)
        usual = float(np.median(events[since:at]))
        daily = events[since:at].sum() / (days[at - 1] - days[since] + 1)
        longest_pause = np.quantile(gaps[since : at - 1], 0.9) if at > 1 else 1
        stops = gaps[at - 1] > longest_pause + 1 and (gaps[at - 1] - 1) * daily >= _TELLING_EVENTS
        if stops or busiest_to_come[at] < _TRICKLE * usual:
            yield at, usual


def _are_strays(days: NDArray[np.int64], events: NDArray[Any], at: int, usual: float) -> bool:
    """Tell whether the events from day number `at` on are too few and scattered to be real."""
    if events[at:].sum() > max(_BUSY * usual, 1):
        return False
    # A season may open quietly, but its events come together, after a silence.
    openings = days[at:][np.diff(days[at - 1 :]) > 7]
    first_weeks = (events[(days >= day) & (days < day + 7)].sum() for day in openings)
    return all(seen < _TELLING_EVENTS for seen in first_weeks)


def _resumes(days: NDArray[np.int64], events: NDArray[Any], at: int, usual: float) -> bool:
    """Tell whether real traffic surely goes on from day number `at`."""
    busy_days = np.count_nonzero(events[at:] >= _BUSY * usual)
    needed = 1 if days[at] - days[at - 1] <= 14 else 5
    lasts = len(days) - at >= 2 * _USUAL_DAYS and events[at:].sum() >= usual
    return bool(lasts or (busy_days >= needed and events[at:].sum() >= _TELLING_EVENTS))


def last_day(timeline: Timeline, spec: Spec) -> datetime:
    """Return the start of the last day that the log reaches."""
    return day_start(timeline.last[-1], spec.timezone, spec.slot_starts[0])


def nearest_day(timeline: Timeline, spec: Spec) -> datetime:
    """Return the end of the log's last day, or its start if that day has only begun.

    A day has only begun if the log stops earlier than a usual day has half of its events.
    """
    last = last_day(timeline, spec)
    start = instant(last, spec.timezone)
    week = (timeline.first >= start - WEEK) & (timeline.first < start)
    times = np.repeat((timeline.first[week] - start) % DAY, timeline.count[week])
    if len(times) and timeline.last[-1] - start >= np.median(times):
        return last + timedelta(1)
    return day_after(timeline, spec, 0.5)


def day_after(timeline: Timeline, spec: Spec, few: float = 0.01) -> datetime:
    """Return the end of a log that was cut at the start of a day, ignoring a few late events."""
    last = last_day(timeline, spec)
    start = instant(last, spec.timezone)
    usual = timeline.between(start - WEEK, start) / 7
    return last if timeline.between(start, start + 2 * DAY) < usual * few else last + timedelta(1)


def calendar_at(cutoff: datetime, spec: Spec) -> Calendar:
    """Return the spec's calendar of slots, with week 0 beginning at `cutoff`."""
    if cutoff.time() not in spec.slot_starts:
        starts = ", ".join(f"{start:%H:%M}" for start in spec.slot_starts)
        fitting = datetime.combine(cutoff, spec.slot_starts[0])
        raise PrimetimeError(
            f"{SPEC_FILE}: cutoff is {cutoff.isoformat()}, but slots start at {starts} "
            f"{spec.timezone}. Set cutoff = {fitting.isoformat()}, or change slot_starts."
        )
    return Calendar(cutoff, spec.timezone, spec.slot_starts)


def history_weeks(
    timeline: Timeline, calendar: Calendar, spec: Spec, ends_near: bool = True
) -> int:
    """Return how many weeks hold all events before the cutoff, which must lie in the log."""
    first, last = (clock(t, spec.timezone) for t in (timeline.first[0], timeline.last[-1]))
    early = calendar.cutoff <= first
    late = ends_near and calendar.cutoff - last > timedelta(weeks=1)
    if early or late:
        place = "before the first event" if early else "over a week after the last event"
        raise PrimetimeError(
            f"{SPEC_FILE}: cutoff {calendar.cutoff.isoformat()} is {place}. The events run from "
            f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} {spec.timezone}. "
            "Set cutoff to the start of the week to predict."
        )
    return limited_weeks(ceil((calendar.cutoff - first) / timedelta(weeks=1)), spec)


def limited_weeks(span: int, spec: Spec) -> int:
    """Return how many weeks of history to use, given the log's span and the spec's limit."""
    weeks = min(span, spec.history_weeks or span)
    fix = f"Set history_weeks in {SPEC_FILE} to use the latest ones."
    limits.check(weeks, limits.WEEKS, "weeks of history", fix)
    return weeks
