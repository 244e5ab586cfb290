"""Rows: the things to predict. Each has an id, a user and a cutoff, and may have an item."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Rows:
    """All rows of one period, by row number, in the order of their users and then their cutoffs.

    Attributes
    ----------
    ids : polars.Series
        Each row's own id.
    users : numpy.ndarray
        The number of each row's user.
    bounds : list of int
        The first row of each block, and then the number of all rows. A block fits in memory.
    lead : numpy.ndarray or None
        The microseconds by which each row's own cutoff precedes the period's, if any does.
    items : polars.Series or None
        Each row's title, where a row is a pair of a user and a title.
    columns : polars.DataFrame or None
        The rows' own further columns.
    checkpoint_days : int
        The days between two checkpoints, at which things are learned across users. With 0, each
        row's own cutoff is one.
    """

    ids: pl.Series
    users: NDArray[np.int32]
    bounds: list[int]
    lead: NDArray[np.int64] | None = None
    items: pl.Series | None = None
    columns: pl.DataFrame | None = None
    checkpoint_days: int = 0

    @classmethod
    def of_users(cls, ids: pl.Series, bounds: list[int]) -> "Rows":
        """Return one row for each user, at the period's cutoff. Its number is the user's."""
        return cls(ids, np.arange(len(ids), dtype=np.int32), bounds)

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def leads(self) -> NDArray[np.int64]:
        """Return `lead`, which is 0 for all rows if they share the period's cutoff."""
        return np.zeros(len(self), np.int64) if self.lead is None else self.lead
