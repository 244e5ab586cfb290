"""The competition's own target, in the horizons before the cutoff."""

from datetime import datetime
from typing import Any

import numpy as np

from primetime.competition.tasks.targets import target_values
from primetime.features.base import Array, Builder, Features, History, State

_HORIZONS = 4


class PastTarget(Builder):
    """A builder of what the target was for each user in the latest observed horizons."""

    needs = ("target",)
    seeded = False
    reads_side_inputs = True

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        spec: Any = data.spec
        past: list[Array] = []
        while len(past) < _HORIZONS:
            if data.missing[-spec.span :].any():
                data = data.as_of(data.week - 1)
            else:
                past.append(target_values(data, spec))
                data = data.as_of(data.week - spec.span)
        mean = np.average(past, axis=0, weights=0.7 ** np.arange(_HORIZONS))
        return Features(data.users, {"last": past[0], "before_last": past[1], "mean": mean})
