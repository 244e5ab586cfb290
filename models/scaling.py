"""Bring skewed features to a range that linear models and networks can learn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from primetime.models.base import Array, Features

_SAMPLE_USERS = 4000


@dataclass(frozen=True)
class Scaler:
    """For each column: the size past which it is squeezed by a log, a mean and a deviation.

    `gappy` names the columns that had missing values. Each gets a second column that flags them.
    """

    moments: dict[str, list[float]]
    gappy: list[str]

    @classmethod
    def fit(cls, features: Features) -> "Scaler":
        sample = features.rows(slice(None, None, max(len(features) // _SAMPLE_USERS, 1)))
        moments, gappy = {}, []
        for name, values in sample.columns.items():
            known = values[~np.isnan(values)].astype(np.float64)
            sizes = np.abs(known[known != 0])
            knee = max(np.quantile(sizes, 0.5) / 4, sizes.mean() / 20) if len(sizes) else 1
            squeezed = np.arcsinh(known / knee) if len(known) else np.zeros(1)
            moments[name] = [float(knee), float(squeezed.mean()), float(squeezed.std() + 1e-3)]
            gappy += [name] * (len(known) < values.size)
        return cls(moments, gappy)

    def __call__(
        self, features: Features, axes: int, shape: tuple[int, ...] = (), kind: Any = np.float32
    ) -> Array:
        """(users, *shape, columns): the columns that have this many axes. Missing values are 0."""
        names = [name for name in self.moments if features.columns[name].ndim == axes]
        gappy = [name for name in names if name in self.gappy]
        scaled = np.empty((len(names) + len(gappy), len(features), *shape), kind)
        for at, name in enumerate(names):
            knee, mean, deviation = self.moments[name]
            squeezed = np.arcsinh(features.columns[name].astype(np.float32) / knee)
            scaled[at] = np.nan_to_num((squeezed - mean) / deviation).clip(-6, 6)
        for at, name in enumerate(gappy, len(names)):
            scaled[at] = np.isnan(features.columns[name])
        return np.moveaxis(scaled, 0, -1)
