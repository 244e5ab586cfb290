"""A linear model on the directions of users' tastes, which finds its own penalty."""

from typing import Any, ClassVar

import numpy as np

from primetime.models.base import Array, Params, Space
from primetime.models.tabular.learner import Rows, Tabular


class Taste(Tabular):
    """A logistic or Ridge regression that keeps its columns' sizes.

    Scaling each column would make a faint direction as loud as a strong one. Without that, it is
    close to a regression on all the TF-IDF weights. `shrinkage` multiplies the penalty.
    """

    features = ("tastes",)
    defaults: ClassVar[Params] = {"shrinkage": 1.0, "fit_rows": 100_000}
    space: ClassVar[Space] = {"shrinkage": (0.1, 10.0, "log")}
    least_squares = False

    def train(self, rows: Rows, valid: Rows | None, params: Params) -> dict[str, Array]:
        from sklearn import linear_model

        centre = np.ma.masked_invalid(rows.matrix).mean(axis=0).filled(0)
        inputs = np.nan_to_num(rows.matrix - centre).astype(float)
        labels = rows.labels.astype(float)
        # The penalty under which the labels are likeliest is steadier than a cross-validated one.
        ridge = linear_model.BayesianRidge().fit(inputs, labels)
        alpha = params["shrinkage"] * ridge.lambda_ / ridge.alpha_
        if self.objective.loss == "binary":
            # The log loss curves by the labels' variance where least squares curves by 1.
            strength = 1 / (alpha * labels.var())
            solver = linear_model.LogisticRegression(C=strength, solver="newton-cholesky")
        elif self.objective.loss == "poisson":
            solver = linear_model.PoissonRegressor(
                alpha=alpha / len(labels), solver="newton-cholesky"
            )
        else:
            solver = linear_model.Ridge(alpha)
        solver.fit(inputs, labels)
        weights = np.r_[np.ravel(solver.coef_), solver.intercept_ - rows.offset.mean()]
        return {"centre": centre, "weights": weights}

    def margin(self, fitted: Any, matrix: Array) -> Array:
        weights = fitted["weights"]
        return np.asarray(np.nan_to_num(matrix - fitted["centre"]) @ weights[:-1] + weights[-1])
