"""How predictions are scored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from primetime.runtime.errors import PrimetimeError

Array = NDArray[Any]

RESAMPLES = 400
_BINS, _DRAWN_CELLS, _DRAWS_AT_ONCE = 2048, 20_000, 16
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def pooled_auc(truth: Array, predicted: Array) -> float:
    """Return one ROC AUC over all user x slot cells, rather than the mean of each slot's AUC.

    It is the share of pairs of a positive and a negative cell that are in order; a tie counts half.
    """
    if truth.min() == truth.max():
        raise PrimetimeError(f"Every answer is {truth.min():g}. An AUC needs both 0 and 1.")
    ones, zeros = np.sort(predicted[truth > 0]), np.sort(predicted[truth == 0])
    below, up_to = (np.searchsorted(zeros, ones, side).sum() for side in _SIDES)
    return float((below + up_to) / (2 * len(ones) * len(zeros)))


def resampled_auc(truth: Array, predicted: Array) -> Array:
    """Return (RESAMPLES,) bootstrap values of the pooled AUC, drawing users with replacement.

    The draws depend only on the number of users, so two runs' results pair up. Predictions are
    put in quantile bins, and the mean error that this makes is taken off again.
    """
    from scipy.sparse import csr_array

    users, positive = len(truth), truth.ravel() > 0
    steps = np.unique(np.quantile(predicted, np.linspace(0, 1, _BINS), method="lower"))
    place = (np.searchsorted(steps, predicted.ravel()), np.repeat(np.arange(users), truth.shape[1]))
    ones, zeros = (
        csr_array((np.ones(cells.sum()), (place[0][cells], place[1][cells])), (len(steps), users))
        for cells in (positive, ~positive)
    )

    def aucs(times: Array) -> Array:
        """Return the AUC for each column of the (users, draws) times that users were drawn."""
        hits, misses = ones @ times, zeros @ times
        pairs = hits.sum(axis=0) * misses.sum(axis=0)
        won = (hits * (misses.cumsum(axis=0) - misses / 2)).sum(axis=0)
        return np.asarray(np.divide(won, pairs, out=np.full(len(won), 0.5), where=pairs > 0))

    # RandomState's stream never changes, so stored results still pair after an upgrade.
    random, found = np.random.RandomState(0), []
    for _ in range(RESAMPLES // _DRAWS_AT_ONCE):
        draws = random.randint(users, size=(_DRAWS_AT_ONCE, users))
        times = np.column_stack([np.bincount(draw, minlength=users) for draw in draws])
        found.append(aucs(times.astype(np.float64)))
    error = aucs(np.ones((users, 1))) - pooled_auc(truth, predicted)
    return np.asarray(np.concatenate(found) - error)


def log_loss(truth: Array, predicted: Array) -> float:
    """Return the mean binary cross-entropy of the predicted probabilities."""
    chance = np.where(truth > 0, predicted, np.subtract(1, predicted, dtype=np.float64))
    # This is scikit-learn's limit for a submission that is read from a file.
    return float(-np.log(np.maximum(chance, np.finfo(np.float64).eps)).mean())


def log_loss_slope(truth: Array, predicted: Array) -> Array:
    """Return the derivative of the log loss with respect to each prediction."""
    slope: Array = (predicted - truth) / np.maximum(predicted * (1 - predicted), 1e-7)
    return slope


def logit(chance: Array) -> Array:
    """Return the log odds of these probabilities."""
    chance = np.clip(chance, 1e-6, 1 - 1e-6)
    odds: Array = np.log(chance) - np.log1p(-chance)
    return odds


def sigmoid(margin: Array) -> Array:
    """Return the probabilities that these log odds stand for."""
    chance: Array = 1 / (1 + np.exp(np.minimum(-margin, 80)))
    return chance


@dataclass(frozen=True)
class Metric:
    """A way to score predictions. `sign` is 1 where higher scores are better, and -1 otherwise.

    Blends are fitted on `loss`. Where that is smooth, `slope` is its derivative in each cell.
    `code` is a fingerprint of a user's own metric.
    """

    name: str
    sign: int
    score_bounds: tuple[float, float]
    score: Callable[[Array, Array], float]
    resampled: Callable[[Array, Array], Array]
    loss: Callable[[Array, Array], float]
    slope: Callable[[Array, Array], Array] | None = None
    code: str = ""

    @property
    def for_stopping(self) -> "Metric | None":
        """Return the metric, unless early stopping does as well on the loss, as for the AUC."""
        return None if self.slope else self

    @property
    def key(self) -> str:
        return self.name + self.code

    @classmethod
    def of(
        cls, name: str, sign: int, score: Callable[[Array, Array], float], code: str = ""
    ) -> "Metric":
        """Return the metric of any function, which blends then follow without a derivative."""

        def loss(truth: Array, predicted: Array) -> float:
            # A correlation has no value for constant predictions, which are then the worst.
            found = score(truth, predicted)
            return -sign * found if np.isfinite(found) else np.inf

        def resampled(truth: Array, predicted: Array) -> Array:
            metric.finite_score(truth, predicted)
            return resampled_rows(score, truth, predicted)

        bounds = (-np.inf, np.inf) if code else (0, 1)
        metric = cls(name, sign, bounds, score, resampled, loss, None, code)
        return metric

    def finite_score(self, truth: Array, predicted: Array) -> float:
        """Return the score, or stop if it is infinite or NaN, by which nothing can be ranked."""
        if not np.isfinite(found := self.score(truth, predicted)):
            raise PrimetimeError(
                f"The metric {self.name} gives {found} for these predictions. Expected a finite "
                "number. Check it for a division by 0, as where an answer is 0."
            )
        return found


def resampled_rows(score: Callable[[Array, Array], float], truth: Array, predicted: Array) -> Array:
    """Return (RESAMPLES,) bootstrap values of any score, drawing rows with replacement.

    A large table gets smaller draws, whose spread is then scaled to its size.
    """
    rows, random = len(truth), np.random.RandomState(0)
    size = min(rows, max(_DRAWN_CELLS // truth.shape[1], 1000))
    draws = (random.randint(rows, size=size) for _ in range(RESAMPLES))
    # A draw may have no score, as with a single answer, and then stands at the middle.
    found = np.array([score(truth[d], predicted[d]) if np.ptp(truth[d]) else np.nan for d in draws])
    known = np.ma.masked_invalid(found)
    apart = np.ma.filled(known - known.mean(), 0)
    return np.asarray(score(truth, predicted) + apart * np.sqrt(size / rows))


def average_precision(truth: Array, predicted: Array) -> float:
    """Return the mean precision at each active cell, over all cells. Ties share a threshold."""
    if not truth.any():
        raise PrimetimeError("Every answer is 0. An average precision needs some that are 1.")
    ones, every = np.sort(predicted[truth > 0]), np.sort(predicted, axis=None)
    hits, taken = (len(values) - np.searchsorted(values, ones) for values in (ones, every))
    return float(np.mean(hits / taken))


AUC = Metric("AUC", 1, (0, 1), pooled_auc, resampled_auc, log_loss, log_loss_slope)


def squared_error(truth: Array, predicted: Array) -> float:
    return float(np.mean(np.square(predicted - truth), dtype=np.float64))


def absolute_error(truth: Array, predicted: Array) -> float:
    return float(np.mean(np.abs(predicted - truth), dtype=np.float64))


def _regression(name: str, power: float) -> Metric:
    """Return a metric that is the mean squared error of log counts, or its square root."""

    def score(truth: Array, predicted: Array) -> float:
        return float(squared_error(truth, predicted) ** power)

    def resampled(truth: Array, predicted: Array) -> Array:
        squares, random = np.square(predicted - truth).ravel(), np.random.RandomState(0)
        draws = (random.randint(len(squares), size=len(squares)) for _ in range(RESAMPLES))
        return np.array([squares[draw].mean() ** power for draw in draws])

    def slope(truth: Array, predicted: Array) -> Array:
        return np.asarray(2 * (predicted - truth))

    return Metric(name, -1, (0, np.inf), score, resampled, squared_error, slope)


MSE, RMSE, RMSLE = _regression("MSE", 1), _regression("RMSE", 0.5), _regression("RMSLE", 0.5)
MAE = replace(Metric.of("MAE", -1, absolute_error), score_bounds=(0, np.inf))
LOG_LOSS = replace(
    Metric.of("log loss", -1, log_loss), score_bounds=(0, np.inf), slope=log_loss_slope
)
AVERAGE_PRECISION = Metric.of("average precision", 1, average_precision)


def normalised(chances: Array) -> Array:
    """Return (rows, classes) chances, scaled so that each row adds up to 1."""
    return np.asarray(chances / chances.sum(axis=-1, keepdims=True))


def _surprise(truth: Array, predicted: Array) -> Array:
    """Return minus the log of each true class's chance, and 0 in the other cells."""
    return np.asarray(-np.log(np.maximum(predicted, np.finfo(np.float64).eps, dtype=float)) * truth)


# Blends see the cells of all classes as one row, so `loss` and `slope` are those of a cell.
CLASS_LOG_LOSS = replace(
    Metric.of("log loss", -1, lambda *both: float(_surprise(*both).sum(axis=1).mean())),
    score_bounds=(0, np.inf),
    loss=lambda *both: float(_surprise(*both).mean()),
    slope=lambda truth, predicted: truth / -np.maximum(predicted, 1e-7),
)
