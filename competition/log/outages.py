"""Stretches in which the log is silent because logging was down, or the shop was shut.

An outage is time that was not observed. No week that has one is learned from or scored, and the
features count only the observed time. No event is added for it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from primetime.competition.calendar import HOUR, Calendar
from primetime.competition.spec import SPEC_FILE

IF_REAL = f'If nobody watched then, set silent_days = "real" in {SPEC_FILE}.'
# An outage lasts this long, lacks this many viewers, and keeps under this share of its events.
_SHORTEST, _FEWEST_VIEWERS, _TRICKLE = 12 * HOUR, 20, 0.05
_COMPARED_WEEKS = 3
# Silences are alike if the longer is at most this many times the shorter.
_ALIKE = 2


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
    shares = np.tile(events.reshape(-1, slots).sum(axis=0) / events.sum(), len(weekly))
    quiet = events <= _TRICKLE * np.repeat(level, slots) * shares
    ends = np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2).tolist()
    launch = int(np.flatnonzero(events)[0])
    silences = [
        Outage(first, end)
        for first, end in ends
        if first > launch and edges[end] - edges[first] >= _SHORTEST
    ]
    # In weeks of usual traffic, so that a weekend on which the shop is always shut has no length.
    lengths = np.array([shares[slice(*silence)].sum() for silence in silences])
    return [
        silence
        for silence, length in zip(silences, lengths, strict=True)
        if _usual(viewers, silence, slots, launch) >= _FEWEST_VIEWERS
        and is_silent(events, silence, slots)
        and not _is_rhythm(length, lengths, silences, (len(events) - launch) / slots)
    ]


def _is_rhythm(length: float, lengths: NDArray[Any], silences: list[Outage], weeks: float) -> bool:
    """Return whether silences of this length keep coming back, as between two billing days."""
    alike = (lengths <= _ALIKE * length) & (lengths >= length / _ALIKE)
    steps = np.diff(np.array(silences)[alike, 1])
    if not len(steps):
        return False
    is_regular = len(steps) > 2 and np.isclose(steps, np.median(steps), 0.12).mean() > 0.7
    return bool(is_regular or alike.sum() > max(3, weeks / 4) or lengths[alike].sum() > weeks / 3)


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
    # In the log's first week, all that came before stands in for the same slots.
    earlier = np.median(before) if before else counts[launch : outage.first].sum()
    return float(min(earlier, max(after, default=earlier)))


def missing_slots(outages: Sequence[Outage], weeks: int, slots: int) -> NDArray[np.bool_]:
    """Return a (weeks, slots) mask that is True where logging was down."""
    missing = np.zeros(weeks * slots, bool)
    for outage in outages:
        missing[max(outage.first, 0) : max(outage.end, 0)] = True
    return missing.reshape(weeks, slots)


def without_gaps(sequence: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """Return a (users, weeks, slots) sequence in which each slot has only its observed weeks.

    The last week then holds each slot's latest observed value, and zeros pad the oldest weeks.
    """
    if not missing.any():
        return sequence
    order = np.argsort(~missing, axis=0, kind="stable")
    return np.take_along_axis(np.where(missing, 0, sequence), order[None], axis=1)


def with_gaps(sequence: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """Undo `without_gaps`: put each value back in its week, with NaN where none was observed."""
    order = np.argsort(~missing, axis=0, kind="stable").argsort(axis=0)
    return np.where(missing, np.float32("nan"), np.take_along_axis(sequence, order[None], axis=1))


def outage_note(outage: Outage, calendar: Calendar, first_week: int) -> str:
    """Return the note that tells the user when logging was down."""
    return (
        f"The log is silent {outage.span(calendar, first_week)}. That is taken as missing data: it "
        f"gives no labels, and features count only the observed time. {IF_REAL}"
    )
