"""Learn from the numbers first, and fit what they leave with a Ridge regression on the texts."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from primetime.models.base import Array, Batch, Features
from primetime.models.tabular.plain import Learner
from primetime.models.tabular.text_ridge import TextRidge, fields

_FILE = "wording.npz"


@dataclass
class WithText:
    """A wrapper that adds the effects of words to the margins of the learner `numbers`.

    `alpha` is the Ridge's penalty. `slopes` names the numbers along which a word's effect may vary.
    """

    numbers: Learner
    alpha: float
    slopes: Mapping[str, float]
    ridge: TextRidge | None = None

    def fit(self, data: Batch, weight: Array | None) -> None:
        features = data.features
        self.numbers.fit(data.with_features(features.with_columns(features.with_axes(1))), weight)
        if fields(features):
            residual = (data.targets - self.numbers.training_margin(features))[:, 0]
            weight = np.ones(len(data)) if weight is None else weight
            self.ridge = TextRidge.fit(features, residual, weight, self.alpha, self.slopes)

    def margin(self, features: Features) -> Array:
        return sum(self._effects(features).values(), self.numbers.margin(features))

    training_margin = margin

    def contributions(self, features: Features) -> dict[str, Array]:
        return self.numbers.contributions(features) | self._effects(features)

    def save(self, folder: Path) -> None:
        self.numbers.save(folder)
        if self.ridge:
            self.ridge.save(folder / _FILE)

    def load(self, folder: Path) -> None:
        self.numbers.load(folder)
        if (folder / _FILE).exists():
            self.ridge = TextRidge.load(folder / _FILE)

    def _effects(self, features: Features) -> dict[str, Array]:
        parts = self.ridge.parts(features) if self.ridge else {}
        return {name: part[:, None] for name, part in parts.items()}
