"""Logistic regression with one row per user and slot, pretrained on earlier weeks."""

from typing import ClassVar

import numpy as np

from primetime.competition.metrics import sigmoid
from primetime.models import layout
from primetime.models.base import FIT_ROWS, Array, Batch, Features, Params, Space
from primetime.models.parts.adapter import Adapter
from primetime.models.parts.pretraining import sampled_cells
from primetime.models.parts.scaling import fit_skewed, scaled


class Logistic(Adapter):
    """A logistic regression that is pretrained on earlier weeks.

    The label week then only calibrates it, unless that week has additional features.
    """

    features = ("habits", "hours", "sessions")
    defaults: ClassVar[Params] = {
        "pretrain_rows": 40_000,
        "fit_rows": FIT_ROWS,
        "negatives": 4.0,
        "c": 0.01,
    }
    memory = (0.3e9, 6)
    space: ClassVar[Space] = {"c": (0.0001, 10.0, "log")}

    def pretrain(self, data: Batch) -> None:
        from sklearn.linear_model import LogisticRegression

        self.metadata = {
            "columns": list(data.features.columns),
            "scaler": fit_skewed(layout.without_sequences(data.features)),
            "slots": data.targets.shape[1],
        }
        cells, added = sampled_cells(data.targets, self.params["negatives"], self.seed)
        per_user, per_slot = self._scaled(data.features)
        row, slot = np.nonzero(cells)
        matrix = np.hstack(
            [per_user[row], per_slot[cells], np.eye(cells.shape[1], dtype=np.float32)[slot]]
        )
        weights, intercept = np.zeros(matrix.shape[1]), 0.0
        if 0 < data.targets.mean() < 1:
            solver = LogisticRegression(C=self.params["c"], solver="newton-cholesky", tol=1e-3)
            solver.fit(matrix, data.targets[cells])
            weights, intercept = solver.coef_[0], solver.intercept_[0]
        self.metadata |= {"weights": weights.tolist(), "intercept": float(intercept) - added}

    def fit(self, data: Batch) -> None:
        if self.metadata.get("columns") != list(data.features.columns):
            self.pretrain(data)
        self.calibrate(self._margin(data.features), data)

    def predict(self, features: Features) -> Array:
        return sigmoid(self.calibrated(self._margin(features)))

    def _scaled(self, features: Features) -> tuple[Array, Array]:
        scaler, plain = self.metadata["scaler"], layout.without_sequences(features)
        return scaled(plain, scaler), scaled(plain, scaler, (self.metadata["slots"],))

    def _margin(self, features: Features) -> Array:
        per_user, per_slot = self._scaled(features)
        widths = np.cumsum([per_user.shape[1], per_slot.shape[2]])
        for_user, for_slot, shifts = np.split(
            np.array(self.metadata["weights"], np.float32), widths
        )
        margin: Array = np.einsum("usc,c->us", per_slot, for_slot) + (per_user @ for_user)[:, None]
        return margin + shifts + float(self.metadata["intercept"])
