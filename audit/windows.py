"""Every burst that a video might have had, and how much likelier each makes its views.

A burst has a kind, a shape, a length and a size. Take its views away, and what remains should look
organic: small steps with heavy tails, each of which partly carries on the one before. So one odd
step proves little, and a rise with a matching fall proves much more.

One kind brings no likes, and shows against the curve that follows the likes. The other brings its
share of them, and shows against the curve that does not.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from primetime.audit.curves import FREEDOM, Residuals, widened
from primetime.competition.log.history import changes
from primetime.competition.scoring.metrics import Array

# A burst multiplies the views by about e to one of these: from +16% to eighty-fold.
SIZES = np.geomspace(0.15, 4.4, 19, dtype=np.float32)
# The first shape multiplies the video's own views. The others add views of their own, which change
# by this factor from one span to the next: a steady purchase, one that fades and one that grows.
SHAPES = (None, 1.0, 0.5, 2**0.5)
# Lengths are in spans. One more stands for a burst that is not over yet.
LONGEST = 30
# Over a longer time, added views keep to none of the shapes, and the first one stands in.
_LONGEST_ADDED = 8
# A video's steps are e to one of these times their usual size, with this deviation in the exponent.
_ROUGHNESS, _ROUGHNESS_SD = np.array([-1.1, -0.3, 0.5, 1.3]), 0.85
_PRECISION = (np.exp(-2 * _ROUGHNESS) / FREEDOM).astype(np.float32)[:, None, None]
_CHUNK_STEPS = 2000


@dataclass(frozen=True)
class Windows:
    """Every place where a burst could lie, among steps that are in order of video and time.

    A window has a `shape` and a `length`, which are indices, and covers the spans after the steps
    from `first` up to `end`. Its `place` is its video's position among these videos.

    `odds` is (kinds, sizes, windows): how much likelier the video is with such a burst than with
    none. `added` is (sizes, windows): the burst's views. `roughness` is (kinds, videos).
    """

    shape: Array
    length: Array
    first: Array
    end: Array
    added: Array
    odds: Array
    place: Array
    roughness: Array

    @classmethod
    def of(cls, steps: Residuals) -> "Windows":
        """Compute the odds of every possible burst."""
        organic = _Organic.of(steps)
        blocks = (block for shape in range(len(SHAPES)) for block in _blocks(organic, shape))
        shape, length, first, end, added, odds = (
            np.concatenate(parts, axis=-1) for parts in zip(*blocks, strict=True)
        )
        roughness = np.exp(_ROUGHNESS @ organic.belief[:, :, 0])
        return cls(shape, length, first, end, added, odds, organic.place[first], roughness)


def chunks(video: Array, rows: Array) -> Iterator[Array]:
    """Yield these steps in runs of whole videos, few enough for their windows to stay small."""
    starts = np.flatnonzero(changes(video[rows]))
    for low, high in pairwise([*starts[changes(starts // _CHUNK_STEPS)], len(rows)]):
        yield rows[low:high]


def lifts(shape: int, opening: Array, daily: Array, lag: Array | int) -> Array:
    """Return (sizes, spans): the log of how much a burst multiplies the views of some spans.

    These have `daily` views a day, and come `lag` spans after the burst's first, which has
    `opening`. The lift is infinite where the burst would add more views than there are.
    """
    pace = SHAPES[shape]
    if pace is None:
        return np.broadcast_to(SIZES[:, None], (len(SIZES), len(daily)))
    # A size is about the lift of the second span, so that it means much the same in every shape.
    share = -np.expm1(-SIZES / pace)[:, None] * (opening * pace**lag / daily)
    with np.errstate(divide="ignore"):
        return np.asarray(-np.log((1 - share).clip(0)))


@dataclass(frozen=True)
class _Organic:
    """The steps, and how likely they are without a burst.

    Each step has its video's `place`, and the number of steps `remaining` in that video from it on.
    `belief` is (kinds, roughnesses, 1, videos), and `plain` is (kinds, roughnesses, 1, steps).
    """

    steps: Residuals
    place: Array
    remaining: Array
    belief: Array
    plain: Array

    @classmethod
    def of(cls, steps: Residuals) -> "_Organic":
        starts, place = np.flatnonzero(changes(steps.video)), changes(steps.video).cumsum() - 1
        every, ends = np.arange(len(place)), np.r_[starts[1:], len(place)]
        plain = _density(steps, every, 0, 0)
        fit = np.add.reduceat(np.log(plain) - _ROUGHNESS[:, None, None], starts, -1)
        fit -= (_ROUGHNESS[:, None, None] / _ROUGHNESS_SD) ** 2 / 2
        belief = np.exp(fit - fit.max(axis=1, keepdims=True))
        belief /= belief.sum(axis=1, keepdims=True)
        return cls(steps, place, ends[place] - every, belief.astype(np.float32), plain)

    def odds(self, at: Array, moved: Array | float, before: Array | float) -> Array:
        """Return how much likelier these steps are if a burst `moved` them, and those `before`."""
        density = _density(self.steps, at, moved, before)
        density /= self.plain.take(at, -1)
        return density


def _density(steps: Residuals, at: Array, moved: Array | float, before: Array | float) -> Array:
    """Return (kinds, roughnesses, sizes, steps): Student's t density of what a burst leaves.

    Factors that depend on the roughness alone are left out.
    """
    follows = (at > 0) & (steps.video[at] == steps.video[at - 1])
    # Indexing would put the steps first in memory, which makes all that follows much slower.
    left, previous = (steps.left.take(each, 1)[:, None] for each in (at, at - 1))
    spread, earlier = (steps.spread.take(each, 1)[:, None] for each in (at, at - 1))
    previous = previous * follows - before
    scale = spread * widened(previous / earlier)
    left = left - moved - steps.momentum[:, None, None] * previous
    tail = np.square(left / scale)[:, None] * _PRECISION
    tail += 1
    tail **= (FREEDOM + 1) // 2
    return np.asarray(np.divide(1 / scale[:, None], tail, out=tail))


def _blocks(organic: _Organic, shape: int) -> Iterator[tuple[Array, ...]]:
    """Yield the windows of one shape, length by length, as the first six fields of `Windows`.

    A burst's odds are a product over its steps, so each length goes on from the one before.
    """
    steps, adds = organic.steps, SHAPES[shape] is not None
    # With the most room first, the starts that a longer burst can have are always the leading ones.
    first = np.argsort(-organic.remaining, kind="stable")
    room = organic.remaining[first]
    running = organic.belief.take(organic.place[first], -1).clip(1e-12)
    lift = moved = added = np.zeros((len(SIZES), len(first)), np.float32)
    for lag in range(min(room[0], _LONGEST_ADDED if adds else LONGEST)):
        inside, ending, going_on = (int((room > lag + more).sum()) for more in range(3))
        at = first[:inside] + lag
        exact = lifts(shape, steps.daily[at - lag], steps.daily[at], lag)
        possible = np.isfinite(exact)
        now = np.where(possible, exact, 0)
        before, moved, lift = moved[:, :inside], now - lift[:, :inside], now
        running = running[..., :inside]
        if adds or lag < 2:
            odds = organic.odds(at, moved, before)
            # Taking a given amount away stretches the scale of log views, and so their density.
            odds *= possible * np.exp(lift) if adds and lag else possible
            # The limits keep products finite, and clear of subnormal numbers, which are slow.
            running = (running * odds).clip(1e-20, 1e20)
        added = added[:, :inside] - steps.views[at] * np.expm1(-lift)
        fall = organic.odds(at[:ending] + 1, -lift[:, :ending], moved[:, :ending])
        fall[..., :going_on] *= organic.odds(at[:going_on] + 2, 0, -lift[:, :going_on])
        total = running.copy()
        total[..., :ending] *= fall.clip(1e-15, 1e15, out=fall)
        length = np.where(np.arange(inside) < ending, lag, LONGEST)
        yield np.full(inside, shape), length, first[:inside], at + 1, added, total.sum(axis=1)
