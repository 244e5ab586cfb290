"""Metrics of decided answers, such as accuracy, and the rules that decide them from chances."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from primetime.competition.scoring.metrics import (
    CLASS_LOG_LOSS,
    LOG_LOSS,
    Array,
    Metric,
    resampled_rows,
)

# A rule learns from true answers and their chances, and then decides other rows' chances.
Rule = Callable[[Array, Array, Array], Array]
_PARTS = 5
_POWERS = (0, 0.25, 0.5, 0.75, 1)


def accuracy(truth: Array, decided: Array) -> float:
    """Return the share of the rows whose answer is right."""
    return float((truth == decided).all(axis=1).mean())


def f1(truth: Array, decided: Array) -> float:
    """Return the mean F1 of the columns, leaving out any that is neither true nor predicted."""
    hits, both = (truth * decided).sum(axis=0), truth.sum(axis=0) + decided.sum(axis=0)
    return float(np.mean(2 * hits[both > 0] / both[both > 0])) if both.any() else 0.0


def _accuracies(hits: Array, said: Array, yes: int) -> Array:
    """Return the accuracy of each threshold, up to a shift and a scale."""
    return np.asarray(2 * hits - said)


def _f1s(hits: Array, said: Array, yes: int) -> Array:
    return np.asarray(2 * hits / np.maximum(said + yes, 1))


def above_threshold(
    scores: Callable[[Array, Array, int], Array], truth: Array, held: Array, chances: Array
) -> Array:
    """Return 1 for the chances above the threshold that scores best on the `held` ones."""
    steps, place = np.unique(-held.ravel().astype(float), return_inverse=True)
    hits, said = (np.r_[0, np.bincount(place, w).cumsum()] for w in (truth.ravel(), None))
    thresholds = np.r_[np.inf, -(steps[1:] + steps[:-1]) / 2, -np.inf]
    return np.asarray(chances > thresholds[scores(hits, said, hits[-1]).argmax()], np.uint8)


def likeliest(chances: Array) -> Array:
    """Return a flag in each row, at its highest chance."""
    return np.asarray(np.eye(chances.shape[1], dtype=np.uint8)[chances.argmax(axis=1)])


def favouring_rare(truth: Array, held: Array, chances: Array) -> Array:
    """Return the likeliest classes, after dividing by the best power of each class's share.

    Macro F1 counts a rare class as much as a common one, and the likeliest class is seldom rare.
    """
    sizes = truth.sum(axis=0) + 1.0
    power = max(_POWERS, key=lambda power: f1(truth, likeliest(held / sizes**power)))
    return likeliest(chances / sizes**power)


@dataclass(frozen=True)
class Decided(Metric):
    """A metric of the answers that `rule` decides. `of_answers` scores those of a file."""

    rule: Rule = field(kw_only=True)
    of_answers: Callable[[Array, Array], float] = field(kw_only=True)


def _decided(
    name: str, of_answers: Callable[[Array, Array], float], rule: Rule, smooth: Metric
) -> Decided:
    """Return a metric that decides no row by a rule that was fitted on it.

    Models and blends follow the `smooth` metric, since a count of hits moves only in jumps.
    """

    def cross_fitted(truth: Array, chances: Array) -> Array:
        part, answers = np.arange(len(truth)) % _PARTS, np.zeros(truth.shape, np.uint8)
        for own in (part == number for number in np.unique(part)):
            answers[own] = rule(truth[~own], chances[~own], chances[own])
        return answers

    return Decided(
        name,
        1,
        (0, 1),
        lambda truth, chances: of_answers(truth, cross_fitted(truth, chances)),
        lambda truth, chances: resampled_rows(of_answers, truth, cross_fitted(truth, chances)),
        smooth.loss,
        smooth.slope,
        rule=rule,
        of_answers=of_answers,
    )


def for_files(metric: Metric, decide: Callable[[Array], Array]) -> Metric:
    """Return the metric as a host applies it: to the answers as they stand, with nothing fitted."""
    if not isinstance(metric, Decided):
        return metric
    return replace(metric, score=lambda truth, values: metric.of_answers(truth, decide(values)))


ACCURACY = _decided("accuracy", accuracy, partial(above_threshold, _accuracies), LOG_LOSS)
F1 = _decided("F1", f1, partial(above_threshold, _f1s), LOG_LOSS)
CLASS_ACCURACY = _decided("accuracy", accuracy, lambda *given: likeliest(given[2]), CLASS_LOG_LOSS)
MACRO_F1 = _decided("macro F1", f1, favouring_rare, CLASS_LOG_LOSS)
