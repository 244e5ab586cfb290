"""Bring features to a range that linear models and networks can learn from."""

from typing import Any, NamedTuple

import numpy as np

from primetime.models.base import Array, Features
from primetime.runtime.prefetch import map_in_threads

_SAMPLE_USERS = 4000
_CHUNK_ROWS = 8192


class Scaler(NamedTuple):
    """A scaler that standardises the columns on a matrix's last axis, with one value per column.

    Values are first held between `low` and `high`, and squeezed by a log past their `knee`, if they
    have one. A missing value becomes 0, and a `gappy` column gets a second one that flags those.
    """

    mean: Array
    deviation: Array
    low: Array
    high: Array
    gappy: Array
    knee: Array | None = None

    @classmethod
    def fit(cls, matrix: Array) -> "Scaler":
        """Return a scaler that clips values to the range seen, which later dates always exceed."""
        known = np.ma.masked_invalid(matrix.astype(np.float64))
        low, high = known.min(axis=0).filled(0), known.max(axis=0).filled(0)
        # A rare flag would otherwise be blown up.
        deviation = np.maximum(known.std(axis=0).filled(1), np.where(high - low == 1, 0.3, 1e-6))
        return cls(known.mean(axis=0).filled(0), deviation, low, high, np.isnan(matrix).max(axis=0))

    @classmethod
    def fit_skewed(cls, matrix: Array) -> "Scaler":
        """Return a scaler that squeezes each column by a log past its usual size."""
        sample = matrix[:: max(len(matrix) // (5 * _SAMPLE_USERS), 1)]
        knee, mean, deviation = np.array([_moments(column) for column in sample.T]).T
        return cls(mean, deviation, mean, mean, np.isnan(sample).max(axis=0), knee)

    def as_array(self) -> Array:
        return np.array(self[:5])

    def __call__(self, matrix: Array) -> Array:
        if self.knee is None:
            held = matrix.clip(self.low, self.high)
            known = np.nan_to_num((held - self.mean) / self.deviation).clip(-5, 5)
        else:
            known = squeezed(matrix, self.knee, self.mean, self.deviation)
        return np.concatenate([known, np.isnan(matrix[..., self.gappy > 0])], -1, dtype=np.float32)


def fit_skewed(features: Features) -> dict[str, Any]:
    """Return each feature's knee, mean and deviation, and which have gaps, in JSON's types."""
    sample = features.rows(slice(None, None, max(len(features) // _SAMPLE_USERS, 1)))
    return {
        "moments": {name: _moments(values) for name, values in sample.columns.items()},
        "gappy": [name for name, values in sample.columns.items() if np.isnan(values).any()],
    }


def _moments(values: Array) -> list[float]:
    """Return the knee, and the mean and deviation of the values once they are squeezed."""
    known = values[~np.isnan(values)].astype(np.float64)
    sizes = np.abs(known[known != 0])
    knee = 1.0
    if len(sizes):
        # One huge value, such as a bot's, would otherwise move the knee past all the others.
        usual, high = np.quantile(sizes, [0.5, 0.95])
        knee = max(usual / 4, sizes.clip(max=100 * high).mean() / 20)
    logs = np.arcsinh(known / knee) if len(known) else np.zeros(1)
    return [float(knee), float(logs.mean()), float(logs.std() + 1e-3)]


def squeezed(values: Array, knee: Any, mean: Any, deviation: Any) -> Array:
    """Return standardised values, squeezed by a log past their knee. A missing one becomes 0."""
    found: Array = np.divide(values, knee, dtype=np.float32)
    np.arcsinh(found, out=found)
    found -= np.float32(mean)
    found /= np.float32(deviation)
    np.copyto(found, 0, where=np.isnan(found))
    return found.clip(-6, 6, out=found)


def scaled_names(
    features: Features, fitted: dict[str, Any], shape: tuple[int, ...]
) -> list[tuple[str, bool]]:
    """Return the feature behind each column of `scaled`, and whether the column flags its gaps."""
    names = [name for name in fitted["moments"] if features.columns[name].shape[1:] == shape]
    return [(n, False) for n in names] + [(n, True) for n in names if n in fitted["gappy"]]


def scaled(features: Features, fitted: dict[str, Any]) -> Array:
    """Return the features that have one value a user, scaled as by `fit_skewed`, as a matrix."""
    names = scaled_names(features, fitted, ())
    return _matrix(features, fitted, names, np.arange(len(features)))


def scaled_cells(features: Features, fitted: dict[str, Any], cells: Array) -> Array:
    """Return the features that have a value for each output, scaled as by `fit_skewed`.

    The matrix has a row for each cell that is True in the (users, outputs) mask.
    """
    names = scaled_names(features, fitted, cells.shape[1:])
    return _matrix(features, fitted, names, np.flatnonzero(cells))


def _matrix(
    features: Features, fitted: dict[str, Any], names: list[tuple[str, bool]], places: Array
) -> Array:
    matrix = np.empty((len(places), len(names)), np.float32)
    lines = [features.columns[name].reshape(-1) for name, _ in names]
    moments = np.array([fitted["moments"][name] for name, _ in names], np.float32).T[..., None]
    is_gap = np.array([flag for _, flag in names])

    def fill(first: int) -> None:
        rows = slice(first, first + _CHUNK_ROWS)
        values = np.array([line.take(places[rows]) for line in lines], np.float32)
        found = squeezed(values, *moments)
        found[is_gap] = np.isnan(values[is_gap])
        matrix[rows] = found.T

    list(map_in_threads(fill, range(0, len(places) if names else 0, _CHUNK_ROWS)))
    return matrix
