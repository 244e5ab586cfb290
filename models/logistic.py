"""Logistic regression with one row per user and slot, pretrained on earlier weeks."""

from typing import ClassVar

from primetime.competition.scoring.metrics import sigmoid
from primetime.models.base import FIT_ROWS, Array, Batch, Features, Params, Space
from primetime.models.fitting.adapter import Adapter
from primetime.models.tabular.linear_start import LinearStart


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
        settings = self.params["negatives"], self.params["c"], self.seed
        fitted = LinearStart.fit(data.features, data.targets, *settings)
        self.metadata = {"columns": list(data.features.columns), **fitted.record}

    def fit(self, data: Batch) -> None:
        if self.metadata.get("columns") != list(data.features.columns):
            self.pretrain(data)
        self.calibrate(LinearStart(self.metadata).margin(data.features), data)

    def predict(self, features: Features) -> Array:
        return sigmoid(self.calibrated(LinearStart(self.metadata).margin(features)))
