"""Stacking on predictions alone: a regression on the runs' margins, such as their log odds."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from primetime.competition.scoring.objectives import Objective
from primetime.ensembles.base import Ensembler, Members
from primetime.features.base import Array


class Stack(Ensembler):
    """An ensembler that fits a regression on the runs' margins."""

    @property
    def objective(self) -> Objective:
        """Return the task's objective. Amounts are stacked as they are, and not by their logs."""
        given = self.setting.objective
        return replace(given, loss="squared") if given.loss == "poisson" else given

    def fit(self, members: Members, truth: Array) -> None:
        from sklearn.linear_model import LinearRegression, LogisticRegression

        margins = self.objective.margin(members.predictions)
        if self.objective.loss == "binary":
            solver = LogisticRegression(C=0.05, solver="newton-cholesky")
        else:
            solver = LinearRegression(positive=True)
        solver.fit(margins.reshape(len(margins), -1).T, truth[:, : margins.shape[2]].ravel())
        self.weights, self.intercept = solver.coef_.ravel(), np.array(solver.intercept_)

    def margin(self, members: Members) -> Array:
        margins = self.objective.margin(members.predictions)
        return np.asarray(np.tensordot(self.weights, margins, 1) + self.intercept)

    def predict(self, members: Members) -> Array:
        return self.objective.prediction(self.margin(members))

    def save(self, folder: Path) -> None:
        super().save(folder)
        np.save(folder / "intercept.npy", self.intercept)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.intercept = np.load(folder / "intercept.npy")
