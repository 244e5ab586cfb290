"""The share of a user's events on each platform, and on each kind of connection."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.features.base import Builder, Features, History, State
from primetime.features.rates import ratio

COMMONEST = 6


class Shares(Builder):
    """Of the commonest values of the column in `needs`. Which those are depends on the cutoff."""

    pretrains = False

    def fit(self, data: History, cutoff: datetime) -> State:
        counts = pl.concat(self._values(block).group_by("value").len() for block in data.blocks())
        totals = (
            counts.drop_nulls().group_by("value").agg(events=pl.col("len").cast(pl.Int64).sum())
        )
        return {"values": totals.sort("events", "value", descending=[True, False]).head(COMMONEST)}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        users, counts = len(data.users), self._values(data).group_by("row", "value").len()
        row, events = counts["row"].to_numpy(), counts["len"].to_numpy()
        total = np.bincount(row, events, users)
        columns = {"kinds": np.bincount(row, minlength=users)}
        for value in state["values"]["value"]:
            chosen = counts["value"].eq_missing(value).to_numpy()
            columns[f"share_{value}"] = ratio(np.bincount(row, events * chosen, users), total)
        return Features(data.users, columns)

    def _values(self, data: History) -> pl.DataFrame:
        column = self.needs[0]
        return data.events("row", column).select("row", value=pl.col(column).str.to_lowercase())


class Platform(Shares):
    needs = ("platform",)


class Connection(Shares):
    needs = ("connection",)
