"""A generalised linear model: logistic, Poisson or least squares, as the task's loss is."""

from typing import Any, ClassVar

import numpy as np

from primetime.models.base import Array, Params, Space
from primetime.models.fitting.scaling import Scaler
from primetime.models.tabular.learner import Rows, Tabular


class Glm(Tabular):
    """A linear model on features that are squeezed by a log, since counts are skewed."""

    defaults: ClassVar[Params] = {"alpha": 100.0, "half_life": 0.3}
    space: ClassVar[Space] = {"alpha": (0.1, 1e4, "log"), "half_life": (0.0, 2.0)}
    least_squares = False

    def train(self, rows: Rows, valid: Rows | None, params: Params) -> dict[str, Array]:
        from sklearn import linear_model

        scaler, alpha = Scaler.fit_skewed(rows.matrix), params["alpha"]
        newton = {"solver": "newton-cholesky", "tol": 1e-4}
        if self.objective.loss == "binary":
            solver = linear_model.LogisticRegression(C=1 / alpha, **newton)
        elif self.objective.loss == "poisson":
            solver = linear_model.PoissonRegressor(alpha=alpha / len(rows.labels), **newton)
        else:
            solver = linear_model.Ridge(alpha)
        solver.fit(scaler(rows.matrix).astype(float), rows.labels, rows.weight)
        weights = np.r_[np.ravel(solver.coef_), solver.intercept_ - rows.offset.mean()]
        return {"moments": np.array(scaler), "weights": weights}

    def margin(self, fitted: Any, matrix: Array) -> Array:
        weights = fitted["weights"]
        return np.asarray(Scaler(*fitted["moments"])(matrix) @ weights[:-1] + weights[-1])
