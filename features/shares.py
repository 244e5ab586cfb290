"""The share of a user's events on each platform, and on each kind of connection."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.features.base import Builder, Features, History, State
from primetime.features.rates import ratio, tallied, user_counts, user_sums

COMMONEST = 6


class Shares(Builder):
    """A builder of each user's shares of the most common values of the column in `needs`.

    Which values are the most common depends on the cutoff.
    """

    pretrains = False
    seeded = False
    only_chooses_columns = True

    def fit(self, data: History, cutoff: datetime) -> State:
        values = self._values(data)
        events = sum(
            np.bincount(block.column(self.needs[0]), minlength=len(values))
            for block in data.blocks()
        )
        counts = pl.DataFrame({"value": values, "events": events}).filter(pl.col("events") > 0)
        totals = counts.drop_nulls().group_by("value").sum()
        return {"values": totals.sort("events", "value", descending=[True, False]).head(COMMONEST)}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        users, values = len(data.users), self._values(data)
        ranks = values.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        keys = np.multiply(data.column("row"), len(values), dtype=np.int64)
        pairs, events = tallied(keys + ranks.take(data.column(self.needs[0])))
        row, rank = np.divmod(pairs, len(values))
        total, columns = user_sums(row, events, users), {"kinds": user_counts(row, users)}
        for value in state["values"]["value"]:
            chosen = np.isin(rank, ranks[values.eq_missing(value).to_numpy()])
            columns[f"share_{value}"] = ratio(user_sums(row, events * chosen, users), total)
        return Features(data.users, columns)

    def _values(self, data: History) -> pl.Series:
        """Return each code's text, ignoring case."""
        return data.labels(self.needs[0]).str.to_lowercase()


class Platform(Shares):
    """A builder of the share of a user's events on each platform."""

    needs = ("platform",)


class Connection(Shares):
    """A builder of the share of a user's events on each kind of connection."""

    needs = ("connection",)
