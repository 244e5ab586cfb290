"""Each title's popularity, and for each user that of the titles they watched."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.features.base import Builder, Features, History, State
from primetime.features.rates import user_means

# No edition gives title lengths. This quantile of a title's plays stands in, to within 5%.
LENGTH_QUANTILE = 0.9
_STEP = 1.05


class Titles(Builder):
    """The table `popularity` has each title's views, distinct users and completion ratio."""

    needs = ("item",)

    def fit(self, data: History, cutoff: datetime) -> State:
        counts, plays = [], []
        for block in data.blocks():
            events = block.events("row", "item", "slot", "duration").drop_nulls("item")
            counts.append(
                events.group_by("item").agg(
                    views=pl.len().cast(pl.Int64),
                    users=pl.col("row").n_unique().cast(pl.Int64),
                    first_slot=pl.col("slot").min(),
                )
            )
            plays.append(_binned(events))
        titles = (
            pl.concat(counts)
            .group_by("item")
            .agg(pl.col("views", "users").sum(), pl.col("first_slot").min())
        )
        titles = titles.join(_completion(pl.concat(plays)), on="item", how="left").sort("item")
        since = (pl.col("first_slot") - data.weeks * data.slots) / data.slots + data.week
        titles = titles.with_columns(first_week=since, reach=pl.col("users") / len(data.users))
        return {"popularity": titles.drop("first_slot")}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        users, titles = len(data.users), state["popularity"]
        watched = (
            data.events("row", "item", "slot", "duration")
            .group_by("row", "item")
            .agg(pl.col("slot", "duration").max())
            .join(titles, on="item")
            .sort("row", "item")
        )
        week = (pl.col("slot") - data.weeks * data.slots) / data.slots + data.week
        measures = {
            "log_view_share": (pl.col("views") / max(titles["views"].sum(), 1)).log(),
            "log_reach": pl.col("reach").log(),
            "views_per_user": pl.col("views") / pl.col("users"),
            "weeks_out": week - pl.col("first_week"),
        }
        if "duration" in data.has:
            measures["completion"] = pl.col("completion")
            measures["own_completion"] = (pl.col("duration") / pl.col("length")).clip(0, 1)
        row = watched["row"].to_numpy()
        lately = 0.5 ** ((data.weeks * data.slots - watched["slot"].to_numpy()) / (8 * data.slots))
        values = watched.select(**measures).cast(pl.Float64)
        columns = {
            v.name: user_means(row, v.to_numpy(), users, lately) for v in values.iter_columns()
        }
        return Features(data.users, columns)


def _binned(events: pl.DataFrame) -> pl.DataFrame:
    """Counts of plays by title and duration, which add up across blocks as quantiles do not."""
    step = (pl.col("duration").log() / np.log(_STEP)).ceil().cast(pl.Int32)
    return (
        events.filter(pl.col("duration") > 0)
        .group_by("item", step=step)
        .agg(plays=pl.len().cast(pl.Int64))
    )


def _completion(binned: pl.DataFrame) -> pl.DataFrame:
    plays, seconds = pl.col("plays"), _STEP ** pl.col("step").cast(pl.Float64)
    length = seconds.filter(plays.cum_sum() >= LENGTH_QUANTILE * plays.sum()).first()
    # In whole millionths, so that the order of summing cannot matter.
    shares = ((seconds / length).clip(0, 1) * 1e6).cast(pl.Int64)
    ordered = binned.group_by("item", "step").agg(plays.sum()).sort("item", "step")
    return ordered.group_by("item").agg(
        length=length, completion=(shares * plays).sum() / plays.sum() / 1e6
    )
