"""The naive rule for each kind of video competition: its simplest rule, and one feature more."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from primetime.features.videos.glossary import topic
from primetime.models.base import Array, Batch, Features, Model
from primetime.models.baseline import ChannelMean, MeanByAge, MedianRatio
from primetime.models.fitting.best_curve import Curve, best_curve


class Adjusted(Model):
    """A base class that adjusts the rule named after it by the feature that helps most."""

    # A model that was saved without a curve is the plain rule.
    curve: dict[str, Any] | None = None

    def in_words(self) -> str:
        by = f", adjusted by {topic(self.curve['column'])}" if self.curve else ""
        return super().in_words() + by

    def fit(self, data: Batch) -> None:
        super().fit(data)  # type: ignore[safe-super]
        self.curve = None
        left = (data.targets - self.predict(data.features)) * self._per(data.features)
        self.curve = asdict(best_curve(replace(data, targets=left), "squared", self.seed))

    def predict(self, features: Features) -> Array:
        plain: Array = super().predict(features)  # type: ignore[safe-super]
        if not self.curve:
            return plain
        change = Curve(**self.curve).at(features) / self._per(features)
        return np.asarray((plain + change).clip(*self.objective.bounds))

    def _per(self, features: Features) -> Array | int:
        return features.columns[self.objective.per][:, None] if self.objective.per else 1


class AdjustedChannelMean(Adjusted, ChannelMean):
    """The baseline of `views`."""

    features = (*ChannelMean.features, "channel")


class AdjustedMeanByAge(Adjusted, MeanByAge):
    """The baseline of `velocity`."""

    features = (*MeanByAge.features, "channel")


class AdjustedRatio(Adjusted, MedianRatio):
    """The baseline of `dislikes`."""

    features = (*MedianRatio.features, "channel")
