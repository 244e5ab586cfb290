"""Any scikit-learn estimator or pipeline as a model."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.models import layout
from primetime.models.base import FIT_ROWS, Array, Batch, Params
from primetime.models.tabular.learner import Rows, Tabular
from primetime.models.tabular.plain import Plain
from primetime.models.tabular.text_ridge import fields
from primetime.runtime.attributes import dumped, loaded, naming_version, saved_version
from primetime.runtime.errors import PrimetimeError


class Estimator(Tabular):
    """A model around what `make` returns, which sees a row for each value to predict.

    Parameters other than `defaults` go to its `set_params`. With `direct`, it learns the label as
    it is.
    """

    defaults: ClassVar[Params] = {"fit_rows": FIT_ROWS, "direct": True}
    library = "an estimator"
    suffix = ".skops"

    def __init__(self, params: Params, seed: int, objective: Objective = BINARY) -> None:
        estimator = self.make()
        self.classifies = any(hasattr(estimator, m) for m in ("predict_proba", "decision_function"))
        if self.classifies and objective.loss != "binary":
            raise PrimetimeError(
                f"{type(estimator).__name__} is a classifier, but this competition's answer is a "
                "number. Use a regressor."
            )
        super().__init__(params, seed, objective)

    @property
    def least_squares(self) -> bool:  # type: ignore[override]
        return not self.classifies

    @property
    def unit(self) -> float:
        """Return 1, so that the estimator's parameters are in the label's own units."""
        return 1.0

    @abstractmethod
    def make(self) -> Any:
        """Return a new estimator that is not fitted yet."""

    def fit(self, data: Batch) -> None:
        texts = fields(data.features)
        features = layout.only(data.features, [n for n in data.features.columns if n not in texts])
        table = layout.for_outputs(features.rows(slice(1)), self.objective.axis)
        self.metadata["names"] = Plain(self).names(table)
        super().fit(data.with_features(features))

    def train(self, rows: Rows, valid: Rows | None, params: Params) -> dict[str, Any]:
        """Fit the estimator. If it refuses missing values, they become their column's median."""
        labels = rows.labels.astype(int if self.classifies else float)
        if np.isnan(rows.matrix).any():
            try:
                return {"estimator": self._fitted(rows.matrix, labels), "gap": None}
            except ValueError as error:
                if "nan" not in str(error).lower():
                    raise
        gap = np.array([_median(column) for column in rows.matrix.T], np.float32)
        return {"estimator": self._fitted(_filled(rows.matrix, gap), labels), "gap": gap}

    def margin(self, fitted: Any, matrix: Array) -> Array:
        estimator = fitted["estimator"]
        inputs = self._inputs(estimator, _filled(matrix, fitted["gap"]))
        with naming_version(fitted.get("version")):
            if hasattr(estimator, "predict_proba"):
                chances = np.asarray(estimator.predict_proba(inputs), float)[:, 1]
                margin = self.objective.margin(chances)
            elif self.classifies:
                margin = estimator.decision_function(inputs)
            else:
                margin = estimator.predict(inputs)
        # The estimator has learned the whole label, and not only what is left of its mean.
        return np.asarray(np.ravel(margin) - self.metadata["level"])

    def write(self, fitted: Any, path: Path) -> None:
        if not (content := dumped(fitted)):
            raise PrimetimeError(
                f"A fitted {type(fitted['estimator']).__name__} cannot be stored without pickle. "
                "Wrap it in a Model with its own `save` and `load`; see docs/extending.md."
            )
        path.write_bytes(content)

    def read(self, path: Path) -> Any:
        content = path.read_bytes()
        return loaded(content) | {"version": saved_version(content)}

    def _fitted(self, matrix: Array, labels: Array) -> Any:
        estimator = self.make()
        if given := self.native_params():
            estimator.set_params(**given)
        unseeded = (n for n, value in estimator.get_params(deep=True).items() if value is None)
        if seeds := {name: self.seed for name in unseeded if name.endswith("random_state")}:
            estimator.set_params(**seeds)
        estimator.fit(self._inputs(estimator, matrix), labels)
        return estimator

    def _inputs(self, estimator: Any, matrix: Array) -> Any:
        """Return the matrix, as a frame if a ColumnTransformer may ask for columns by name."""
        parts = [estimator, *estimator.get_params(deep=True).values()]
        if any(hasattr(part, "transformers") for part in parts):
            return pl.from_numpy(matrix, self.metadata["names"], orient="row")
        return matrix


def _median(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else 0.0


def _filled(matrix: Array, gap: Array | None) -> Array:
    return matrix if gap is None else np.where(np.isnan(matrix), gap, matrix)
