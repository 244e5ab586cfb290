"""Take each user's candidates from the sources by turns."""

from collections.abc import Sequence

import numpy as np
import polars as pl

_TURNS_A_ROUND = 240


def merged(
    proposals: Sequence[tuple[pl.DataFrame, float]], wanted: int, rounds: float
) -> pl.DataFrame:
    """Return the `row`, `title` and `place` of each user's first `wanted` distinct titles.

    Each proposal comes with its quota: how many titles it gives in a round, evenly spread. Of
    titles that have the same turn, the one with the lower number is first.
    """
    turns = pl.concat(_with_turns(proposal, quota, rounds) for proposal, quota in proposals)
    first = pl.col("title").sort_by("turn", "title").unique(maintain_order=True).head(wanted)
    lists = turns.group_by("row").agg(first)
    return lists.with_columns(
        place=pl.int_ranges(pl.col("title").list.len(), dtype=pl.Int32)
    ).explode("title", "place")


def _with_turns(proposal: pl.DataFrame, quota: float, rounds: float) -> pl.DataFrame:
    """Return the titles that a source gives within `rounds`, each with its `turn`."""
    due = np.arange(quota * rounds + 1) / quota
    turns = pl.Series((due[due <= rounds] * _TURNS_A_ROUND).astype(np.int32))
    return proposal.filter(pl.col("rank") < len(turns)).select(
        pl.col("row", "title").cast(pl.Int32), turn=pl.lit(turns).gather(pl.col("rank"))
    )
