"""What a compact network reads. All that has no weights to learn is worked out here, once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from primetime.models.base import Array, Features
from primetime.models.fitting.scaling import scaled_cells
from primetime.models.networks.weights import HALF_LIVES, RECENT_WEEKS, WEEKS
from primetime.runtime.prefetch import map_in_threads

MOST_COUNTED = 60_000
_CHUNK_USERS = 256
_EIGHT_WEEKS = HALF_LIVES.index(8)
_LEAST_RATE = np.float32(0.004)


class UserInputs(NamedTuple):
    """The inputs that have a row for each user.

    `rates` has decayed means of each slot, then of each part of the day, of each weekday and of
    the whole week. `days` and `weeks` are the sums of each day and each week, oldest first.
    """

    rates: Array
    days: Array
    weeks: Array
    plain: Array
    late: Array

    def rows(self, chosen: Array | slice) -> "UserInputs":
        return UserInputs(*(values[chosen] for values in self))


@dataclass(frozen=True)
class Cells:
    """Some cells of the (users, outputs) grid, user by user.

    User `n` owns the rows from `bounds[n]` to `bounds[n + 1]` of `output` and `columns`.
    """

    users: UserInputs
    bounds: Array
    output: Array
    columns: Array

    def batch(self, rows: Array) -> tuple[list[Array], Array]:
        """Return the network's arguments for these users' cells, and the places of those cells."""
        sizes = self.bounds[rows + 1] - self.bounds[rows]
        user = np.repeat(np.arange(len(rows), dtype=np.int32), sizes)
        places = np.arange(len(user)) + (self.bounds[rows] - (sizes.cumsum() - sizes))[user]
        own = self.output.take(places), self.columns.take(places, axis=0)
        return [*self.users.rows(rows), user, *own], places


@dataclass(frozen=True)
class Inputs:
    """All users' inputs. Those for each output are scaled only in the cells that are asked for."""

    users: UserInputs
    per_output: Features
    scaler: dict[str, Any]
    outputs: int
    slots: int

    def __len__(self) -> int:
        return len(self.per_output)

    def rows(self, chosen: Array | slice) -> "Inputs":
        return replace(self, users=self.users.rows(chosen), per_output=self.per_output.rows(chosen))

    def cells(self, chosen: Array | None = None) -> Cells:
        """Return the cells that are True in a (users, outputs) mask, or else all."""
        chosen = np.ones((len(self), self.outputs), bool) if chosen is None else chosen
        columns = at_least_one(scaled_cells(self.per_output, self.scaler, chosen))
        output = (np.flatnonzero(chosen) % self.outputs).astype(np.int32)
        return Cells(self.users, np.r_[0, chosen.sum(axis=1).cumsum()], output, columns)

    def rough_margin(self) -> Array:
        """Return rough (users, slots) log odds, from the rates of each slot and those like it."""
        slots, rates = self.slots, np.exp((self.users.rates[..., _EIGHT_WEEKS] - 1.5) * 2)
        parts = np.tile(rates[:, slots : slots + slots // 7], 7)
        return np.asarray(np.log((rates[:, :slots] + parts + rates[:, -1:]) / 3))


def summarised(
    sequences: Sequence[Array], half_lives: Array, every_day: bool
) -> tuple[Array, Array, Array]:
    """Return the `rates`, `days` and `weeks` of (users, weeks, slots) sequences.

    Without `every_day`, only the days of the latest weeks are kept.
    """
    users, age = len(sequences[0]), np.arange(WEEKS)[::-1]
    decays = (0.5 ** (age / half_lives[:, None])).astype(np.float32)
    kept = WEEKS if every_day else RECENT_WEEKS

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
        # Rates span orders of magnitude, and log odds follow their log.
        logs = (np.log(means + _LEAST_RATE) / 2 + 1.5).reshape(*rates.shape[:3], -1)
        return (
            logs.transpose(1, 3, 0, 2).reshape(len(begun), groups.shape[1], -1),
            np.moveaxis(days[:, :, -kept:], 0, -1),
            np.moveaxis(np.log1p(weeks), 0, -1),
        )

    whole = [np.empty((users, *one.shape[1:]), np.float32) for one in summary(slice(1))]

    def fill(first: int) -> None:
        rows = slice(first, first + _CHUNK_USERS)
        for values, part in zip(whole, summary(rows), strict=True):
            values[rows] = part

    list(map_in_threads(fill, range(0, users, _CHUNK_USERS)))
    return whole[0], whole[1], whole[2]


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


def at_least_one(columns: Array) -> Array:
    """Return the matrix, or a column of zeros if it has none, so that no layer is empty."""
    return columns if columns.shape[1] else np.zeros((len(columns), 1), np.float32)
