"""Bring skewed features to a range that linear models and networks can learn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from primetime.models.base import Array, Features

_SAMPLE_USERS = 4000
_CHUNK_USERS = 2048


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
        scaled = np.empty((len(features), *shape, len(names) + len(gappy)), kind)
        for at in range(0, len(features) if names else 0, _CHUNK_USERS):
            columns = features.rows(slice(at, at + _CHUNK_USERS)).columns
            parts = [self._scaled(name, columns[name]) for name in names]
            parts += [np.isnan(columns[name]) for name in gappy]
            scaled[at : at + _CHUNK_USERS] = np.stack(parts, axis=-1)
        return scaled

    def _scaled(self, name: str, values: Array) -> Array:
        knee, mean, deviation = self.moments[name]
        squeezed = np.arcsinh(values.astype(np.float32) / knee)
        scaled: Array = np.nan_to_num((squeezed - mean) / deviation).clip(-6, 6)
        return scaled
