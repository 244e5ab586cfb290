"""Arithmetic on (users, weeks, slots) arrays that several builders share."""

from typing import Any

import numpy as np

from primetime.competition.log.history import changes
from primetime.features.base import Array


def decay(steps: int, half_life: float) -> Array:
    """Return (steps,) exponential weights, oldest first, that reach 1 in the latest step."""
    weights: Array = (0.5 ** (np.arange(steps)[::-1] / half_life)).astype(np.float32)
    return weights


def same_part(values: Array) -> Array:
    """Return the (users, slots) mean over the seven slots at the same time of day."""
    return np.tile(values.reshape(len(values), 7, -1).mean(axis=1), 7)


def same_day(values: Array) -> Array:
    """Return the (users, slots) mean over the slots of the same day."""
    days = values.reshape(len(values), 7, -1)
    return np.repeat(days.mean(axis=2), days.shape[2], axis=1)


def around(values: Array, distance: int) -> Array:
    """Return the (users, slots) mean of the slots `distance` before and after, round the week."""
    mean: Array = (np.roll(values, distance, axis=1) + np.roll(values, -distance, axis=1)) / 2
    return mean


def ratio(above: Any, below: Any) -> Array:
    """Return `above / below`, with NaN where `below` is 0."""
    quotient: Array = above / np.where(below == 0, np.nan, below)
    return quotient


def steps_since(active: Array) -> Array:
    """Return the steps along axis 1 since the last active one: 1 for the latest, NaN for none."""
    return np.where(active.any(axis=1), active[:, ::-1].argmax(axis=1) + 1, np.nan)


def user_sums(row: Array, values: Array, users: int) -> Array:
    """Return the (users,) sum of each user's values. `row` must be sorted."""
    starts = np.searchsorted(row, np.arange(users + 1, dtype=row.dtype))
    some, sums = starts[:-1] < starts[1:], np.zeros(users)
    sums[some] = np.add.reduceat(values, starts[:-1][some], dtype=np.result_type(values, 1.0))
    return sums


def user_counts(row: Array, users: int) -> Array:
    """Return the (users,) number of times that each user occurs in `row`."""
    return np.diff(np.searchsorted(row, np.arange(users + 1, dtype=row.dtype)))


def user_means(row: Array, values: Array, users: int, weight: Array | None = None) -> Array:
    """Return the (users,) weighted mean of each user's values.

    NaN is skipped, and none gives NaN.
    """
    weight = np.ones(len(row), np.float32) if weight is None else weight
    if (missing := np.isnan(values)).any():
        values, weight = np.where(missing, 0, values), weight * ~missing
    return ratio(user_sums(row, values * weight, users), user_sums(row, weight, users))


def tallied(keys: Array) -> tuple[Array, Array]:
    """Return the distinct keys in order, and how often each occurs."""
    keys = np.sort(keys.astype(np.int32) if keys.max(initial=0) < 2**31 else keys)
    first = np.flatnonzero(changes(keys))
    return keys[first].astype(np.int64), np.diff(first, append=len(keys))
