"""Events in each slot, counted where they began."""

from datetime import datetime

import numpy as np

from primetime.competition.calendar import slot_of
from primetime.features.base import Array, Builder, Features, History, State


def by_start(data: History, weight: str | None = None) -> Array:
    """(users, weeks, slots). An event that began before the history counts in its first slot."""
    events = data.events("row", "start", *([weight] if weight else []))
    first = -data.week * data.slots
    slots = np.maximum(slot_of(events["start"].to_numpy(), data.edges), first)
    return data.tally(
        events["row"].to_numpy(), slots, events[weight].to_numpy() if weight else None
    )


class SlotCounts(Builder):
    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        return Features(data.users, {"time_slot": by_start(data).astype(np.int32)})
