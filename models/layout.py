"""Features as matrices: wide, with a row a user, or long, with a row a user and slot."""

from collections.abc import Callable, Collection

import numpy as np

from primetime.models.base import Array, Features
from primetime.runtime.errors import PrimetimeError

LAGS = 8
_CHUNK_USERS = 4096


def wide(features: Features) -> Array:
    """Return a (users, columns) matrix with every value of every feature."""
    parts = [values.reshape(len(values), -1) for values in features.columns.values()]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def without_sequences(features: Features) -> Features:
    """Replace each sequence with eight weekly lags, of the row's own slot and the whole week."""
    columns = {}
    for name, values in features.columns.items():
        if values.ndim < 3:
            columns[name] = values
            continue
        for lag in range(1, min(LAGS, values.shape[1]) + 1):
            columns[f"{name}_{lag}w_ago"] = values[:, -lag]
            columns[f"{name}_total_{lag}w_ago"] = values[:, -lag].sum(axis=1)
    return features.with_columns(columns)


def for_outputs(features: Features, axis: str | None) -> Features:
    """Return the features for a table with a row for each user and output, without sequences.

    `axis` names the outputs. A column along another axis becomes its mean and its maximum.
    """
    columns: dict[str, Array] = {}
    features = without_sequences(features)
    for name, values in features.columns.items():
        if features.axis(name) in (None, axis):
            columns[name] = values
        else:
            columns |= {f"{name}_mean": values.mean(axis=1), f"{name}_max": values.max(axis=1)}
    return features.with_columns(columns)


def long(features: Features, cells: Array) -> Array:
    """Return a (cells, columns) matrix of the cells that are True in a (users, slots) mask.

    Its rows go user by user, and its first column is the slot.
    """
    row, slot = np.nonzero(cells)
    columns = without_sequences(features).columns.values()
    matrix = np.empty((len(row), len(columns) + 1), np.float32, order="F")
    matrix[:, 0] = slot
    for at, values in enumerate(columns, 1):
        matrix[:, at] = values[row] if values.ndim == 1 else values[cells]
    return matrix


def long_names(features: Features) -> list[str]:
    return ["slot", *without_sequences(features).columns]


def wide_contributions(features: Features, effects: Array) -> dict[str, Array]:
    """Sum (users, outputs, columns of `wide`) effects by the feature that they belong to."""
    ends = np.cumsum([values[0].size for values in features.columns.values()])
    parts = np.split(effects, ends, axis=2)
    return {name: part.sum(axis=2) for name, part in zip(features.columns, parts, strict=False)}


def each_cell(features: Features, slots: int, predict: Callable[[Array], Array]) -> Array:
    """Return (users, slots) results of `predict` on the long layout, a few users at a time."""
    chunks = (
        features.rows(slice(at, at + _CHUNK_USERS)) for at in range(0, len(features), _CHUNK_USERS)
    )
    parts = [predict(long(chunk, np.ones((len(chunk), slots), bool))) for chunk in chunks]
    return np.concatenate(parts).reshape(-1, slots)


def only(features: Features, names: Collection[str]) -> Features:
    return features.with_columns({name: features.columns[name] for name in names})


def first_sequence(features: Features) -> Array:
    """Return the first feature that is a (users, weeks, slots) sequence."""
    for values in features.with_axes(3).values():
        return values
    raise PrimetimeError("This model needs weeks of slots. Add light or slot_counts to --features.")
