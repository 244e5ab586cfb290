"""A weighted average, with given weights or fitted ones."""

import numpy as np

from primetime.ensembles.base import Ensembler, Members
from primetime.features.base import Array

# Weights are pulled towards equal by this much summed loss, since a narrow win is mostly luck.
_SPREAD = 10.0
_SEARCHED_CELLS = 400_000


class Weighted(Ensembler):
    """An ensembler that takes a weighted average of the runs."""

    takes_weights = True

    def fit(self, members: Members, truth: Array) -> None:
        weights = np.array(self.setting.weights or self._fitted(members.predictions, truth))
        self.weights = weights / weights.sum()

    def _fitted(self, predictions: Array, truth: Array) -> list[float]:
        from scipy.optimize import minimize

        runs, metric = len(predictions), self.setting.metric
        if not (slope_of := metric.slope):
            return self._searched(predictions, truth)
        cells, truth = predictions.reshape(runs, -1), truth.ravel()
        if self.setting.objective.any_scale:
            cells, truth = cells / (truth.std() or 1), truth / (truth.std() or 1)

        def cost(weights: Array) -> tuple[float, Array]:
            blend = weights @ cells
            value = metric.loss(truth, blend) + _SPREAD * (weights @ weights) / len(truth)
            slope = (cells @ slope_of(truth, blend) + 2 * _SPREAD * weights) / len(truth)
            return 1e3 * value, 1e3 * slope

        whole = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
        start = np.full(runs, 1 / runs)
        found = minimize(
            cost, start, jac=True, method="SLSQP", bounds=[(0, 1)] * runs, constraints=whole
        )
        return list(found.x.clip(0).round(4))

    def _searched(self, predictions: Array, truth: Array) -> list[float]:
        """Return the mean of the best among random weights, for a metric without a derivative."""
        random, runs = np.random.default_rng(self.setting.seed), len(predictions)
        rows = slice(None, None, truth.size // _SEARCHED_CELLS + 1)
        predictions, truth = predictions[:, rows], truth[rows]
        tried = np.vstack([np.eye(runs), random.dirichlet(np.full(runs, 0.7), 6 * runs)])
        blends = (np.tensordot(weights, predictions, 1) for weights in tried)
        order = np.argsort([self.setting.metric.loss(truth, blend) for blend in blends])
        return list(tried[order[:3]].mean(axis=0).round(4))
