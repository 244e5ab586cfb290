"""What a feature builder is, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Generic

import numpy as np
import polars as pl
from numpy.typing import NDArray
from typing_extensions import TypeVar

from primetime.competition.history import History

__all__ = ["Array", "Builder", "Features", "History", "State"]

Array = NDArray[Any]
State = Mapping[str, pl.DataFrame]
Shown = TypeVar("Shown", default=History)


@dataclass(frozen=True)
class Features:
    """Named arrays whose first axis follows `users`. NaN is a missing value.

    An array is (users,), (users, slots) for a value for each slot to predict, or
    (users, weeks, slots) for a sequence, oldest week first. For videos it is (rows,), or
    (rows, length) for the codes of a text.
    """

    users: NDArray[np.int32]
    columns: Mapping[str, Array]

    def __len__(self) -> int:
        return len(self.users)

    def rows(self, chosen: Array | slice) -> "Features":
        return Features(self.users[chosen], {n: v[chosen] for n, v in self.columns.items()})

    def of(self, users: NDArray[np.int32]) -> "Features":
        """Return the rows of these users, in the order given."""
        order = np.argsort(self.users)
        rows = order[np.searchsorted(self.users, users, sorter=order) % len(order)]
        if not np.array_equal(self.users[rows], users):
            raise KeyError("some users have no features")
        return self.rows(rows)

    def with_axes(self, axes: int) -> dict[str, Array]:
        return {name: values for name, values in self.columns.items() if values.ndim == axes}

    def flat(self) -> dict[str, Array]:
        """Return every value as a named (users,) column. A sequence runs oldest first."""
        flat = {}
        for name, values in self.columns.items():
            if values.ndim == 1:
                flat[name] = values
            else:
                wide = values.reshape(len(values), -1)
                flat |= {f"{name}_{at}": wide[:, at] for at in range(wide.shape[1])}
        return flat


class Builder(ABC, Generic[Shown]):
    """Turns a history into features. `data` holds no event from `cutoff` on.

    `needs` names what must be in `data.has`. Clear `pretrains` if the columns change their meaning
    with each fit, as embeddings do: they then serve the label week only. Clear `seeded` if the
    result does not depend on `self.seed`, and another seed will not rebuild it.
    """

    reads: ClassVar[type] = History
    needs: ClassVar[tuple[str, ...]] = ()
    pretrains: ClassVar[bool] = True
    seeded: ClassVar[bool] = True
    # The beginnings of the names of columns that always differ between periods, as dates do.
    always_drifts: ClassVar[tuple[str, ...]] = ()

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, data: Shown, cutoff: datetime) -> State:
        """Return the tables learned from all users' events.

        Loop over `data.blocks()` to save memory.
        """
        return {}

    @abstractmethod
    def transform(self, state: State, data: Shown, cutoff: datetime) -> Features:
        """Return the features of `data.users`, which is one block of users at a time."""

    def describe(self, state: State) -> list[str]:
        """Return the lines that `primetime features` prints about the state."""
        return []

    def tables(self, state: State) -> Mapping[str, Callable[[], pl.DataFrame]]:
        """Return the tables that `primetime export DIR SET:TABLE` can write, each made on
        request.
        """
        return {name: table.clone for name, table in state.items()}
