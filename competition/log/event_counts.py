"""The history's events as they come: clipped, counted, and in no order."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from primetime.competition.calendar import WEEK, slot_of
from primetime.competition.log.outages import Outage, find_outages
from primetime.competition.log.sources import Sources
from primetime.competition.reading.logs import Log, Part
from primetime.runtime.prefetch import prefetched
from primetime.runtime.progress import count

# Viewers are told apart by their number modulo this, which is enough to tell many from few.
_VIEWER_BUCKETS = 256


@dataclass(frozen=True)
class EventCounts:
    """What the history holds, for each user and for each slot.

    `events`, `first_slot`, `last_before` and `listed` are (users,). `first_slot` is the first slot
    of the history by which a user is known, or -1. Where `history_weeks` leaves out older events,
    `last_before` is the (negative) slot of a user's latest one, and otherwise NaN. `listed` marks
    those who occur before the cutoff at all, if only as a row of zeros. `slot_events` and
    `slot_viewers` are (2, slots of the history), for the users without labels and those with them.
    The second stops growing at a few hundred. `notes` say what was left out or clipped.
    """

    events: NDArray[np.int64]
    first_slot: NDArray[np.int32]
    last_before: NDArray[np.float64]
    listed: NDArray[np.bool_]
    slot_events: NDArray[np.int64]
    slot_viewers: NDArray[np.int64]
    notes: list[str]

    def outages(self, edges: NDArray[np.int64], slots: int) -> list[Outage]:
        """Return the stretches in which all users' events are missing."""
        return find_outages(self.slot_events.sum(0), self.slot_viewers.sum(0), edges, slots)


def count_events(
    sources: Sources, edges: NDArray[np.int64], labelled: NDArray[np.int32] | None = None
) -> EventCounts:
    users, slots = len(sources.users), len(edges) - 1
    slots_a_week = 7 * len(sources.spec.slot_starts)
    # The labelled users are counted in a second row of slots.
    row_start = np.zeros(users, np.int32)
    row_start[[] if labelled is None else labelled] = slots
    events, first_slot = np.zeros(users, np.int64), np.full(users, slots)
    listed, slot_events = np.zeros(users, bool), np.zeros(2 * slots, np.int64)
    last_before = np.full(users, np.nan)
    viewers = np.zeros(2 * slots * _VIEWER_BUCKETS, bool)
    tally = Counter(bad=sum(log.bad_rows for log in sources.logs))
    tally["unmet"] = sum(log.unmet for log in sources.logs)
    tally["repeated"] = sum(len(log.repeats) for log in sources.logs)
    for grid in sources.light:
        listed[sources.numbering(grid)["user"].to_numpy()] = True
    for _, part in prefetched(_parts(sources, edges)):
        kept, early = _within(part, edges), np.flatnonzero(part["time"] < edges[0])
        listed[part["user"][early]] = True
        # What comes before the log's beginning has a wrong date, such as one in 1970.
        old = early[part["time"][early] >= sources.timeline.first[0]] if len(early) else early
        weeks = (part["time"][old] - edges[0]) / WEEK
        np.fmax.at(last_before, part["user"][old], np.floor(weeks * slots_a_week))
        late = len(part["time"]) - len(kept["time"]) - len(early)
        tally.update(misdated=len(early) - len(old), old=len(old), late=late)
        slot = slot_of(kept["time"], edges)
        np.add.at(events, kept["user"], 1)
        np.minimum.at(first_slot, kept["user"], slot)
        slot += row_start.take(kept["user"])
        slot_events += np.bincount(slot, minlength=2 * slots)
        viewers[slot * _VIEWER_BUCKETS + (kept["user"] & (_VIEWER_BUCKETS - 1))] = True
        if "duration" in kept:
            tally.update(
                negative=int(np.count_nonzero(kept["duration"] < 0)),
                long=int(np.count_nonzero(kept["duration"] > sources.spec.max_duration)),
                unknown=int(np.count_nonzero(np.isnan(kept["duration"]))),
            )
    first_slot[last_before < 0] = 0
    seen = first_slot < slots
    return EventCounts(
        events,
        np.where(seen, first_slot, -1).astype(np.int32),
        last_before,
        listed | seen,
        slot_events.reshape(2, slots),
        viewers.reshape(2, slots, -1).sum(axis=2),
        _notes(tally, sources),
    )


def kept_events(sources: Sources, edges: NDArray[np.int64]) -> Iterator[tuple[Log | None, Part]]:
    """Yield the events from `edges[0]` up to `edges[-1]` in parts, each with its log.

    All have a duration.
    """
    for log, part in _parts(sources, edges):
        part = _within(part, edges)
        seconds = part.get("duration", np.zeros(len(part["time"]))).astype(np.float64)
        yield log, part | {"duration": np.minimum(np.fmax(seconds, 0), sources.spec.max_duration)}


def _parts(sources: Sources, edges: NDArray[np.int64]) -> Iterator[tuple[Log | None, Part]]:
    for log in sources.logs:
        yield from ((log, part) for part in sources.numbered(log))
    if not sources.logs:
        yield from ((None, part) for part in sources.light_events(edges))


def _within(part: Part, edges: NDArray[np.int64]) -> Part:
    inside = (part["time"] >= edges[0]) & (part["time"] < edges[-1])
    return part if inside.all() else {role: values[inside] for role, values in part.items()}


def _notes(tally: Mapping[str, int], sources: Sources) -> list[str]:
    hours = sources.spec.max_duration / 3600
    notes = {
        "bad": f"Dropped {count(tally['bad'], 'row')} that could not be read.",
        "unmet": f"Left out {count(tally['unmet'], 'row')} by where: {sources.spec.where}.",
        "repeated": f"Left out {count(tally['repeated'], 'row')} that another file holds too.",
        "misdated": f"Set aside {count(tally['misdated'], 'event')} dated years before all others.",
        "old": f"Of {count(tally['old'], 'event')} before the history, each user's last is used.",
        "late": f"Set aside {count(tally['late'], 'event')} from the cutoff on.",
        "negative": f"Clipped {count(tally['negative'], 'negative duration')} to 0.",
        "long": f"Clipped {count(tally['long'], 'duration')} to {hours:g} hours.",
        "unknown": f"Took {count(tally['unknown'], 'missing duration')} as 0.",
    }
    return [note for kind, note in notes.items() if tally[kind]]
