"""Start from margins that are good already, and learn only a small correction to them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from primetime.models.base import Array, Batch, Features
from primetime.models.fitting.pretraining import shrinkage
from primetime.models.tabular.library import Library
from primetime.models.tabular.plain import Plain


class Corrected:
    """A wrapper whose margin is calibrated(start) + shrinkage * correction.

    The correction is a plain learner with shallow trees. It is shrunk unless it surely helps.
    """

    def __init__(self, model: Library, start: Callable[[Features], Array]) -> None:
        self.model, self.start, self.correction = model, start, Plain(model)

    def fit(self, data: Batch, weight: Array | None) -> None:
        model = self.model
        start = model.calibrate(self.start(data.features), data)
        data = data.with_features(self.worth_correcting(data.features))
        # The margins already say which negatives are in doubt, so fewer of them are needed.
        params = {**model.params, "max_depth": model.params["correction_depth"], "negatives": 1}
        self.correction.fit_from(start, data, params, weight)
        held = data.held_out(self.correction.held_out, model.seed)
        added = self.correction.added(data.features.rows(held))
        kept = shrinkage(model.objective, start[held], added, data.targets[held])
        model.metadata["shrinkage"] = kept

    def worth_correcting(self, features: Features) -> Features:
        """Return the features that the correction learns from."""
        return features

    def margin(self, features: Features) -> Array:
        start = self.model.calibrated(self.start(features))
        return np.asarray(start + self._shrinkage * self.correction.added(features))

    training_margin = margin

    def contributions(self, features: Features) -> dict[str, Array]:
        parts = self.correction.contributions(features)
        return {name: self._shrinkage * part for name, part in parts.items()}

    def save(self, folder: Path) -> None:
        self.correction.save(folder)

    def load(self, folder: Path) -> None:
        self.correction.load(folder)

    @property
    def _shrinkage(self) -> float:
        # Older runs stored it as "trust".
        return float(self.model.metadata.get("shrinkage", self.model.metadata.get("trust", 1)))
