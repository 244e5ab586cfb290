"""Events in each slot, counted where they began."""

from datetime import datetime

import numpy as np

from primetime.competition.calendar import slot_of
from primetime.features.base import Array, Builder, Features, History, State


def by_start(data: History, weight: str | None = None) -> Array:
    """Return (users, weeks, slots) sums by start time. Earlier starts count in the first slot."""
    slots = np.maximum(slot_of(data.column("start"), data.edges), data.first_slot)
    return data.tally(data.column("row"), slots, data.column(weight) if weight else None)


class SlotCounts(Builder):
    """A builder of the number of events that began in each past slot."""

    needs = ("one cutoff",)
    seeded = False

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        return Features(data.users, {"time_slot": by_start(data).astype(np.int32)})
