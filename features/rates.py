"""Arithmetic on (users, weeks, slots) arrays that several builders share."""

from typing import Any

import numpy as np

from primetime.features.base import Array


def decay(steps: int, half_life: float) -> Array:
    """(steps,): weights, oldest first, that reach 1 in the latest step."""
    weights: Array = (0.5 ** (np.arange(steps)[::-1] / half_life)).astype(np.float32)
    return weights


def same_part(values: Array) -> Array:
    """(users, slots): the mean over the seven slots at the same time of day."""
    return np.tile(values.reshape(len(values), 7, -1).mean(axis=1), 7)


def same_day(values: Array) -> Array:
    """(users, slots): the mean over the slots of the same day."""
    days = values.reshape(len(values), 7, -1)
    return np.repeat(days.mean(axis=2), days.shape[2], axis=1)


def around(values: Array, distance: int) -> Array:
    """(users, slots): the mean of the two slots this far before and after, round the week."""
    mean: Array = (np.roll(values, distance, axis=1) + np.roll(values, -distance, axis=1)) / 2
    return mean


def ratio(above: Any, below: Any) -> Array:
    """NaN where `below` is 0."""
    quotient: Array = above / np.where(below == 0, np.nan, below)
    return quotient


def steps_since(active: Array) -> Array:
    """Steps along axis 1 since the last active one: 1 for the latest, NaN for none."""
    return np.where(active.any(axis=1), active[:, ::-1].argmax(axis=1) + 1, np.nan)


def user_means(row: Array, values: Array, users: int, weight: Array | None = None) -> Array:
    """(users,): the weighted mean of each one's values, NaN apart. NaN for a user without any."""
    weight = np.where(np.isnan(values), 0, 1 if weight is None else weight)
    return ratio(
        np.bincount(row, np.nan_to_num(values) * weight, users), np.bincount(row, weight, users)
    )
