"""The cutoff that `predict` starts from, and the calendar whose weeks end there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import ceil
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from primetime.competition import limits
from primetime.competition.calendar import Calendar, clock, day_start, instant, zone
from primetime.competition.log.sources import Sources, input_files
from primetime.competition.log.timeline import Timeline, nearest_day
from primetime.competition.tasks.log_task import LogTask
from primetime.runtime.errors import PrimetimeError

_WEEK, _STRADDLE = timedelta(weeks=1), timedelta(days=1)


@dataclass(frozen=True)
class Period:
    """A `week` of a `calendar`, and how many `weeks` of history precede it.

    The events of as many weeks `ahead` are stored too, for their outcome. No feature sees them.
    """

    calendar: Calendar
    week: int
    weeks: int
    ahead: int = 0

    @classmethod
    def at(cls, task: LogTask, given: Sources, cutoff: datetime, most_weeks: int | None) -> Self:
        """Return the period from `cutoff` on, with every earlier event of the files and the log.

        If the cutoff begins none of the trained weeks, the calendar moves back until it does.
        """
        week = ceil((cutoff - task.calendar.cutoff) / _WEEK)
        if given.logs:
            first = clock(given.timeline.first[0], task.spec.timezone)
            weeks = max(ceil((cutoff - first) / _WEEK), task.weeks + max(week, 0))
        else:
            weeks = given.light[0].values.shape[1] // task.calendar.slots
        calendar = moved(task.calendar, cutoff - week * _WEEK)
        return cls(calendar, week, min(weeks, most_weeks or weeks, limits.WEEKS))

    @property
    def cutoff(self) -> datetime:
        return self.calendar.week_start(self.week)

    @property
    def stored(self) -> range:
        """Return the weeks whose events are stored."""
        return range(self.week - self.weeks, self.week + self.ahead)

    @property
    def edges(self) -> NDArray[np.int64]:
        """Return the start of each stored slot, and then the end of the last."""
        return self.calendar.edges(self.stored.start, self.stored.stop)


def moved(calendar: Calendar, cutoff: datetime) -> Calendar:
    """Return the calendar whose week 0 begins at `cutoff`, with its slots moved along."""
    starts = sorted((cutoff + offset).time() for offset in calendar.offsets)
    return replace(calendar, cutoff=cutoff, slot_starts=tuple(starts))


def cutoff_to_predict(
    task: LogTask, given: Sources, files: Sequence[Path], cutoff: str | datetime | None
) -> datetime:
    """Return the cutoff that was asked for, or without one the latest that the files reach."""
    if moment := _moment(task, cutoff):
        if not task.takes_any_cutoff:
            _check_aligned(task.calendar, moment)
        elif task.store.has_dates_only:
            # An event that has only a date may have come after a cutoff on the same day.
            timezone = task.spec.timezone
            return day_start(instant(moment, timezone), timezone, task.calendar.cutoff.time())
        return moment
    known = input_files(task.folder, task.spec)["events"]
    own = set(map(task.cache.digest_file, files)) <= set(map(task.cache.digest_file, known))
    if own or not given.logs:
        return task.calendar.cutoff
    return given.timeline.guess_cutoff(lambda times: _reached(task, times), "add --cutoff {}")


def _reached(task: LogTask, times: Timeline) -> datetime:
    """Return the latest cutoff that the events reach, but none before the trained one."""
    trained = task.calendar.cutoff
    if task.takes_any_cutoff:
        days = task.spec.model_copy(update={"slot_starts": (trained.time(),)})
        return max(nearest_day(times, days), trained)
    last = clock(times.last[-1], task.spec.timezone)
    return task.calendar.week_start(max((last + _STRADDLE - trained) // _WEEK, 0))


def _check_aligned(calendar: Calendar, cutoff: datetime) -> None:
    """Stop unless a week begins at the cutoff, since models know a slot by its place in a week."""
    nearest = calendar.week_start(round((cutoff - calendar.cutoff) / _WEEK))
    if nearest != cutoff:
        raise PrimetimeError(
            f"The cutoff {cutoff.isoformat()} is not aligned with the trained slots, whose weeks "
            f"begin on {calendar.cutoff:%A at %H:%M} {calendar.timezone}. "
            f"The nearest that is: --cutoff {nearest.isoformat()}"
        )


def _moment(task: LogTask, cutoff: str | datetime | None) -> datetime | None:
    """Return the cutoff on the competition's clock. A date alone means that day's slot 0."""
    if isinstance(cutoff, str):
        text = cutoff.strip()
        try:
            cutoff = datetime.fromisoformat(text)
        except ValueError:
            example = task.calendar.week_start(1).isoformat()
            raise PrimetimeError(
                f'cutoff is "{text}". Expected a time such as {example}.'
            ) from None
        if len(text) <= len("2022-09-17"):
            cutoff = datetime.combine(cutoff, task.calendar.cutoff.time())
    if cutoff and cutoff.tzinfo:
        return cutoff.astimezone(zone(task.spec.timezone)).replace(tzinfo=None)
    return cutoff
