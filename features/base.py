"""What a feature builder is, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, Generic

import numpy as np
import polars as pl
from numpy.typing import NDArray
from typing_extensions import TypeVar

from primetime.competition.log.history import History
from primetime.competition.scoring.objectives import SLOT

__all__ = ["CATEGORY", "Array", "Builder", "Features", "History", "State"]

Array = NDArray[Any]
State = Mapping[str, pl.DataFrame]
# A column whose name ends so holds the codes of categories: 0 for the most common, and so on.
CATEGORY = ":category"
# A column whose name ends so is kept with the features, but no model sees it.
NOT_A_FEATURE = ":id"
Shown = TypeVar("Shown", default=History)


@dataclass(frozen=True)
class Features:
    """Named arrays of features, whose first axis follows `users`.

    Attributes
    ----------
    users : numpy.ndarray
        Primetime's numbers for the rows. A builder passes `data.users`.
    columns : dict of str to numpy.ndarray
        An array is (users,), (users, slots) for a value for each slot to predict, or (users, weeks,
        slots) for a sequence, oldest week first. For videos it is (rows,), or (rows, length) for
        the codes of a text. NaN is a missing value.
    axes : dict of str to str
        The name of a column's second axis, where that is not "slot".

    Examples
    --------
    >>> features = Features(np.array([4, 7]), {"events": np.array([10.0, 3.0])})
    >>> features.of(np.array([7])).columns
    {'events': array([3.])}
    """

    users: NDArray[np.int32]
    columns: Mapping[str, Array]
    axes: Mapping[str, str | None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.users)

    def axis(self, name: str) -> str | None:
        """Return the name of a column's second axis, or None if it has one value a row."""
        return self.axes.get(name, SLOT) if self.columns[name].ndim > 1 else None

    def with_columns(self, columns: Mapping[str, Array]) -> "Features":
        """Return the same rows with these columns, whose axes keep their names."""
        return replace(self, columns=columns)

    def rows(self, chosen: Array | slice) -> "Features":
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return Features(self.users[chosen], columns, self.axes)

    def of(self, users: NDArray[np.int32]) -> "Features":
        """Return the rows of these users, in the order given."""
        order = np.argsort(self.users)
        rows = order[np.searchsorted(self.users, users, sorter=order) % len(order)]
        if not np.array_equal(self.users[rows], users):
            raise KeyError("some users have no features")
        return self.rows(rows)

    def one_hot(self, most: int = 12) -> "Features":
        """Return the features with each category column as flags of its `most` common values."""
        columns: dict[str, Array] = {}
        for name, values in self.columns.items():
            if name.endswith(CATEGORY):
                columns |= {f"{name}={code}": (values == code).astype("u1") for code in range(most)}
            else:
                columns[name] = values
        return self.with_columns(columns)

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
    """The base class of feature builders, which turn a history into features.

    Define `transform`, and `fit` if there is something to learn from all users' events. The `data`
    that both get holds no event from `cutoff` on.

    Parameters
    ----------
    seed : int, default 0
        The seed for whatever the builder draws at random.

    Attributes
    ----------
    needs : tuple of str
        The optional columns that must be in `data.has`.
    pretrains : bool
        Set it to False if the columns change their meaning with each fit, as embeddings do. They
        then serve the label week only.
    seeded : bool
        Set it to False if the result does not depend on `self.seed`. Another seed will then not
        rebuild it.
    axis : str
        What the second axis of its (users, n) columns stands for: "slot", or "candidate".

    Examples
    --------
    >>> class Events(Builder):
    ...     def transform(self, state, data, cutoff):
    ...         return Features(data.users, {"events": data.counts.sum(axis=(1, 2))})
    >>> from primetime import api
    >>> from primetime.kinds import load_task
    >>> task = load_task(api.init(api.simulate("demo", users=60)).parent)
    >>> data = task.history(task.train)
    >>> list(Events().transform({}, data, data.cutoff).columns)
    ['events']
    """

    reads: ClassVar[type] = History
    needs: ClassVar[tuple[str, ...]] = ()
    pretrains: ClassVar[bool] = True
    seeded: ClassVar[bool] = True
    axis: ClassVar[str] = SLOT
    # Whether it reads side tables or keys of competition.toml. A user's builder is assumed to.
    reads_side_inputs: ClassVar[bool] = False
    # Whether its state only says which columns to make, and holds nothing else of other users.
    only_chooses_columns: ClassVar[bool] = False
    # Whether its state is fitted again at the cutoff to predict from, as a list of hits must be.
    refits: ClassVar[bool] = False
    # The beginnings of the names of columns that always differ between periods, as dates do.
    always_drifts: ClassVar[tuple[str, ...]] = ()

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, data: Shown, cutoff: datetime) -> State:
        """Return the tables learned from all users' events.

        Loop over `data.blocks()` to save memory.
        """
        return {}

    @cached_property
    def states(self) -> dict[tuple[str, datetime], State]:
        """Return the states that were learned at checkpoints, which a period's blocks share."""
        return {}

    @property
    def learns_across_users(self) -> bool:
        """Return whether its state must come from before each row's own cutoff."""
        return type(self).fit is not Builder.fit and not self.only_chooses_columns

    @abstractmethod
    def transform(self, state: State, data: Shown, cutoff: datetime) -> Features:
        """Return the features of `data.users`, which is one block of users at a time."""

    def named(self, users: NDArray[np.int32], columns: Mapping[str, Array]) -> Features:
        """Return this builder's columns as features, with the name of their second axis."""
        return Features(users, columns, {n: self.axis for n, v in columns.items() if v.ndim == 2})

    def describe(self, state: State) -> list[str]:
        """Return the lines that `primetime features` prints about the state."""
        return []

    def tables(self, state: State) -> Mapping[str, Callable[[], pl.DataFrame]]:
        """Return the tables that `primetime export DIR SET:TABLE` writes, each made on request."""
        return {name: table.clone for name, table in state.items()}
