"""Seconds played, split across the slots that the event ran through."""

from datetime import datetime

import numpy as np

from primetime.competition.calendar import SECOND, slot_of
from primetime.features.base import Builder, Features, History, State


class DurationSplit(Builder):
    """A builder of the seconds played in each slot. Seconds before the history are left out."""

    needs = ("duration", "one cutoff")
    seeded = False

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        row, stop, last = (data.column(name) for name in ("row", "time", "slot"))
        start = np.maximum(data.column("start"), data.edges[data.first_slot])
        seconds = data.tally(row, last, (stop - np.maximum(start, data.edges.take(last))) / SECOND)
        # Few events began in an earlier slot. Each of those has a piece in every slot on the way.
        long = np.flatnonzero(start < data.edges.take(last))
        first = slot_of(start[long], data.edges)
        pieces = last[long] - first
        event = np.repeat(long, pieces)
        slot = np.arange(len(event)) + np.repeat(first - pieces.cumsum() + pieces, pieces)
        inside = data.edges[slot + 1] - np.maximum(start[event], data.edges[slot])
        np.add.at(seconds.reshape(len(seconds), -1), (row[event], slot), inside / SECOND)
        return Features(data.users, {"time_slot": seconds})
