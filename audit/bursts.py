"""Weigh every burst that a video might have had: a step up and, some days on, as large a step down.

Organic steps have heavy tails, so one odd step proves little, and a matched pair much more. Each
video's own drift and roughness are unknown, and are weighed along with the bursts.

A burst has a kind, a length and a size. One kind brings no likes, and shows against the curve that
follows the likes. The other brings its share of them, and shows against the curve that does not.
"""

from dataclasses import dataclass

import numpy as np

from primetime.audit.curves import FREEDOM
from primetime.competition.history import changes
from primetime.competition.metrics import Array

# A burst multiplies the views by e to one of these: from +16% to eighty-fold.
SIZES = np.geomspace(0.15, 4.4, 19, dtype=np.float32)
# Lengths are in spans. One more stands for a burst that is not over yet.
LONGEST = 30
_ROUGHNESS, _DRIFT = (v.ravel() for v in np.meshgrid([-1.2, -0.4, 0.4, 1.2, 2.2], [-1.2, 0, 1.2]))
_ROUGHNESS_SD, _DRIFT_SD = 0.6, 0.04
# Organic views collapse far more often than they leap: past this many sigmas up, the tail is thin.
_LEAP = 5
# Until videos show otherwise, a burst begins on one day in a hundred, and all that are over within
# a week are equally likely. Each of the three factors counts as this many observed bursts.
_RATE, _PRESUMED_BURSTS = 0.01, 10
_KINDS = np.array([0.8, 0.2])
_LENGTHS = np.r_[np.minimum(1, 7 / np.arange(1, LONGEST + 1)) ** 2, 1]
_ROUNDS = 40


@dataclass(frozen=True)
class Windows:
    """Every place where a burst could lie, among steps that are in order of video and time.

    `odds` is (kinds, lengths, sizes, steps): how much likelier the video is with such a burst from
    that step than with none. `stops` and `possible` are (lengths, steps). `drift` and `roughness`
    are (kinds, videos).
    """

    starts: Array
    place: Array
    odds: Array
    stops: Array
    possible: Array
    drift: Array
    roughness: Array

    @classmethod
    def of(cls, video: Array, left: Array, spread: Array) -> "Windows":
        """Compute the odds of every possible burst.

        `left` and `spread` are (kinds, steps): the residuals from a curve, and their scale.
        """
        starts, place = np.flatnonzero(changes(video)), changes(video).cumsum() - 1
        ends, step = np.r_[starts[1:], len(video)][place], np.arange(len(video))
        stops = np.minimum(step + np.arange(1, LONGEST + 2)[:, None], ends)
        possible = stops < ends
        stops[LONGEST], possible[LONGEST] = ends, ends - step <= LONGEST
        odds = np.zeros((len(left), LONGEST + 1, len(SIZES), len(video)), np.float32)
        beliefs = []
        for kind, own in enumerate(odds):
            belief, up, down = _edges(left[kind], spread[kind], starts, place)
            for length in np.flatnonzero(possible[:LONGEST].any(axis=1)) + 1:
                pairs = up[..., :-length], down[..., length:]
                own[length - 1, :, :-length] = np.einsum("sbt,sbt->st", *pairs)
            own[LONGEST] = up.sum(axis=1)
            beliefs.append(belief)
        odds *= possible[:, None]
        drift, roughness = _DRIFT_SD * _DRIFT @ beliefs, _ROUGHNESS_SD * _ROUGHNESS @ beliefs
        return cls(starts, place, odds, stops, possible, drift, np.exp(roughness))


@dataclass(frozen=True)
class Bursts:
    """Each video's likeliest burst, and the log `evidence` for a burst against none.

    That is of a `kind`, and covers the steps from `first` up to `end`, with a log `size`. `doubt`
    is the deviation of the log of its views.
    """

    evidence: Array
    kind: Array
    first: Array
    end: Array
    size: Array
    doubt: Array


def learn_rates(windows: Windows) -> Array:
    """Return the (kinds, lengths, sizes) daily rate at which each burst begins in these videos.

    The rate is a product of one factor for each axis, fitted by expectation maximisation.
    """
    odds = np.add.reduceat(windows.odds, windows.starts, -1, np.float64)
    chances = np.add.reduceat(windows.possible, windows.starts, -1, np.float64)
    presumed = [share / share.sum() for share in (_KINDS, _LENGTHS, np.ones(len(SIZES)))]
    rates = _RATE * np.einsum("k,l,s->kls", *presumed)
    scaled = [np.ones_like(share) for share in presumed]
    for turn in range(3 * _ROUNDS):
        axis = turn % 3
        others = tuple(other for other in range(3) if other != axis)
        seen = rates * (odds @ (1 / (1 + np.tensordot(rates, odds, 3))))
        exposure = chances @ (1 / (1 + rates.sum(axis=(0, 2)) @ chances))
        expected = (rates * exposure[:, None]).sum(axis=others) / scaled[axis]
        weight = _PRESUMED_BURSTS * presumed[axis]
        factor = (seen.sum(axis=others) + weight) / (expected + weight)
        rates = rates * np.expand_dims(factor / scaled[axis], others)
        scaled[axis] = factor
    return np.asarray(rates)


def weigh(windows: Windows, rates: Array, views: Array) -> Bursts:
    """Return each video's likeliest burst.

    `views` has, for each step, those of the span after it.
    """
    starts, step = windows.starts, np.arange(len(views))
    running = np.r_[0, views.cumsum()]
    logs, share = np.log(running[windows.stops] - running[step]), np.log(-np.expm1(-SIZES))
    # (powers of the share, kinds, lengths, steps)
    weights = np.stack([rates * share**power for power in range(3)], axis=2).astype(np.float32)
    by_kind, mixed, squared = np.moveaxis(weights @ windows.odds, 2, 0).astype(np.float64)
    by_window, mixed, squared = by_kind.sum(axis=0), mixed.sum(axis=0), squared.sum(axis=0)

    def each_video(values: Array) -> Array:
        return np.asarray(np.add.reduceat(values.sum(axis=0), starts))

    total = each_video(by_window)
    mean = each_video(mixed + logs * by_window) / total
    square = each_video(squared + 2 * logs * mixed + logs**2 * by_window) / total
    first = np.lexsort([-by_window.max(axis=0), windows.place])[starts]
    length = by_window[:, first].argmax(axis=0)
    kind = by_kind[:, length, first].argmax(axis=0)
    by_size = windows.odds[kind, length, :, first] * rates[kind, length]
    return Bursts(
        np.log(total / each_video(windows.possible * rates.sum(axis=(0, 2))[:, None])),
        kind,
        first,
        windows.stops[length, first],
        by_size @ SIZES / by_size.sum(axis=1),
        np.sqrt((square - mean**2).clip(0) + 0.05**2),
    )


def _edges(left: Array, spread: Array, starts: Array, place: Array) -> tuple[Array, Array, Array]:
    """Return the beliefs about each video, and the odds of a burst's start and end at each step.

    The beliefs are (beliefs, videos), one for each pair of drift and roughness. The odds are each
    (sizes, beliefs, steps): how much likelier a step is if a burst begins there, times the belief,
    and how much likelier if one ends there.
    """
    scale = (spread * np.exp(_ROUGHNESS_SD * _ROUGHNESS)[:, None] * FREEDOM**0.5).astype(np.float32)
    sigmas = ((left - _DRIFT_SD * _DRIFT[:, None]) / scale).astype(np.float32)
    power, tail = (FREEDOM + 1) // 2, _tail(sigmas)
    fit = np.add.reduceat(-power * np.log(tail) - np.log(scale), starts, 1, np.float64)
    fit -= (_ROUGHNESS**2 + _DRIFT**2)[:, None] / 2
    belief = np.exp(fit - fit.max(axis=0))
    belief /= belief.sum(axis=0)
    shift = SIZES[:, None, None] / scale
    up, down = ((tail / _tail(moved)) ** power for moved in (sigmas - shift, sigmas + shift))
    # Without the floor, products of unlikely beliefs become subnormal numbers, which are slow.
    return belief, up * belief.astype(np.float32).clip(1e-12)[:, place], down


def _tail(sigmas: Array) -> Array:
    leap = 1 + np.maximum(sigmas, 0) ** 2 * (FREEDOM / _LEAP**2)
    return np.asarray((1 + sigmas**2) * leap)
