"""When in each slot a push may go out, and when each user would best get it."""

from dataclasses import dataclass
from datetime import time

import numpy as np

from primetime.competition.calendar import HOUR, SECOND, slot_of
from primetime.competition.clocks import offsets
from primetime.competition.log.history import History, changes
from primetime.features.base import Array

NEVER = -1
_MINUTE = 60 * SECOND


@dataclass(frozen=True)
class Quiet:
    """The quiet hours, from `start` up to `end` on the audience's clock. They may span midnight."""

    start: time
    end: time

    def holds(self, minute: Array) -> Array:
        start, end = (60 * edge.hour + edge.minute for edge in (self.start, self.end))
        inside: Array = (minute - start) % 1440 < (end - start) % 1440
        return inside


def push_times(data: History, timezone: str, quiet: Quiet | None, after: int = 0) -> Array:
    """Return the best (users, slots) time for a push in the week after the history, or NEVER.

    It is the permitted hour in which the user was most often there in that slot; failing that, at
    that time of any day; and failing that, in which everyone was. None is at or before `after`.
    """
    moments, slot, hour = _permitted(data, timezone, quiet, after)
    everyone = np.zeros((data.slots, 24))
    for block in data.blocks():
        everyone += _visits(block, timezone).sum(axis=0)
    usual = everyone[slot, hour] + everyone.sum(axis=0)[hour] / (everyone.sum() + 1)
    parts = []
    for block in data.blocks():
        own, times = _visits(block, timezone), np.full((len(block.users), data.slots), NEVER)
        # Each key outweighs any value of the next: a user has under 1e4 visits to an hour of day.
        liking = own[:, slot, hour] * 1e4 + own.sum(axis=1)[:, hour] + usual / (usual.sum() + 1)
        for number in np.unique(slot):
            times[:, number] = moments[slot == number][liking[:, slot == number].argmax(axis=1)]
        parts.append(times)
    return np.concatenate(parts)


def _minute_of_day(moments: Array, timezone: str) -> Array:
    minutes: Array = (moments + offsets(moments, timezone)) // _MINUTE % 1440
    return minutes


def _permitted(
    data: History, timezone: str, quiet: Quiet | None, after: int
) -> tuple[Array, Array, Array]:
    """Return the first permitted moment in each hour of each slot, with its slot and hour."""
    edges = data.calendar.edges(data.week, data.week + 1)
    moments = np.arange(edges[0], edges[-1], _MINUTE)
    moments = moments[moments > after]
    if quiet:
        moments = moments[~quiet.holds(_minute_of_day(moments, timezone))]
    slot, minute = slot_of(moments, edges), _minute_of_day(moments, timezone)
    first = changes(slot) | changes((moments - minute % 60 * _MINUTE) // HOUR)
    return moments[first], slot[first], minute[first] // 60


def _visits(block: History, timezone: str) -> Array:
    """Return (users, slots, 24) counts of the weeks with an event in each slot and hour of day."""
    row, slot = block.column("row"), block.column("slot")
    hour = _minute_of_day(block.column("time"), timezone) // 60
    first = (changes(row) | changes(slot) | changes(hour)) & ("clock" in block.has)
    cells = (row[first].astype(np.int64) * block.slots + slot[first] % block.slots) * 24 + hour[
        first
    ]
    return np.bincount(cells, minlength=len(block.users) * block.slots * 24).reshape(
        -1, block.slots, 24
    )
