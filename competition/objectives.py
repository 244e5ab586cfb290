"""What a model should minimise for a task, and how its raw output becomes a prediction."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from primetime.competition.metrics import Array, logit, sigmoid


@dataclass(frozen=True)
class Objective:
    """A task's loss, and the range of its predictions. A model's raw output is called a margin.

    Two features can make the label easier to learn, and are named as "set.column". If the label is
    something divided by the feature `per`, models learn that something. If it goes up and down with
    the feature `relative_to`, they learn the difference.
    """

    loss: Literal["binary", "squared"]
    bounds: tuple[float, float]
    per: str | None = None
    relative_to: str | None = None

    def margin(self, values: Array) -> Array:
        """Return the margins that stand for these predictions, such as log odds for chances."""
        return logit(values) if self.loss == "binary" else np.asarray(values)

    def prediction(self, margin: Array) -> Array:
        """Return the predictions that these margins stand for."""
        return sigmoid(margin) if self.loss == "binary" else margin


BINARY = Objective("binary", (0, 1))
