"""How organic views change from one day to the next, learned from the videos at hand.

A step is the change in a video's log views a day between two spans. Its curve goes by the video's
age, the weekday, and how its likes changed. Steps have no level, so each video keeps its own.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from primetime.audit.snapshots import SPAN_DAYS
from primetime.competition.calendar import DAY
from primetime.competition.metrics import Array

FREEDOM = 3
_SPREADS = (0.02, 2)
# The variance of a change in log likes at which it counts half.
_LIKES_NOISE = 0.05
# The median size of Student's t with three degrees of freedom.
_MEDIAN_SIZE = 0.765


@dataclass(frozen=True)
class Steps:
    """Changes in views, one row per step. `terms` predict its `change`, and `spreads` its size."""

    video: Array
    change: Array
    terms: Array
    spreads: Array

    @classmethod
    def of(cls, spans: pl.DataFrame) -> "Steps":
        """Return the steps between consecutive `spans`, which must all be usable."""

        def own(values: pl.Expr) -> pl.Expr:
            return values.over("video")

        days = SPAN_DAYS
        liked = pl.when(pl.col("likes") > 0).then("likes")
        views, likes = (pl.col("views") / days).log(), (liked / days).log()
        noise = 1 / liked + 1 / liked.shift()
        steps = spans.select(
            "video",
            change=views.diff(),
            ageing=pl.col("age").log().diff().clip(1e-3),
            trust=(_LIKES_NOISE / (_LIKES_NOISE + noise)).fill_null(0),
            likes=likes.diff().fill_null(0),
            per_like=(own((views - likes).median()) - 4.5).clip(-2, 3).fill_null(0),
            size=(own(views.median()) - 11.5).clip(-5, 5),
            weekday=pl.col("end") // DAY % 7,
            days=((days + days.shift()) / 2).log(),
        ).filter(spans["video"] == spans["video"].shift())
        ageing, trust, per_like, size = map(pl.col, ("ageing", "trust", "per_like", "size"))
        likes = pl.col("likes").clip(-3, 3) * trust
        slope = own(likes.sum()) / (own((ageing * trust).sum()) + 0.1)
        steps = steps.with_columns(likes=likes, slope=slope, jolt=pl.col("likes") - slope * ageing)
        likes, jolt = pl.col("likes"), pl.col("jolt")
        before, after, *jolts = (
            pl.when(pl.col("video") == pl.col("video").shift(n)).then(column.shift(n)).otherwise(0)
            for column in (likes, jolt.abs())
            for n in (1, -1)
        )
        terms = [
            *(likes * other for other in (1, ageing, per_like, size, likes.abs())),
            *(ageing * other for other in (1, ageing, trust, pl.col("slope"), per_like)),
            *(trust, per_like, size, before, after),
            *(pl.col("weekday") == day for day in range(7)),
        ]
        spreads = [
            *(pl.lit(1), ageing.clip(0.05).log(), trust, per_like, size, pl.col("days")),
            *((size + 0.1).log() for size in (likes.abs(), jolt.abs(), jolts[0] + jolts[1])),
            (own(jolt.abs().median()) + 0.03).log(),
        ]
        video, change = steps["video"].to_numpy(), steps["change"].to_numpy()
        return cls(video, change, _matrix(steps, terms), _matrix(steps, spreads))


def both_kinds(spans: pl.DataFrame) -> tuple[Steps, Steps]:
    """Return the steps twice: with the likes as a predictor, and without."""
    return Steps.of(spans), blind_steps(spans)


def blind_steps(spans: pl.DataFrame) -> Steps:
    """Return the steps as if no video showed its likes."""
    return Steps.of(spans.with_columns(likes=pl.lit(None, pl.Float64)))


@dataclass(frozen=True)
class Curve:
    """A fitted curve of organic change: the weights of the steps' `terms` and `spreads`."""

    terms: Array
    spreads: Array

    @classmethod
    def fit(cls, steps: Steps, rows: Array) -> "Curve":
        return cls(*_robust(steps.terms[rows], steps.spreads[rows], steps.change[rows]))

    def residuals(self, steps: Steps, rows: Array) -> tuple[Array, Array]:
        """Return these steps' residuals from the curve, and the usual size of those."""
        spread = np.exp(steps.spreads[rows] @ self.spreads).clip(*_SPREADS)
        return steps.change[rows] - steps.terms[rows] @ self.terms, spread


def _matrix(steps: pl.DataFrame, columns: list[pl.Expr]) -> Array:
    named = (column.cast(pl.Float32).alias(str(at)) for at, column in enumerate(columns))
    return steps.select(named).to_numpy()


def _robust(terms: Array, spreads: Array, change: Array) -> tuple[Array, Array]:
    """Fit a regression with Student's t errors of varying size, which bursts hardly affect."""

    def solved(matrix: Array, target: Array, weight: Array, penalty: float) -> Array:
        weighted = matrix.T * weight
        return np.linalg.solve(
            weighted @ matrix + penalty * np.eye(len(weighted)), weighted @ target
        )

    terms, spreads = terms.astype(np.float64), spreads.astype(np.float64)
    left, size = np.zeros(len(change)), np.full(len(change), 0.1)
    for _ in range(8):
        curve = solved(terms, change, (FREEDOM + 1) / (FREEDOM * size**2 + left**2), 4)
        left = change - terms @ curve
        spread = solved(spreads, np.log(np.abs(left) + 0.005), np.ones(len(left)), 1)
        spread[0] += np.log(
            np.median(np.abs(left) / np.exp(spreads @ spread)) / _MEDIAN_SIZE + 1e-9
        )
        size = np.exp(spreads @ spread).clip(*_SPREADS)
    return curve, spread
