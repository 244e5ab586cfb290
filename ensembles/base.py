"""What an ensembler is, and what it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from primetime.competition.scoring.metrics import Metric
from primetime.competition.scoring.objectives import Objective
from primetime.features.base import Array, Features


@dataclass(frozen=True)
class Members:
    """Several runs' predictions, (runs, users, outputs), and the same users' features."""

    predictions: Array
    features: Features

    def rows(self, chosen: Array | slice) -> "Members":
        return Members(self.predictions[:, chosen], self.features.rows(chosen))


@dataclass(frozen=True)
class Setting:
    """The settings of an ensembler. `weights` are those that the user gave, if any."""

    metric: Metric
    objective: Objective
    seed: int
    weights: list[float] | None


class Ensembler(ABC):
    """A way to combine runs.

    It fits on some folds' out-of-fold predictions and predicts the rest.
    """

    takes_features: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = False
    weights: Array

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    @staticmethod
    def prepare(predictions: Array) -> Array:
        """Transform a whole output's predictions, without labels, before they split into folds."""
        return predictions

    @abstractmethod
    def fit(self, members: Members, truth: Array) -> None:
        """Learn `weights`, one for each run."""

    def predict(self, members: Members) -> Array:
        return np.tensordot(self.weights, members.predictions, 1)

    def save(self, folder: Path) -> None:
        np.save(folder / "weights.npy", self.weights)

    def load(self, folder: Path) -> None:
        self.weights = np.load(folder / "weights.npy")
