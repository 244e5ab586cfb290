"""What a source of candidates is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from primetime.features.base import Array, State
from primetime.features.candidates.viewing import TASTE
from primetime.features.rates import user_counts, user_sums

# So few users at once keep the dense products small.
_USERS_AT_ONCE = 1000


@dataclass(frozen=True)
class Audience:
    """One block of users, and what is known of all titles at their cutoff.

    A `row` is a user's number in the block, and a `title` a row of `titles`, which has each
    title's own features. `own` has each `row` and `title` that was watched. `state` has the tables
    that were learned from all users. The `barred` titles may be recommended to nobody.
    """

    users: int
    own: pl.DataFrame
    titles: pl.DataFrame
    state: State
    exclude_seen: bool = False
    barred: Sequence[int] = ()

    @property
    def empty(self) -> int:
        """Return the number that fills a place without a title."""
        return len(self.titles)

    @cached_property
    def favourites(self) -> pl.DataFrame:
        """Return the rows of `own` that stand for each user's taste."""
        return self.own.filter(pl.col("own_rank") < TASTE)

    @cached_property
    def taste(self) -> Any:
        """Return sparse (users, titles + 1) weights of each user's favourites, which sum to 1."""
        from scipy.sparse import csr_array

        liked = (self.own["own_rank"] < TASTE).to_numpy()
        row, title, days = (self.own[name].to_numpy() for name in ("row", "title", "own_30d"))
        weight = days / user_sums(row, days * liked, self.users)[row].clip(1e-9)
        return csr_array((weight[liked], (row[liked], title[liked])), (self.users, self.empty + 1))

    def top_titles(self, score: str, most: int) -> pl.DataFrame:
        """Propose the titles with the highest `score`, so many that `most` of them are allowed."""
        top = self.best_titles(pl.col(score))
        seen = user_counts(self.own["row"].to_numpy(), self.users) if self.exclude_seen else 0
        rows = pl.DataFrame({"row": np.arange(self.users, dtype=np.int32)})
        ranks = pl.int_ranges(pl.lit(np.minimum(most + seen, len(top))), dtype=pl.Int32)
        pairs = rows.with_columns(rank=ranks).explode("rank").drop_nulls()
        return pairs.with_columns(title=top.gather(pairs["rank"]))

    def best_titles(self, score: pl.Expr) -> pl.Series:
        """Return the titles that have a `score` and are not barred, the highest first."""
        titles = self.titles.select(score=score, title=pl.int_range(pl.len(), dtype=pl.Int32))
        kept = titles.drop_nulls().filter(~pl.col("title").is_in(self.barred))
        return kept.sort("score", descending=True, maintain_order=True)["title"]

    def allowed(self, proposal: pl.DataFrame) -> pl.DataFrame:
        """Return a proposal without what must not be recommended. Later titles move up."""
        kept = proposal.cast(pl.Int32).filter(~pl.col("title").is_in(self.barred))
        if self.exclude_seen:
            kept = kept.join(
                self.own.select("row", "title").cast(pl.Int32), ["row", "title"], "anti"
            )
        if len(kept) == len(proposal):
            return proposal
        return kept.with_columns(pl.col("rank").rank("ordinal").over("row") - 1)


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


def in_parts(users: int) -> list[slice]:
    """Return slices of a block's users that are small enough for a dense table of titles."""
    return [slice(at, at + _USERS_AT_ONCE) for at in range(0, users, _USERS_AT_ONCE)]


def cells(matrix: Any, chosen: Array) -> Array:
    """Return the values of a sparse (users, titles) matrix at each user's chosen titles."""
    if not chosen.size:
        return np.zeros(chosen.shape)
    rows = np.repeat(np.arange(len(chosen)), chosen.shape[1])
    return np.asarray(matrix[rows, chosen.ravel()]).reshape(chosen.shape)
