"""Keep one account's burst, such as a bot's, from deciding what a model learns for everyone."""

from dataclasses import replace

import numpy as np
import polars as pl

from primetime.competition.scoring.objectives import Objective
from primetime.models.base import Array, Batch

# The largest users of an honest heavy tail seldom lie further apart than this.
_PLACE, _TIMES = 5, 3


def with_spikes_capped(data: Batch, objective: Objective) -> Batch:
    """Return the batch with the amounts to learn from, which `capped` describes."""
    if not objective.any_scale:
        return data
    return replace(data, targets=capped(data.targets, data.users, data.period))


def capped(amounts: Array, users: Array, period: Array) -> Array:
    """Limit (rows, 1) amounts to three times the largest of the fifth largest user.

    A user who is that large in every period, over more than half of the time, is a steady customer
    and no spike. Their limit is three times their own smallest amount.
    """
    size, time = pl.col("size"), pl.col("period")
    rows = pl.DataFrame({"user": users, "period": period, "size": np.abs(amounts[:, 0])})
    peaks = rows.group_by("user").agg(size.max()).filter(size > 0)["size"]
    # Within one period, a spike cannot be told from a large customer.
    if len(peaks) < 2 * _PLACE or not np.ptp(period):
        return amounts
    is_long = (time.max() - time.min()).over("user") > (time.max() - time.min()) / 2
    steady = rows.select(pl.when(is_long).then(size.min().over("user")).otherwise(0)).to_numpy()
    limit = _TIMES * np.maximum(steady, peaks.sort()[-_PLACE], dtype=float)
    return np.asarray(amounts.clip(-limit, limit))
