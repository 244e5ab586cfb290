"""What all users' events say about the titles: how popular each is, and which go together."""

from typing import Any

import numpy as np
import polars as pl

from primetime.competition.log.offer import all_titles, is_available, releases
from primetime.features.base import Array, History, State
from primetime.features.candidates.ease import learn_ease
from primetime.features.candidates.manners import learn_manners
from primetime.features.candidates.viewing import TASTE, own_titles, spec_of
from primetime.features.deepwalk import DeepWalk
from primetime.features.graph import coviewing

# The half-lives of a title's popularity, in days and in hours.
_POPULARITY, _HOURS = (2, 7, 28), (6, 24)
# Only the most popular titles get vectors.
_EMBEDDED = 2000
# This many users are plenty to learn EASE and the audiences' manners from.
_ENOUGH_USERS = 200_000


class _QuickWalk(DeepWalk):
    walks_per_title, walk_length = 8, 12


def learn_catalogue(
    data: History, seed: int, with_neighbours: bool = True, with_more: bool = False
) -> State:
    """Return the table `titles`, and those of which titles go together, which name them by row."""
    items, parts = data.labels("item"), []
    sums: dict[str, Any] = {}
    age = np.zeros(len(items))
    for block in data.blocks():
        own = {column.name: column.to_numpy() for column in own_titles(block, (*_POPULARITY, 30))}
        item, lately = own["item"], own["days_since_last"] <= 7
        counts = {
            **{f"popularity_{h}d": own[f"own_{h}d"] for h in _POPULARITY},
            **{f"popularity_{h}h": np.exp2(-own["hours_since_last"] / h) for h in _HOURS},
            "viewers": np.ones(len(item)),
            "repeaters": own["own_days"] > 1,
            "last_week": lately,
            "came_back": lately & (own["days_since_first"] > 7),
        }
        sums = {n: sums.get(n, 0) + np.bincount(item, v, len(items)) for n, v in counts.items()}
        np.maximum.at(age, item, own["days_since_first"])
        pairs = {"row": block.users[own["row"]], "title": item}
        pairs |= {name: own[name] for name in ("days_since_last", "days_since_first")}
        parts.append(pl.DataFrame(pairs).filter(own["own_rank"] < TASTE))
    seen = sums["viewers"] > 0
    titles = pl.DataFrame({"item": items, "age": age, **sums}).filter(seen)
    if not with_neighbours:
        return {"titles": titles}
    favourites = pl.concat(parts)
    title = (seen.cumsum() - 1).take(favourites["title"])
    state = {"titles": titles, **_neighbours(titles, favourites["row"].to_numpy(), title, seed)}
    if with_more:
        users = np.random.default_rng(seed).permutation(favourites["row"].unique().sort())
        is_drawn = pl.col("row").is_in(pl.Series(users[:_ENOUGH_USERS]).implode())
        favourites = favourites.with_columns(title=title).filter(is_drawn)
        state |= learn_ease(favourites, titles["popularity_28d"].to_numpy())
        state["manners"] = learn_manners(favourites, titles)
    return state


def with_offer(titles: pl.DataFrame, data: History) -> pl.DataFrame:
    """Add the titles that have no event but are out before the horizon ends, and `barred`.

    A title is barred if it is released later, or is not available. What is available today was not
    known at an earlier cutoff, so it bars nothing there.
    """
    tables, end = data.side_tables, spec_of(data).horizon_end(data.cutoff)
    known = all_titles(tables, data.labels("item"))[1:]
    unwatched = known.filter(
        (releases(tables, known) < end) & ~known.is_in(titles["item"].implode())
    )
    titles = pl.concat([titles, unwatched.to_frame("item")], how="diagonal").fill_null(0)
    barred = (releases(tables, titles["item"]) >= end).fill_null(False)
    if data.week >= 0:
        barred |= ~is_available(tables, titles["item"])
    return titles.with_columns(barred=barred)


def title_features(titles: pl.DataFrame) -> pl.DataFrame:
    """Return each title's own features, from the table `titles`."""
    day, week, month = (pl.col(f"popularity_{h}d") for h in _POPULARITY)
    # As shares of the top title's, so that they mean the same at every cutoff.
    return titles.select(
        *(found / found.max() for found in (day, week, month)),
        trend=(day / day.sum() + 1 / day.sum()) / (week / week.sum() + 1 / day.sum()),
        slow_trend=(week / week.sum() + 1 / week.sum()) / (month / month.sum() + 1 / week.sum()),
        rise=(day / day.sum() - month / month.sum()) * day.sum() / day.max(),
        reach=pl.col("viewers") / pl.col("viewers").max(),
        age=pl.col("age").clip(upper_bound=60),
        repeat_rate=(pl.col("repeaters") + 0.1) / (pl.col("viewers") + 2),
        comeback_rate=(pl.col("came_back") + 0.1) / (pl.col("last_week") + 2),
    ).cast(pl.Float32)


def hourly_features(titles: pl.DataFrame) -> pl.DataFrame:
    """Return each title's popularity in the last hours, as a share of the top title's."""
    hours = pl.col(f"popularity_{h}h" for h in _HOURS)
    return titles.select((hours / hours.max()).fill_nan(0)).cast(pl.Float32)


def _neighbours(titles: pl.DataFrame, user: Array, title: Array, seed: int) -> State:
    """Return the tables of which titles go together, from each user's favourites."""
    popularity = titles["popularity_7d"].to_numpy()
    viewers = np.bincount(title, minlength=len(titles))
    # Of those who watched one title, the share who are likely to watch the other now.
    scale = popularity / (viewers + 3)
    edges = coviewing.strongest(coviewing.who_watched(user, title, len(titles)), scale, 2)
    one, other, shared = edges
    chance = (shared * scale[other] / (viewers[one] + 10)).astype(np.float32)
    top = np.sort(np.argsort(-popularity, kind="stable")[:_EMBEDDED])
    vectors = _QuickWalk(seed).embed(coviewing.undirected(edges, viewers)[top][:, top])
    return {
        "coviewing": pl.DataFrame({"title": one, "other": other, "chance": chance}),
        "vectors": pl.from_numpy(vectors, orient="row").insert_column(0, pl.Series("title", top)),
    }
