"""Seconds played, all put in the slot where the event began."""

from datetime import datetime

from primetime.features.base import Builder, Features, History, State
from primetime.features.slot_counts import by_start


class DurationStart(Builder):
    """A builder of the seconds played, by the slot in which each event began."""

    needs = ("duration", "one cutoff")
    seeded = False

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        return Features(data.users, {"time_slot": by_start(data, "duration")})
