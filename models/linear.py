"""Ridge and LASSO regression, on standardised features."""

from typing import Any, ClassVar

import numpy as np

from primetime.models.base import Array, Params, Space
from primetime.models.fitting.scaling import Scaler
from primetime.models.tabular.learner import Rows, Tabular


class Ridge(Tabular):
    """A linear regression with an L2 penalty."""

    defaults: ClassVar[Params] = {"alpha": 100.0}
    space: ClassVar[Space] = {"alpha": (1e-4, 1e4, "log")}

    def solver(self) -> Any:
        from sklearn import linear_model

        return linear_model.Ridge(self.params["alpha"])

    def train(self, rows: Rows, valid: Rows | None, params: Params) -> dict[str, Array]:
        scaler = Scaler.fit(rows.matrix)
        inputs = scaler(rows.matrix).astype(float)
        solved = self.solver().fit(inputs, rows.labels - rows.offset, rows.weight)
        return {"moments": scaler.as_array(), "weights": np.r_[solved.coef_, solved.intercept_]}

    def margin(self, fitted: Any, matrix: Array) -> Array:
        weights = fitted["weights"]
        return np.asarray(Scaler(*fitted["moments"])(matrix) @ weights[:-1] + weights[-1])


class Lasso(Ridge):
    """A linear regression with an L1 penalty."""

    defaults = {"alpha": 0.003}
    space = {"alpha": (1e-4, 0.3, "log")}

    def solver(self) -> Any:
        from sklearn import linear_model

        return linear_model.Lasso(self.params["alpha"], precompute=True, max_iter=5000, tol=1e-3)
