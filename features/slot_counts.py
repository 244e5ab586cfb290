"""Events in each slot, counted where they began."""

from datetime import datetime

import numpy as np

from primetime.competition.calendar import slot_of
from primetime.features.base import Array, Builder, Features, History, State


def by_start(data: History, weight: str | None = None) -> Array:
    """(users, weeks, slots). An event that began before the history counts in its first slot."""
    slots = np.maximum(slot_of(data.column("start"), data.edges), data.first_slot)
    return data.tally(data.column("row"), slots, data.column(weight) if weight else None)


class SlotCounts(Builder):
    seeded = False

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        return Features(data.users, {"time_slot": by_start(data).astype(np.int32)})
