"""KKTV's light data: whether any event's time falls in each slot."""

from datetime import datetime

import numpy as np

from primetime.features.base import Builder, Features, History, State


class Light(Builder):
    """A builder of one flag for each past slot: whether the user had an event in it."""

    seeded = False

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        return Features(data.users, {"time_slot": (data.counts > 0).astype(np.uint8)})
