"""Stacking as in the write-up: trees on the features plus the runs' predictions."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from primetime.competition.scoring.objectives import Objective
from primetime.ensembles.base import Members
from primetime.ensembles.stack import Stack
from primetime.features.base import Array, Features
from primetime.models.base import Batch
from primetime.models.xgb import Xgb


class _Corrector(Xgb):
    """Trees that start from the plain stack, so that they learn only what the features add."""

    def start(self, features: Features) -> Array:
        return features.columns["stack"]


class StackFeatures(Stack):
    """An ensembler that trains trees on the features and the runs' predictions."""

    takes_features = True

    def fit(self, members: Members, truth: Array) -> None:
        super().fit(members, truth)
        self.trees = _Corrector(_Corrector.defaults, self.setting.seed, self._objective)
        # The members know the label week's slot rates already, so they must not be added again.
        self.trees.fit(Batch(self._widened(members), truth, np.zeros(len(truth)), forecast=True))

    def predict(self, members: Members) -> Array:
        return self.trees.predict(self._widened(members))

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.trees.save(folder)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.trees = _Corrector(_Corrector.defaults, self.setting.seed, self._objective)
        self.trees.load(folder)

    @property
    def _objective(self) -> Objective:
        """Return the stack's own objective, since the trees start from its margins."""
        return replace(self.objective, any_scale=False)

    def _widened(self, members: Members) -> Features:
        runs = {f"run_{number}": values for number, values in enumerate(members.predictions)}
        runs["stack"], features = self.margin(members), members.features
        axes = {**features.axes, **dict.fromkeys(runs, self.objective.axis)}
        return Features(features.users, {**features.columns, **runs}, axes)
