"""What a model should minimise for a task, and how its raw output becomes a prediction."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from primetime.competition.metrics import Array, Metric, logit, sigmoid

Loss = Literal["binary", "squared", "poisson", "absolute"]


@dataclass(frozen=True)
class Objective:
    """A task's loss, and the range of its predictions. A model's raw output is called a margin.

    Two features can make the label easier to learn, and are named as "set.column". If the label is
    something divided by the feature `per`, models learn that something. If it goes up and down with
    the feature `relative_to`, they learn the difference.

    With `any_scale`, labels may be of any size, so models learn them in a `unit` of their own.
    Early stopping watches the metric `stopping`, or without one the loss.
    """

    loss: Loss
    bounds: tuple[float, float]
    per: str | None = None
    relative_to: str | None = None
    any_scale: bool = False
    stopping: Metric | None = None

    @property
    def margins_are(self) -> str:
        """Return what a margin measures, in words."""
        return {"binary": "log odds", "poisson": "log ratios"}.get(self.loss, "the target's units")

    def margin(self, values: Array) -> Array:
        """Return the margins that stand for these predictions, such as log odds for chances."""
        if self.loss == "poisson":
            return np.asarray(np.log(np.maximum(values, 1e-6)))
        return logit(values) if self.loss == "binary" else np.asarray(values)

    def prediction(self, margin: Array) -> Array:
        """Return the predictions that these margins stand for."""
        if self.loss == "poisson":
            return np.asarray(np.exp(np.minimum(margin, 30)))
        return sigmoid(margin) if self.loss == "binary" else margin

    def level(self, targets: Array, weight: Array | None = None) -> float:
        """Return the margin of the best constant prediction for (rows, outputs) targets."""
        if self.loss == "absolute":
            return float(np.median(targets))
        return float(self.margin(np.average(targets.mean(axis=1), weights=weight)))

    def unit(self, targets: Array) -> float:
        """Return what to divide the targets by, so that the same settings suit any of them."""
        size = targets.mean() if self.loss == "poisson" else targets.std()
        return float(size) if self.any_scale and size > 0 else 1.0

    def losses(self, targets: Array, margin: Array) -> Array:
        """Return the loss of each margin, up to a constant."""
        if self.loss == "binary":
            return np.asarray(np.logaddexp(0, (1 - 2.0 * targets) * margin))
        if self.loss == "poisson":
            return np.asarray(self.prediction(margin) - targets * margin)
        return np.asarray(np.abs(margin - targets) ** (1 if self.loss == "absolute" else 2))

    def watched(self, targets: Array, margin: Array, unit: float = 1) -> float:
        """Return what early stopping minimises on held-out rows."""
        if not self.stopping or not np.ptp(targets):
            return float(self.losses(targets, margin).mean(dtype=np.float64))
        values = (self.prediction(margin) * unit).clip(*self.bounds)
        return -self.stopping.sign * self.stopping.score(targets * unit, values)


BINARY = Objective("binary", (0, 1))
