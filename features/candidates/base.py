"""What a source of candidates is, and what it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from primetime.features.base import State
from primetime.features.candidates.viewing import TASTE
from primetime.features.rates import user_sums


@dataclass(frozen=True)
class Audience:
    """One block of users, and what is known of all titles at their cutoff.

    A `row` is a user's number in the block, and a `title` a row of `titles`, which has each
    title's own features. `own` has each `row` and `title` that was watched. `state` has the tables
    that were learned from all users.
    """

    users: int
    own: pl.DataFrame
    titles: pl.DataFrame
    state: State

    @property
    def empty(self) -> int:
        """Return the number that fills a place without a title."""
        return len(self.titles)

    @cached_property
    def taste(self) -> Any:
        """Return sparse (users, titles + 1) weights of each user's favourites, which sum to 1."""
        from scipy.sparse import csr_array

        liked = (self.own["own_rank"] < TASTE).to_numpy()
        row, title, days = (self.own[name].to_numpy() for name in ("row", "title", "own_30d"))
        weight = days / user_sums(row, days * liked, self.users)[row].clip(1e-9)
        return csr_array((weight[liked], (row[liked], title[liked])), (self.users, self.empty + 1))

    def top_titles(self, score: str, most: int) -> pl.DataFrame:
        """Propose the same titles to every user: those with the highest `score`."""
        titles = self.titles.select(score, title=pl.int_range(pl.len(), dtype=pl.Int32))
        top = titles.sort(score, descending=True, maintain_order=True).head(most)
        rows = pl.DataFrame({"row": np.arange(self.users, dtype=np.int32)})
        return rows.join(top.select("title").with_row_index("rank"), how="cross")


@dataclass(frozen=True)
class Source(ABC):
    """One way to find titles that a user might watch."""

    audience: Audience

    @abstractmethod
    def propose(self, wanted: int) -> pl.DataFrame:
        """Return `row`, `title` and `rank`, from 0 for a user's best, for lists `wanted` long."""

    def quota(self, usual: float) -> float:
        """Return how many titles it gives in each round of the merge."""
        return usual
