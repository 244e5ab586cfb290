"""How ranked lists of titles are scored.

The truth is (users, candidates + 1): a flag for each candidate that was watched, and last the
number of watched titles that are not among the candidates. Users who watched nothing do not count.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from primetime.competition.scoring.metrics import RESAMPLES, Array, Metric
from primetime.runtime.errors import PrimetimeError

# The whole order of a million users' candidates would take half a gigabyte.
_USERS_AT_ONCE = 20_000


def best_first(predicted: Array, most: int) -> Array:
    """Return the (users, most) places of each user's highest scores. Ties keep their order."""
    parts = np.array_split(predicted, len(predicted) // _USERS_AT_ONCE + 1)
    return np.vstack([np.argsort(-part, axis=1, kind="stable")[:, :most].copy() for part in parts])


def _average_precision(hits: Array, watched: Array, most: int) -> Array:
    precision = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    return np.asarray((precision * hits).sum(axis=1) / np.minimum(watched, most))


def _recall(hits: Array, watched: Array, most: int) -> Array:
    return np.asarray(hits.sum(axis=1) / watched)


def _ndcg(hits: Array, watched: Array, most: int) -> Array:
    gains = 1 / np.log2(np.arange(2, most + 2))
    ideal = gains.cumsum()[np.minimum(watched, most).astype(int) - 1]
    return np.asarray(hits @ gains[: hits.shape[1]] / ideal)


_MEASURES = {
    "map": ("MAP", _average_precision),
    "recall": ("recall", _recall),
    "ndcg": ("NDCG", _ndcg),
}


def ranking_metric(measure: str, most: int) -> Metric:
    """Return "map", "recall" or "ndcg" over the first `most` titles."""
    name, of_hits = _MEASURES[measure]
    each = partial(_each_user, of_hits, most)

    def score(truth: Array, predicted: Array) -> float:
        return float(each(truth, predicted).mean())

    def resampled(truth: Array, predicted: Array) -> Array:
        scores, random = each(truth, predicted), np.random.RandomState(0)
        return np.array([random.choice(scores, len(scores)).mean() for _ in range(RESAMPLES)])

    return Metric(f"{name}@{most}", 1, (0, 1), score, resampled, lambda *both: -score(*both))


def as_lists(truth: Array, predicted: Array, most: int) -> tuple[list[list[str]], list[list[str]]]:
    """Return each active user's watched titles and their list, with made-up names for titles."""
    truth, predicted = truth[truth.any(axis=1)], predicted[truth.any(axis=1)]
    watched = [
        [*map(str, np.flatnonzero(row[:-1])), *(f"other {n}" for n in range(int(row[-1])))]
        for row in truth
    ]
    return watched, best_first(predicted, most).astype(str).tolist()


def _each_user(
    of_hits: Callable[[Array, Array, int], Array], most: int, truth: Array, predicted: Array
) -> Array:
    watched = truth.sum(axis=1)
    if not watched.any():
        raise PrimetimeError("No user has any title, so there is nothing to score.")
    hits = np.take_along_axis(truth, best_first(predicted, most), axis=1)
    return of_hits(hits[watched > 0].astype(float), watched[watched > 0], most)
