"""The simplest rule for each kind of video competition, which any model should beat."""

from typing import ClassVar

import numpy as np

from primetime.competition.videos.tables import by_age
from primetime.models.base import Array, Batch, Features, Model
from primetime.runtime.errors import PrimetimeError


class ChannelMean(Model):
    """A baseline: the channel's mean of the last three months, or else the mean of all channels."""

    features: ClassVar[tuple[str, ...]] = ("quarter", "posting")

    def in_words(self) -> str:
        return "it takes the mean of the channel's last three months, or else of all channels"

    def fit(self, data: Batch) -> None:
        self.learned = np.array(data.targets.mean())

    def predict(self, features: Features) -> Array:
        known = features.columns.get("quarter.views", np.full(len(features), np.nan))
        return np.asarray(np.nan_to_num(known.astype(float), nan=float(self.learned))[:, None])


class MeanByAge(Model):
    """A baseline that predicts the mean label of the videos of the same age."""

    features: ClassVar[tuple[str, ...]] = ("age", "posting")

    def in_words(self) -> str:
        return "it takes the mean of the videos of the same age"

    def fit(self, data: Batch) -> None:
        days = _column(data.features, "age.days")
        self.ages = np.unique(days)
        self.learned = by_age(days, data.targets[:, 0], self.ages)

    def predict(self, features: Features) -> Array:
        return by_age(self.ages, self.learned, _column(features, "age.days"))[:, None]


class MedianRatio(Model):
    """A baseline that multiplies a video's views by the median ratio of the count to the views."""

    features: ClassVar[tuple[str, ...]] = ("counts", "posting")

    def in_words(self) -> str:
        return "it takes the same share of the views for every video"

    def fit(self, data: Batch) -> None:
        ratios = data.targets[:, 0] - _column(data.features, "counts.views")
        self.learned = np.array(np.median(ratios))

    def predict(self, features: Features) -> Array:
        return np.asarray(_column(features, "counts.views") + self.learned).clip(0)[:, None]


def _column(features: Features, name: str) -> Array:
    if name not in features.columns:
        raise PrimetimeError(f"baseline needs the feature set {name.partition('.')[0]}.")
    return features.columns[name].astype(np.float64)
