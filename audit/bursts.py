"""Learn how common each burst is, and weigh the bursts that a video might have had."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from primetime.audit.curves import Residuals
from primetime.audit.windows import LONGEST, SHAPES, SIZES, Windows, lifts
from primetime.competition.scoring.metrics import Array

# Until videos show otherwise, a burst begins on one day in a hundred, and all that are over within
# a week are equally likely. Each of the four factors counts as this many observed bursts.
_RATE, _PRESUMED_BURSTS = 0.01, 4
_KINDS = np.array([0.8, 0.2])
_LENGTHS = np.r_[np.minimum(1, 7 / np.arange(1, LONGEST + 1)) ** 2, 1]
_ROUNDS = 15


@dataclass(frozen=True)
class Bursts:
    """Each video's likeliest burst, and the log `evidence` for a burst against none.

    That is of a `kind`, and covers the steps from `first` up to `end`. `doubt` is the deviation of
    the log of its views, over all the bursts that it might be. `lift` alone is by step: the log of
    how much the burst multiplies the span after it, and 0 where the evidence is against a burst.
    """

    evidence: Array
    kind: Array
    first: Array
    end: Array
    doubt: Array
    lift: Array


def learn_rates(chunks: Iterable[Windows]) -> Array:
    """Return the (kinds, shapes, lengths, sizes) daily rate at which each burst begins.

    The rate is a product of one factor for each axis, fitted by expectation maximisation.
    """
    odds, chances = (np.concatenate(each, -1) for each in zip(*map(_by_video, chunks), strict=True))
    axes = (_KINDS, np.ones(len(SHAPES)), _LENGTHS, np.ones(len(SIZES)))
    presumed = [share / share.sum() for share in axes]
    rates = _RATE * np.einsum("k,h,l,s->khls", *presumed)
    scaled = [np.ones_like(share) for share in presumed]
    # Most lengths do not fit into short histories, and leaving them out saves most of the work.
    fits = odds.any(axis=-1)
    odds, seen = odds[fits].astype(np.float64), np.zeros_like(rates)
    for turn in range(4 * _ROUNDS):
        axis = turn % 4
        others = tuple(other for other in range(4) if other != axis)
        seen[fits] = rates[fits] * (odds @ (1 / (1 + rates[fits] @ odds)))
        exposure = chances @ (1 / (1 + np.tensordot(rates.sum(axis=(0, 3)), chances)))
        expected = (rates * exposure[..., None]).sum(axis=others) / scaled[axis]
        weight = _PRESUMED_BURSTS * presumed[axis]
        factor = (seen.sum(axis=others) + weight) / (expected + weight)
        rates = rates * np.expand_dims(factor / scaled[axis], others)
        scaled[axis] = factor
    return np.asarray(rates)


def weigh(steps: Residuals, windows: Windows, rates: Array) -> Bursts:
    """Return each video's likeliest burst."""

    def each_video(values: Array) -> Array:
        return np.bincount(windows.place, values)

    # (kinds, sizes, windows)
    cells = rates.transpose(0, 3, 1, 2).reshape(*windows.odds.shape[:2], -1)
    weights = cells.take(windows.shape * (LONGEST + 1) + windows.length, -1) * windows.odds
    by_size, logs = weights.sum(axis=0), np.log(windows.added.clip(1))
    by_window = by_size.sum(axis=0)
    total = each_video(by_window)
    mean, square = (each_video((by_size * each).sum(axis=0)) / total for each in (logs, logs**2))
    prior = each_video(rates.sum(axis=(0, 3))[windows.shape, windows.length])
    order = np.lexsort([-by_window, windows.place])
    best = order[np.unique(windows.place[order], return_index=True)[1]]
    lift = np.zeros(len(steps.video))
    for window in best[total > prior]:
        inside = np.arange(windows.first[window], windows.end[window])
        daily = steps.daily[inside]
        each = lifts(windows.shape[window], daily[0], daily, inside - inside[0])
        lift[inside] = np.average(np.nan_to_num(each, posinf=0), 0, by_size[:, window])
    return Bursts(
        np.log(total / prior),
        weights[..., best].sum(axis=1).argmax(axis=0),
        windows.first[best],
        windows.end[best],
        np.sqrt((square - mean**2).clip(0) + 0.05**2),
        lift,
    )


def _by_video(windows: Windows) -> tuple[Array, Array]:
    """Return each video's sum of odds for each rate, and its windows of each shape and length.

    They are (kinds, shapes, lengths, sizes, videos) and (shapes, lengths, videos).
    """
    grid = (len(SHAPES), LONGEST + 1, windows.place.max() + 1)
    cell = np.ravel_multi_index((windows.shape, windows.length, windows.place), grid)

    def summed(values: Array | None) -> Array:
        return np.bincount(cell, values, np.prod(grid)).reshape(grid)

    odds = np.array([[summed(size) for size in kind] for kind in windows.odds], np.float32)
    return np.moveaxis(odds, 1, 3), summed(None).astype(np.float64)
