"""What a model should minimise for a task, and how its raw output becomes a prediction."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from primetime.competition.scoring.metrics import Array, Metric, logit, normalised, sigmoid

Loss = Literal["binary", "squared", "poisson", "absolute"]
# The names of a second axis, of features and of predictions alike.
SLOT, CANDIDATE, CLASS = "slot", "candidate", "class"


@dataclass(frozen=True)
class Objective:
    """A task's loss, and the range of its predictions. A model's raw output is called a margin.

    Two features can make the label easier to learn, and are named as "set.column". If the label is
    something divided by the feature `per`, models learn that something. If it goes up and down with
    the feature `relative_to`, they learn the difference.

    With `any_scale`, labels may be of any size, so models learn them in a `unit` of their own.
    Early stopping watches the loss, and the metric `stopping` if there is one.
    `axis` names what a row's outputs stand for, or is None where it has only one.
    """

    loss: Loss
    bounds: tuple[float, float]
    per: str | None = None
    relative_to: str | None = None
    any_scale: bool = False
    stopping: Metric | None = None
    axis: str | None = None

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
        if self.axis == CLASS:
            return normalised(sigmoid(margin))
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

    def slopes(self, targets: Array, margin: Array) -> tuple[Array, Array]:
        """Return the loss's slope at each margin, and the curvature that a step is divided by."""
        predicted = self.prediction(margin)
        error = predicted - targets
        if self.loss == "binary":
            return error, np.maximum(predicted * (1 - predicted), 1e-16)
        if self.loss == "poisson":
            # Twice the true curvature keeps steps from overshooting where counts are near 0.
            return error, 2 * predicted
        if self.loss == "absolute":
            # This loss has no curvature to size a step by, so a usual error does. An answer at the
            # lower bound keeps pulling down, or many zeros would hold every prediction at 0.
            error = predicted.clip(*self.bounds) - targets
            usual = np.abs(error).sum() / max(np.count_nonzero(error), 1)
            error = np.where(error < 0, -usual, usual)
        return error, np.ones_like(error)

    def watched(
        self, targets: Array, margin: Array, unit: float = 1, weight: Array | None = None
    ) -> tuple[float, float]:
        """Return the mean loss of held-out rows, and their `stopping` metric, lower being better.

        Without such a metric, the second is 0.
        """
        losses = self.losses(targets, margin)
        loss = losses.mean(dtype=float) if weight is None else np.average(losses, weights=weight)
        if not self.stopping or not np.ptp(targets):
            return float(loss), 0
        values = (self.prediction(margin) * unit).clip(*self.bounds)
        return float(loss), self.stopping.loss(targets * unit, values)


BINARY = Objective("binary", (0, 1), axis=SLOT)
