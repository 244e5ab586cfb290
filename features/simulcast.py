"""The weekly release slots of the simulcast dramas that a user follows."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.features.base import Builder, Features, History, State

WINDOW_WEEKS = 6
_WEEKLY = ("1", "1.0", "1,0", "true", "yes")


class Simulcast(Builder):
    """No log gives release times, so they are estimated from the last six weeks.

    A title's release slot is where its viewers most exceed what the week's usual rhythm predicts.
    `on_air` is its last week's audience over its best week's: near 0 once it has ended.
    """

    needs = ("item", "simulcast")

    def fit(self, data: History, cutoff: datetime) -> State:
        usual, parts = np.ones(data.slots), []
        for block in data.blocks():
            visits = _visits(block)
            usual += np.bincount(visits["slot"].to_numpy() % data.slots, minlength=data.slots)
            parts.append(visits.filter("weekly").group_by("item", "slot").len())
        counts = pl.concat(parts)
        items = counts["item"].unique().sort()
        audience = np.zeros((len(items), WINDOW_WEEKS * data.slots))
        at = counts["slot"].to_numpy() - (data.weeks - WINDOW_WEEKS) * data.slots
        np.add.at(
            audience, (items.search_sorted(counts["item"]).to_numpy(), at), counts["len"].to_numpy()
        )
        weekly = audience.reshape(len(items), WINDOW_WEEKS, data.slots)
        by_slot, by_week = weekly.sum(axis=1), weekly.sum(axis=2)
        expected = by_slot.sum(axis=1, keepdims=True) * usual / usual.sum()
        releases = {
            "item": items,
            "release_slot": ((by_slot - expected) / np.sqrt(expected + 1)).argmax(axis=1),
            "on_air": by_week[:, -1] / by_week.max(axis=1),
        }
        return {"releases": pl.DataFrame(releases)}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        latest = _visits(data).group_by("row", "item").agg(pl.col("slot").max())
        followed = latest.join(state["releases"], on="item").sort("row", "item")
        weeks_ago = data.weeks - followed["slot"].to_numpy() / data.slots
        released = np.zeros((len(data.users), data.slots))
        place = (followed["row"].to_numpy(), followed["release_slot"].to_numpy())
        np.add.at(released, place, followed["on_air"].to_numpy() * 0.5 ** (weeks_ago / 2))
        day = range(1, data.calendar.slots_a_day + 1)
        columns = {
            "release_in_slot": released,
            "release_in_day_before": np.sum(
                [np.roll(released, n, axis=1) * 0.7**n for n in day], axis=0
            ),
            "followed": released.sum(axis=1),
        }
        return Features(data.users, columns)


def _visits(data: History) -> pl.DataFrame:
    """A row for each user, title and slot."""
    events = data.events("row", "item", "slot", "simulcast", last_weeks=WINDOW_WEEKS)
    weekly = pl.col("simulcast").str.to_lowercase().is_in(_WEEKLY)
    return events.drop_nulls("item").group_by("row", "item", "slot").agg(weekly=weekly.any())
