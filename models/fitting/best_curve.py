"""Find the one feature that predicts best, by a rising or falling curve. Naive rules do this."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from primetime.competition.scoring.objectives import Loss
from primetime.models.base import Array, Batch, Features

# Counts grow with the log's age, so a curve of older cutoffs would be off.
_LATEST_ROWS = 30_000
# The share of a chance that follows the feature's order alone, so that no two values tie.
_TILT = 0.02


@dataclass(frozen=True)
class Curve:
    """The `heights` at some `steps` of one feature, and the height where it is `unknown`."""

    column: str
    steps: Array
    heights: Array
    unknown: float | None = None

    def at(self, features: Features) -> Array:
        """Return the (rows, 1) predictions."""
        values = features.columns[self.column].astype(float)
        # Unless the fit says otherwise, a user without events has been silent longer than anyone.
        found = np.interp(np.nan_to_num(values, nan=1e4), self.steps, self.heights)
        if self.unknown is not None:
            found[np.isnan(values)] = self.unknown
        return np.asarray(found[:, None])


def best_curve(data: Batch, loss: Loss, seed: int) -> Curve:
    """Return the curve of the feature that fits the latest rows best."""
    shuffled = np.random.default_rng(seed).permutation(len(data))
    data = data.rows(shuffled[np.argsort(data.period[shuffled], kind="stable")][-_LATEST_ROWS:])

    def error(curve: Curve) -> float:
        errors = np.abs(curve.at(data.features) - data.targets)
        return float(np.mean(errors if loss == "absolute" else errors**2))

    return min((_fitted(data, name, loss) for name in data.features.with_axes(1)), key=error)


def _fitted(data: Batch, column: str, loss: Loss) -> Curve:
    values, targets = data.features.columns[column].astype(float), data.targets[:, 0]
    known, mean = np.isfinite(values), float(targets.mean())

    def level(own: Array) -> float:
        if loss == "binary":
            # One more row at the mean keeps a few rows from making a chance of 0 or 1.
            return float((own.sum() + mean) / (len(own) + 1))
        return float(np.median(own) if loss == "absolute" else own.mean())

    steps, heights = np.zeros(1), np.array([level(targets)])
    if known.any() and np.ptp(values[known]):
        steps, heights = _curve(values[known], targets[known], level)
        if loss == "binary":
            steps, heights = _never_flat(values[known], steps, heights)
    if not known.all():
        return Curve(column, steps, heights, level(targets[~known]))
    # A value that was never missing in training tells nothing by its absence, but for a silence.
    return Curve(column, steps, heights, None if "days_since" in column else level(targets))


def _curve(values: Array, targets: Array, level: Callable[[Array], float]) -> tuple[Array, Array]:
    """Return the steps and the heights of the rising or falling curve that fits best."""
    from scipy.optimize import isotonic_regression

    order = np.argsort(values, kind="stable")
    values, targets = values[order], targets[order]
    starts = np.unique(values.searchsorted(values[np.arange(100) * len(values) // 100]))
    starts = np.union1d(starts, values.searchsorted(values[starts], "right") % len(values))
    sizes = np.diff(starts, append=len(values))
    means = np.add.reduceat(targets, starts, dtype=float) / sizes
    fits = {up: isotonic_regression(means, weights=sizes, increasing=up) for up in (True, False)}
    up = min(fits, key=lambda up: sizes @ (fits[up].x - means) ** 2)
    # Each flat stretch becomes one point, so that the curve goes smoothly between them.
    cuts = starts[fits[up].blocks[1:-1]]
    steps = np.array([part.mean() for part in np.split(values, cuts)])
    heights = [level(part) for part in np.split(targets, cuts)]
    return steps, isotonic_regression(heights, weights=fits[up].weights, increasing=up).x


def _never_flat(values: Array, steps: Array, curve: Array) -> tuple[Array, Array]:
    """Return a curve of chances that keeps the values' order, also beyond those that were seen.

    The silences to predict are often longer than any that were learned from.
    """
    inner = np.union1d(steps, np.quantile(values, np.linspace(0, 1, 21)))
    reach = 3 * np.ptp(inner)
    wider = np.array([0 if inner[0] > 0 else inner[0] - reach, *inner, inner[-1] + reach])
    line = curve[0] + (curve[-1] - curve[0]) * np.r_[0, np.linspace(0.25, 0.75, len(inner)), 1]
    return wider, (1 - _TILT) * np.interp(wider, steps, curve) + _TILT * line
