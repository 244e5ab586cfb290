"""How organic views change from one day to the next, learned from the videos at hand.

A step is the change in a video's log views a day between two spans. Its curve goes by the video's
age, the weekday, how it began, and how its likes changed. Steps have no level, so each video keeps
its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from primetime.audit.snapshots import SPAN_DAYS
from primetime.competition.calendar import DAY
from primetime.competition.log.history import changes
from primetime.competition.scoring.metrics import Array

FREEDOM = 3
_SPREADS = (0.02, 2)
_OPENING = ("opening_views", "opening_per_like")
# The variance of a change in log likes at which it counts half.
_LIKES_NOISE = 0.05
# The median size of Student's t with three degrees of freedom.
_MEDIAN_SIZE = 0.765
# This share of a step's variance follows the size of the step before, up to this many sigmas.
_UNREST, _MOST_UNREST = 0.15, 4


@dataclass(frozen=True)
class Steps:
    """Changes in views, one row per step. `terms` predict its `change`, and `spreads` its size."""

    video: Array
    change: Array
    terms: Array
    spreads: Array

    @classmethod
    def of(cls, spans: pl.DataFrame) -> "Steps":
        """Return the steps between consecutive `spans`, which are usable and `with_opening`."""

        def own(values: pl.Expr) -> pl.Expr:
            return values.over("video")

        days = SPAN_DAYS
        liked = pl.when(pl.col("likes") > 0).then("likes")
        views, likes = (pl.col("views") / days).log(), (liked / days).log()
        noise = 1 / liked + 1 / liked.shift()
        steps = spans.select(
            "video",
            *_OPENING,
            change=views.diff(),
            ageing=pl.col("age").log().diff().clip(1e-3),
            shrinkage=(_LIKES_NOISE / (_LIKES_NOISE + noise)).fill_null(0),
            likes=likes.diff().fill_null(0),
            per_like=(own((views - likes).median()) - 4.5).clip(-2, 3).fill_null(0),
            size=(own(views.median()) - 11.5).clip(-5, 5),
            weekday=pl.col("end") // DAY % 7,
            days=((days + days.shift()) / 2).log(),
        ).filter(spans["video"] == spans["video"].shift())
        ageing, shrinkage, per_like, size = map(pl.col, ("ageing", "shrinkage", "per_like", "size"))
        likes = pl.col("likes").clip(-3, 3) * shrinkage
        slope = own(likes.sum()) / (own((ageing * shrinkage).sum()) + 0.1)
        steps = steps.with_columns(likes=likes, slope=slope, jolt=pl.col("likes") - slope * ageing)
        likes, jolt = pl.col("likes"), pl.col("jolt")
        before, after, *jolts = (
            pl.when(pl.col("video") == pl.col("video").shift(n)).then(column.shift(n)).otherwise(0)
            for column in (likes, jolt.abs())
            for n in (1, -1)
        )
        terms = [
            *(likes * other for other in (1, ageing, per_like, size, likes.abs())),
            *(ageing * other for other in (1, ageing, shrinkage, pl.col("slope"), per_like)),
            *(shrinkage, per_like, size, before, after),
            *(pl.col("weekday") == day for day in range(7)),
            *(pl.col(name) * ageing**power for name in _OPENING for power in (1, 2)),
        ]
        spreads = [
            *(pl.lit(1), ageing.clip(0.05).log(), shrinkage, per_like, size, pl.col("days")),
            *((size + 0.1).log() for size in (likes.abs(), jolt.abs(), jolts[0] + jolts[1])),
            (own(jolt.abs().median()) + 0.03).log(),
        ]
        video, change = steps["video"].to_numpy(), steps["change"].to_numpy()
        return cls(video, change, _matrix(steps, terms), _matrix(steps, spreads))


def with_opening(every: pl.DataFrame) -> pl.DataFrame:
    """Return all the spans, with how views and views per like changed over their video's first two.

    No burst that can be seen begins so early, and a video that begins by falling fast goes on so.
    """
    measures = (pl.col("views") / SPAN_DAYS, pl.col("views") / pl.col("likes"))
    firsts = (each.log().diff().head(2).last().over("video") for each in measures)
    return every.with_columns(
        pl.when(first.is_finite()).then(first.clip(-2, 2)).otherwise(0).alias(name)
        for name, first in zip(_OPENING, firsts, strict=True)
    )


def both_kinds(spans: pl.DataFrame) -> tuple[Steps, Steps]:
    """Return the steps twice: with the likes as a predictor, and without."""
    return Steps.of(spans), blind_steps(spans)


def amounts(spans: pl.DataFrame, total: str = "views") -> Array:
    """Return (steps, 2): the views a day of the span after each step, and its `total`."""
    after = spans.filter(pl.col("video") == pl.col("video").shift())
    return after.select(daily=pl.col("views") / SPAN_DAYS, total=total).to_numpy()


def blind_steps(spans: pl.DataFrame) -> Steps:
    """Return the steps as if no video showed its likes."""
    return Steps.of(spans.with_columns(likes=pl.lit(None, pl.Float64)))


@dataclass(frozen=True)
class Curve:
    """A fitted curve of organic change: the weights of the steps' `terms` and `spreads`.

    `momentum` is the share of a step's residual that the next step repeats.
    """

    terms: Array
    spreads: Array
    momentum: float = 0.0

    @classmethod
    def fit(cls, steps: Steps, rows: Array) -> "Curve":
        video = steps.video[rows]
        weights = _robust(video, steps.terms[rows], steps.spreads[rows], steps.change[rows])
        return cls(*weights, _momentum(video, *cls(*weights).residuals(steps, rows)))

    def residuals(self, steps: Steps, rows: Array) -> tuple[Array, Array]:
        """Return these steps' residuals from the curve, and the usual size of those."""
        spread = np.exp(steps.spreads[rows] @ self.spreads).clip(*_SPREADS)
        # A reference that was saved without the opening's terms has no weights for the last ones.
        return steps.change[rows] - steps.terms[rows, : len(self.terms)] @ self.terms, spread


@dataclass(frozen=True)
class Residuals:
    """Steps as the search for bursts sees them, in order of video and time.

    `left` and its usual size, `spread`, are (kinds, steps), and `momentum` is by kind. The span
    after each step has `daily` views a day, and `views` in all.
    """

    video: Array
    left: Array
    spread: Array
    daily: Array
    views: Array
    momentum: Array

    @classmethod
    def of(
        cls, curves: Sequence[Curve], kinds: Sequence[Steps], after: Array, rows: Array
    ) -> "Residuals":
        """Return the residuals of these rows from each kind's curve. See `amounts` for `after`."""
        pairs = zip(curves, kinds, strict=True)
        left, spread = np.stack([curve.residuals(steps, rows) for curve, steps in pairs], axis=1)
        parts = left, spread, *after[rows].T, [curve.momentum for curve in curves]
        return cls(kinds[0].video[rows], *(np.array(part, np.float32) for part in parts))

    def without(self, lift: Array, edges: Array) -> "Residuals":
        """Return the steps without a burst of this log lift, which explains its `edges` fully."""
        moved = lift - np.r_[0, lift[:-1]] * ~changes(self.video)
        left, rest = np.where(edges, 0, self.left - moved), np.exp(-lift, dtype=np.float32)
        return replace(
            self, left=left.astype(np.float32), daily=self.daily * rest, views=self.views * rest
        )

    def only(self, rows: Array) -> "Residuals":
        """Return the steps for which `rows` is true."""
        arrays = (self.video, self.left, self.spread, self.daily, self.views)
        video, left, spread, daily, views = (array[..., rows] for array in arrays)
        return Residuals(video, left, spread, daily, views, self.momentum)


def widened(sigmas: Array) -> Array:
    """Return how many times its usual size a step has, after one of this many sigmas."""
    return np.asarray(np.sqrt(1 - _UNREST + _UNREST * np.minimum(sigmas**2, _MOST_UNREST**2)))


def _momentum(video: Array, left: Array, spread: Array) -> float:
    """Return the robust slope of each residual on the one before it in its video."""
    later = np.flatnonzero(video[1:] == video[:-1]) + 1
    before, after, slope = left[later - 1], left[later], 0.0
    size = spread[later] * widened(before / spread[later - 1])
    for _ in range(8):
        weight = before / (FREEDOM * size**2 + (after - slope * before) ** 2)
        slope = float(weight @ after / (weight @ before + 1))
    return slope


def _matrix(steps: pl.DataFrame, columns: list[pl.Expr]) -> Array:
    named = (column.cast(pl.Float32).alias(str(at)) for at, column in enumerate(columns))
    return steps.select(named).to_numpy()


def _robust(video: Array, terms: Array, spreads: Array, change: Array) -> tuple[Array, Array]:
    """Fit a regression with Student's t errors of varying size, which bursts hardly affect.

    Smooth videos show the curve best, so each counts by its own roughness.
    """

    def solved(matrix: Array, target: Array, weight: Array, penalty: float) -> Array:
        weighted = matrix.T * weight
        return np.linalg.solve(
            weighted @ matrix + penalty * np.eye(len(weighted)), weighted @ target
        )

    terms, spreads = terms.astype(np.float64), spreads.astype(np.float64)
    left, size = np.zeros(len(change)), np.full(len(change), 0.1)
    rough, place = np.ones(len(change)), changes(video).cumsum() - 1
    for _ in range(8):
        weight = (FREEDOM + 1) / (FREEDOM * rough * size**2 + left**2)
        curve = solved(terms, change, weight, 4)
        left = change - terms @ curve
        spread = solved(spreads, np.log(np.abs(left) + 0.005), np.ones(len(left)), 1)
        spread[0] += np.log(
            np.median(np.abs(left) / np.exp(spreads @ spread)) / _MEDIAN_SIZE + 1e-9
        )
        size = np.exp(spreads @ spread).clip(*_SPREADS)
        # The video's variance as a share of the usual one, as if it had two more usual steps.
        squares = (FREEDOM + 1) * left**2 / (FREEDOM * size**2 + left**2 / rough)
        rough = ((np.bincount(place, squares) + 2) / (np.bincount(place) + 2))[place]
    return curve, spread
