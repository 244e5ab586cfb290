"""EASE: a ridge regression of each title on all the others, in closed form.

It follows Steck, "Embarrassingly Shallow Autoencoders for Sparse Data" (2019), but learns what
people watched lately from all that they watched, so that it looks ahead.
"""

from typing import Any

import numpy as np
import polars as pl

from primetime.features.base import Array, State
from primetime.features.candidates.base import Audience, in_parts
from primetime.features.candidates.viewing import rank_in_row

# The regression is among this many popular titles, each of which keeps its strongest weights.
_TITLES, _WEIGHTS = 1000, 100
_L2 = 40
# The half-lives of a title as a cause and as an effect in days, and among the latest in titles.
_CAUSE, _EFFECT, _LATEST = 60, 14, 2


def learn_ease(favourites: pl.DataFrame, popularity: Array) -> State:
    """Return the tables `ease_titles`, and `ease` with the weights between their rows.

    `favourites` has each user's (`row`) `title` and `days_since_last`.
    """
    top = np.sort(np.argsort(-popularity, kind="stable")[:_TITLES])
    shape = favourites["row"].to_numpy().max(initial=0) + 1, len(popularity)
    cause, effect = (_matrix(favourites, _weight(h), shape)[:, top] for h in (_CAUSE, _EFFECT))
    inverse = np.linalg.inv((cause.T @ cause).toarray() + _L2 * np.eye(len(top)))
    weights = inverse @ (cause.T @ effect).toarray()
    # This is the best fit in which no title predicts itself.
    weights -= inverse * (weights.diagonal() / inverse.diagonal())
    # The last digits differ between processors, and must not decide which weights are kept.
    weights = weights.round(7)
    other = np.argsort(-np.abs(weights), axis=1, kind="stable")[:, :_WEIGHTS]
    one = np.indices(other.shape)[0]
    table = {"one": one.ravel(), "other": other.ravel(), "weight": weights[one, other].ravel()}
    return {
        "ease": pl.DataFrame(table, {"one": pl.Int16, "other": pl.Int16, "weight": pl.Float32}),
        "ease_titles": pl.DataFrame({"title": top, "usual": effect.sum(axis=0)}),
    }


def ease_features(audience: Audience, chosen: Array) -> dict[str, Array]:
    """Return (users, candidates) scores, which are NaN for a title outside the regression."""
    top, usual = (column.to_numpy() for column in audience.state["ease_titles"])
    one, other, weight = audience.state["ease"]
    weights, place = np.zeros((len(top), len(top)), np.float32), np.full(audience.empty + 1, -1)
    weights[one, other], place[top] = weight, np.arange(len(top))
    place, shape = place.take(chosen), (audience.users, audience.empty)

    def scores(weight: pl.Expr) -> Array:
        causes = _matrix(audience.favourites, weight, shape)[:, top].astype(np.float32)
        parts = [
            np.take_along_axis(causes[some] @ weights, place[some], 1)
            for some in in_parts(len(chosen))
        ]
        return np.where(place < 0, np.nan, np.concatenate(parts))

    return {
        "ease": (ease := scores(_weight(_CAUSE))),
        "ease_lift": ease / (usual + usual.mean() / 10).take(place),
        "ease_latest": scores(0.5 ** (rank_in_row(-pl.col("hours_since_last")) / _LATEST)),
    }


def _weight(half_life: int) -> pl.Expr:
    """Return a favourite's weight: less the older it is, and less for a heavy viewer."""
    days = pl.col("days_since_last")
    return 0.5 ** (days / half_life) / ((0.5 ** (days / 30)).sum().over("row") + 1).sqrt()


def _matrix(favourites: pl.DataFrame, weight: pl.Expr, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    row, title, values = (c.to_numpy() for c in favourites.select("row", "title", weight=weight))
    return csr_array((values, (row, title)), shape)
