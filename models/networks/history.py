"""Summarise sequences of weeks x slots for a compact network. Nothing here has weights to learn."""

from collections.abc import Sequence

import numpy as np

from primetime.features.rates import decay
from primetime.models.base import Array
from primetime.runtime.prefetch import map_in_threads

WEEKS = 32
HALF_LIVES = (1.0, 3.0, 8.0, 30.0)
MOST_COUNTED = 60_000
_CHUNK_USERS = 256
# Rates span orders of magnitude, so they are given as logs, scaled and shifted to lie around 0.
_LEAST_RATE, _LOG_SCALE, _LOG_SHIFT = np.float32(0.004), 2, 1.5


def summarised(
    sequences: Sequence[Array], half_lives: Sequence[float], daily_weeks: int
) -> tuple[Array, Array, Array]:
    """Return the rates, days and weeks of (users, weeks, slots) sequences, oldest first.

    Each sequence gives two channels: whether a slot was active, and the log of its count. The
    rates are (users, groups, channels x half-lives) decayed means of each slot, then of each part
    of the day, of each weekday and of the whole week. The days are (users, 7 x `daily_weeks`,
    channels) sums, and the weeks (users, `WEEKS`, channels) logs of sums.
    """
    users = len(sequences[0])
    decays = np.stack([decay(WEEKS, half_life) for half_life in half_lives])

    def summary(rows: slice) -> tuple[Array, Array, Array]:
        grid = _grid([values[rows, -WEEKS:] for values in sequences])
        slots = grid.shape[3]
        by_day = np.eye(7, dtype=np.float32).repeat(slots // 7, axis=0)
        days = (grid.reshape(-1, slots) @ by_day).reshape(*grid.shape[:3], 7)
        weeks = days @ np.ones(7, np.float32)
        # A user's means begin with their first active week.
        begun = np.maximum.accumulate(weeks.any(axis=0), axis=1).astype(np.float32)
        rates = decays @ grid / np.maximum(begun @ decays.T, 1)[..., None]
        by_part = np.tile(np.eye(slots // 7), (7, 1))
        groups = np.hstack([np.eye(slots), by_part, by_day, np.ones((slots, 1))])
        means = rates.reshape(-1, slots) @ (groups / groups.sum(axis=0)).astype(np.float32)
        logs = (np.log(means + _LEAST_RATE) / _LOG_SCALE + _LOG_SHIFT).reshape(*rates.shape[:3], -1)
        return (
            logs.transpose(1, 3, 0, 2).reshape(len(begun), groups.shape[1], -1),
            np.moveaxis(days[:, :, -daily_weeks:].reshape(*grid.shape[:2], -1), 0, -1),
            np.moveaxis(np.log1p(weeks), 0, -1),
        )

    whole = [np.empty((users, *one.shape[1:]), np.float32) for one in summary(slice(1))]

    def fill(first: int) -> None:
        rows = slice(first, first + _CHUNK_USERS)
        for values, part in zip(whole, summary(rows), strict=True):
            values[rows] = part

    list(map_in_threads(fill, range(0, users, _CHUNK_USERS)))
    return whole[0], whole[1], whole[2]


def related_groups(slots: int) -> Array:
    """Return each slot's five groups among the rates.

    They are the slot before, its own, the next, its part of the day and its weekday.
    """
    slot, parts = np.arange(slots), slots // 7
    near = [(slot + step) % slots for step in (-1, 0, 1)]
    return np.stack([*near, slots + slot % parts, slots + parts + slot // parts], axis=1)


def rough_margin(rates: Array, slots: int) -> Array:
    """Return rough (users, slots) log odds, from the rates of each slot and of those like it."""
    means = np.exp((rates[..., HALF_LIVES.index(8)] - _LOG_SHIFT) * _LOG_SCALE)
    part_of_day = np.tile(means[:, slots : slots + slots // 7], 7)
    return np.asarray(np.log((means[:, :slots] + part_of_day + means[:, -1:]) / 3))


def _grid(sequences: Sequence[Array]) -> Array:
    """Return (channels, users, WEEKS, slots): each sequence capped at 1, and then their logs."""
    users, _, slots = sequences[0].shape
    grid = np.zeros((2, len(sequences), users, WEEKS, slots), np.float32)
    for counts, values in zip(grid[1], sequences, strict=True):
        counts[:, -values.shape[1] :] = values
    np.fmin(np.fmax(grid[1], 0, out=grid[1]), MOST_COUNTED, out=grid[1])
    np.minimum(grid[1], 1, out=grid[0])
    np.log1p(grid[1], out=grid[1])
    grid[1] /= 2
    return grid.reshape(-1, users, WEEKS, slots)
