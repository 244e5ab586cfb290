"""Cut what a compact network reads into batches of cells: pairs of a user and an output."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from primetime.models.base import Array, Features
from primetime.models.fitting.scaling import scaled_cells
from primetime.models.networks.history import related_groups

_PREDICT_CELLS, _PREDICT_USERS = 60_000, 2000


@dataclass(frozen=True)
class Inputs:
    """All users' inputs.

    `users` has the arrays with a row a user. The features in `per_output` are scaled only in the
    cells that are asked for. `slot_rates` are the history's rates, where the outputs are slots.
    """

    users: Mapping[str, Array]
    slot_rates: Array | None
    per_output: Features
    scaler: dict[str, Any]
    outputs: int

    def __len__(self) -> int:
        return len(self.per_output)

    def rows(self, chosen: Array | slice) -> "Inputs":
        return replace(
            self,
            users={name: values[chosen] for name, values in self.users.items()},
            slot_rates=None if self.slot_rates is None else self.slot_rates[chosen],
            per_output=self.per_output.rows(chosen),
        )

    def cells(self, chosen: Array) -> "Cells":
        """Return the cells that are True in a (users, outputs) mask."""
        columns = at_least_one(scaled_cells(self.per_output, self.scaler, chosen))
        output = (np.flatnonzero(chosen) % self.outputs).astype(np.int32)
        return Cells(self, np.r_[0, chosen.sum(axis=1).cumsum()], output, columns)

    def batches(self) -> Iterator[dict[str, Array]]:
        """Yield every cell, user by user, in batches that take little memory."""
        size = min(max(_PREDICT_CELLS // self.outputs, 1), _PREDICT_USERS)
        for first in range(0, len(self), size):
            some = self.rows(slice(first, first + size))
            cells = some.cells(np.ones((len(some), self.outputs), bool))
            yield cells.batch(np.arange(len(some)))[0]


@dataclass(frozen=True)
class Cells:
    """Some cells of the (users, outputs) grid, user by user.

    User `n` owns the rows from `bounds[n]` to `bounds[n + 1]` of `output` and `columns`.
    """

    inputs: Inputs
    bounds: Array
    output: Array
    columns: Array

    def batch(self, users: Array) -> tuple[dict[str, Array], Array]:
        """Return the network's inputs for these users' cells, and the places of those cells.

        Besides the users' arrays, each cell has its user's `row` in those, its `output`, and its
        own columns in `per_cell`.
        """
        sizes = self.bounds[users + 1] - self.bounds[users]
        row = np.repeat(np.arange(len(users), dtype=np.int32), sizes)
        places = np.arange(len(row)) + (self.bounds[users] - (sizes.cumsum() - sizes))[row]
        output, columns = self.output[places], self.columns.take(places, axis=0)
        if (rates := self.inputs.slot_rates) is not None:
            groups = related_groups(self.inputs.outputs)[output]
            columns = np.hstack([rates[users[row, None], groups].reshape(len(row), -1), columns])
        own = {name: values[users] for name, values in self.inputs.users.items()}
        return own | {"row": row, "output": output, "per_cell": columns}, places


def at_least_one(columns: Array) -> Array:
    """Return the matrix, or a column of zeros if it has none, so that no layer is empty."""
    return columns if columns.shape[1] else np.zeros((len(columns), 1), np.float32)
