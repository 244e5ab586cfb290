"""Stretches in which the log is silent because logging was down, and how they are filled.

An outage is missing data. No week that has one is learned from or scored. For the features, it is
filled with what each user did in the same slots of an earlier week, so that every builder and model
sees a usual history, and nothing comes from the future.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from primetime.competition.calendar import HOUR, Calendar, slot_of
from primetime.competition.reading.logs import Part
from primetime.competition.spec import SPEC_FILE

IF_REAL = f'If nobody watched then, set silent_days = "real" in {SPEC_FILE}.'
# An outage lasts this long, lacks this many viewers, and keeps under this share of its events.
_SHORTEST, _FEWEST_VIEWERS, _TRICKLE = 12 * HOUR, 20, 0.05
_COMPARED_WEEKS = 3


class Outage(NamedTuple):
    """A logging outage, from slot `first` up to slot `end`, counted from the history's start."""

    first: int
    end: int

    def span(self, calendar: Calendar, first_week: int) -> str:
        start, end = (calendar.slot_start(slot, first_week) for slot in self)
        return f"from {start:%a %Y-%m-%d %H:%M} to {end:%a %Y-%m-%d %H:%M}"


def find_outages(
    events: NDArray[Any], viewers: NDArray[Any], edges: NDArray[np.int64], slots: int
) -> list[Outage]:
    """Return the stretches that are silent, though they are busy in the weeks before and after.

    `events` and `viewers` have a count for each slot between the `edges`, and a week has `slots`.
    """
    if not events.any():
        return []
    weekly = events.reshape(-1, slots).sum(axis=1)
    # The second busiest week nearby sets the level, so that neither a hit nor an outage does.
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(weekly, 3), 7)
    level = np.sort(nearby, axis=1)[:, -2]
    expected = np.outer(level, events.reshape(-1, slots).sum(axis=0) / events.sum()).ravel()
    ends = np.flatnonzero(np.diff(events <= _TRICKLE * expected, prepend=False, append=False))
    launch, found = int(np.flatnonzero(events)[0]), []
    for first, end in ends.reshape(-1, 2).tolist():
        if first > launch and edges[end] - edges[first] >= _SHORTEST:
            outage = Outage(first, end)
            many = _usual(viewers, outage, slots, launch) >= _FEWEST_VIEWERS
            if many and is_silent(events, outage, slots):
                found.append(outage)
    # Silences that keep coming back are the log's own rhythm, as of a show every other week.
    return found if len(found) <= max(3, len(weekly) / 4) else []


def is_silent(events: NDArray[Any], outage: Outage, slots: int) -> bool:
    """Tell whether these slots have next to none of the events that they usually have."""
    weeks = max((outage.end - outage.first) / slots, 1)
    usual = _usual(events, outage, slots, int(np.argmax(events > 0)))
    return bool(events[slice(*outage)].sum() <= _TRICKLE * usual * weeks)


def _usual(counts: NDArray[Any], outage: Outage, slots: int, launch: int) -> float:
    """Return the usual count of these slots: the lower of the counts before and after them.

    At most a week of the slots is compared.
    """
    size = min(outage.end - outage.first, slots)
    shifts = slots * np.arange(1, _COMPARED_WEEKS + 1)
    before = [counts[at : at + size].sum() for at in outage.first - shifts if at >= launch]
    after = [counts[at - size : at].sum() for at in outage.end + shifts if at <= len(counts)]
    sides = [float(np.median(before))] if before else []
    return min(sides + ([float(max(after))] if after else []), default=0)


def filling(
    part: Part, outages: Sequence[Outage], edges: NDArray[np.int64], slots: int
) -> Iterator[Part]:
    """Yield the copies of these events that stand in for those that the outages lost."""
    for outage in outages:
        shift = _shift(outage, outages, slots)
        start, end = (edges[max(slot - shift, 0)] for slot in outage)
        if (copied := (part["time"] >= start) & (part["time"] < end)).any():
            copies = {column: values[copied] for column, values in part.items()}
            slot = slot_of(copies["time"], edges)
            # Slots follow the wall clock, so the later one may be an hour shorter.
            moved = copies["time"] - edges[slot] + edges[slot + shift]
            yield copies | {"time": np.minimum(moved, edges[slot + shift + 1] - 1)}


def _shift(outage: Outage, outages: Sequence[Outage], slots: int) -> int:
    """Return how many slots earlier the nearest logged stretch of the same weekdays lies."""
    least = -((outage.first - outage.end) // slots)
    shifts = [weeks * slots for weeks in range(least, least + _COMPARED_WEEKS + 1)]

    def is_logged(shift: int) -> bool:
        first, end = outage.first - shift, outage.end - shift
        return first >= 0 and not any(other.first < end and first < other.end for other in outages)

    return next(filter(is_logged, shifts), shifts[0])


def missing_slots(outages: Sequence[Outage], weeks: int, slots: int) -> NDArray[np.bool_]:
    """Return a (weeks, slots) mask that is True where logging was down."""
    missing = np.zeros(weeks * slots, bool)
    for outage in outages:
        missing[slice(*outage)] = True
    return missing.reshape(weeks, slots)


def outage_note(outage: Outage, calendar: Calendar, first_week: int) -> str:
    """Return the note that tells the user when logging was down."""
    return (
        f"The log is silent {outage.span(calendar, first_week)}. That is taken as missing data: it "
        f"gives no labels, and features fill it from an earlier week. {IF_REAL}"
    )
