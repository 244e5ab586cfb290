"""What the built-in models share: their stored metadata, and the label week's calibration."""

from pathlib import Path
from typing import Any

import numpy as np

from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.models.base import Array, Batch, Model, Params
from primetime.models.fitting.pretraining import Calibration
from primetime.runtime.files import read_record, write_record


class Adapter(Model):
    """The base of built-in models.

    `metadata` holds what is saved beside the library's own files.
    """

    def __init__(self, params: Params, seed: int, objective: Objective = BINARY) -> None:
        super().__init__(params, seed, objective)
        self.metadata: dict[str, Any] = {}

    @property
    def unit(self) -> float:
        """Return what the targets were divided by for learning."""
        return float(self.metadata.get("unit", 1))

    def calibrate(self, margin: Array, data: Batch) -> Array:
        """Fit a calibration of a pretrained model's log odds to `data`, and apply it to them."""
        if self.objective.loss != "binary":
            return margin
        calibration = Calibration.fit(margin, data.targets)
        self.metadata |= {
            "calibration": calibration.weights.tolist(),
            "same_week": not data.forecast,
        }
        return calibration(margin)

    def calibrated(self, margin: Array) -> Array:
        """Return the margins with the calibration that `calibrate` fitted."""
        if "calibration" not in self.metadata:
            return margin
        return Calibration(np.array(self.metadata["calibration"]))(
            margin, self.metadata["same_week"]
        )

    def save(self, folder: Path) -> None:
        write_record(folder / "model.json", self.metadata)

    def load(self, folder: Path) -> None:
        self.metadata = read_record(folder / "model.json")
