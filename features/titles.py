"""Each title's popularity, and for each user that of the titles they watched."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.competition.log.history import changes
from primetime.features.base import Array, Builder, Features, History, State
from primetime.features.rates import ratio, tallied, user_means

# No edition gives title lengths. This quantile of a title's plays stands in, to within 5%.
LENGTH_QUANTILE = 0.9
_STEP, _STEPS = 1.05, 300


class Titles(Builder):
    """A builder of title popularity.

    Its table `popularity` has views, users and completion ratio.
    """

    needs = ("item", "one cutoff")
    seeded = False

    def fit(self, data: History, cutoff: datetime) -> State:
        items = data.labels("item")
        views, users = np.zeros((2, len(items)), np.int64)
        first = np.full(len(items), data.weeks * data.slots, np.int32)
        cells, plays = np.zeros((2, 0), np.int64)
        for block in data.blocks():
            item, seconds = block.column("item").astype(np.int64), block.column("duration")
            views += np.bincount(item, minlength=len(items))
            pairs, _ = tallied(item * len(block.users) + block.column("row"))
            users += np.bincount(pairs // len(block.users), minlength=len(items))
            np.minimum.at(first, item, block.column("slot"))
            # Counts of plays by title and duration can be summed across blocks, which quantiles
            # cannot.
            step = np.log(seconds.clip(1).astype(np.float32)) / np.float32(np.log(_STEP))
            keys = item * _STEPS + np.ceil(step).astype(np.int64)
            more_cells, more_plays = tallied(keys if seconds.all() else keys[seconds > 0])
            # Two sorted runs, which a stable sort merges in one pass.
            order = (cells := np.r_[cells, more_cells]).argsort(kind="stable")
            starts = np.flatnonzero(changes(cells[order]))
            cells = cells[order[starts]]
            plays = np.add.reduceat(np.r_[plays, more_plays][order], starts)
        length, completion = _completion(*np.divmod(cells, _STEPS), plays, len(items))
        columns = {
            "item": items,
            "views": views,
            "users": users,
            "length": length,
            "completion": completion,
            "first_week": (first - data.weeks * data.slots) / data.slots + data.week,
            "reach": users / len(data.users),
        }
        titles = pl.DataFrame(columns, nan_to_null=True)
        return {"popularity": titles.filter(pl.col("item").is_not_null(), pl.col("views") > 0)}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        titles, watched = state["popularity"], data.titles
        place = data.places("item", titles["item"]).take(watched.item)

        def of_title(measure: pl.Expr) -> Array:
            """Return a measure by title.

            A title that the state does not know comes last, with no value.
            """
            values = titles.select(measure.cast(pl.Float32)).to_series().to_numpy()
            return np.append(values, np.float32("nan")).take(place)

        slot = data.column("slot").take(watched.last).astype(np.float32)
        weeks_ago = data.weeks - slot / data.slots
        measures = {
            "log_view_share": of_title((pl.col("views") / pl.sum("views")).log()),
            "log_reach": of_title(pl.col("reach").log()),
            "views_per_user": of_title(pl.col("views") / pl.col("users")),
            "weeks_out": of_title(data.week - pl.col("first_week")) - weeks_ago,
        }
        if "duration" in data.has:
            measures["completion"] = of_title(pl.col("completion"))
            own = watched.longest.astype(np.float32) / of_title(pl.col("length"))
            measures["own_completion"] = np.minimum(own, 1)
        users, lately = len(data.users), np.exp2(weeks_ago / -8)
        columns = {name: user_means(watched.row, v, users, lately) for name, v in measures.items()}
        return Features(data.users, columns)


def _completion(item: Array, step: Array, plays: Array, titles: int) -> tuple[Array, Array]:
    """Return each title's length and completion ratio, from its plays counted by duration."""
    total, seconds = np.bincount(item, plays, titles), _STEP**step
    so_far = plays.cumsum() - (total.cumsum() - total)[item]
    length = np.full(titles, np.nan)
    np.fmin.at(length, item, np.where(so_far >= LENGTH_QUANTILE * total[item], seconds, np.nan))
    played = np.bincount(item, np.minimum(seconds / length[item], 1) * plays, titles)
    return length, ratio(played, total)
