"""Seconds played, split across the slots that the event ran through."""

from datetime import datetime

import numpy as np

from primetime.competition.calendar import SECOND, slot_of
from primetime.features.base import Builder, Features, History, State


class DurationSplit(Builder):
    """Seconds from before the history are left out."""

    needs = ("duration",)

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        events = data.events("row", "start", "time", "slot")
        row, start, stop, last = (column.to_numpy() for column in events.iter_columns())
        start = np.maximum(start, data.edges[-data.week * data.slots])
        first = slot_of(start, data.edges)
        pieces = last - first + 1
        event = np.repeat(np.arange(len(row)), pieces)
        slot = np.arange(len(event)) + (first - pieces.cumsum() + pieces)[event]
        inside = np.minimum(stop[event], data.edges[slot + 1]) - np.maximum(
            start[event], data.edges[slot]
        )
        return Features(data.users, {"time_slot": data.tally(row[event], slot, inside / SECOND)})
