"""How a user watches, beside how a title's audience does: how much, how mainstream, how early."""

import numpy as np
import polars as pl

from primetime.features.base import Array
from primetime.features.candidates.base import Audience

_MANNERS = ("heavy", "mainstream", "late")
# A title's audience counts as if it also had this many usual viewers.
_PRIOR = 2


def learn_manners(favourites: pl.DataFrame, titles: pl.DataFrame) -> pl.DataFrame:
    """Return the mean manners of each title's recent viewers."""
    viewers = favourites.join(_of_users(favourites, titles), "row", maintain_order="left")
    title, weight = viewers["title"].to_numpy(), 0.5 ** (viewers["days_since_last"].to_numpy() / 14)
    counts, means = np.bincount(title, weight, len(titles)) + _PRIOR, {}
    for name in _MANNERS:
        weighted = weight * viewers[name].to_numpy()
        usual = weighted.sum() / max(weight.sum(), 1e-9)
        means[name] = (np.bincount(title, weighted, len(titles)) + _PRIOR * usual) / counts
    return pl.DataFrame(means).cast(pl.Float32)


def manner_features(audience: Audience, chosen: Array) -> dict[str, Array]:
    """Return each user's manners, and how far each chosen title's audience is from them."""
    titles, found = audience.state["titles"], {}
    rows = pl.DataFrame({"row": np.arange(audience.users, dtype=np.int32)})
    users = rows.join(_of_users(audience.favourites, titles), "row", "left", maintain_order="left")
    for name in _MANNERS:
        of_titles = np.full(audience.empty + 1, np.nan, np.float32)
        known = audience.state["manners"][name].to_numpy()
        of_titles[: len(known)] = known
        found[f"user_{name}"] = own = users[name].cast(pl.Float32).to_numpy()
        found[f"audience_{name}"] = of_titles.take(chosen) - own[:, None]
    return found


def _of_users(favourites: pl.DataFrame, titles: pl.DataFrame) -> pl.DataFrame:
    """Return the logs of each `row`'s count of titles, their popularity and their age then."""
    weight = 0.5 ** (pl.col("days_since_last") / 30)
    popularity = titles["popularity_28d"] / titles["popularity_28d"].sum()
    logs = {
        "mainstream": (pl.col("popularity") + 1e-5).log(),
        "late": (pl.col("age") - pl.col("days_since_first")).log1p(),
    }
    watched = favourites.with_columns(
        popularity=popularity.gather(favourites["title"]),
        age=titles["age"].gather(favourites["title"]),
    )
    means = {name: (log * weight).sum() / weight.sum() for name, log in logs.items()}
    return watched.group_by("row").agg(heavy=pl.len().log1p(), **means)
