"""The naive rule for titles, which any model should beat."""

import numpy as np

from primetime.competition.scoring.ranking import best_first
from primetime.models.base import Array, Batch, Features, Model
from primetime.runtime.errors import PrimetimeError


class RepeatOrPopular(Model):
    """A baseline that lists what is popular, after the user's own titles if people repeat."""

    features = ("candidates",)

    def fit(self, data: Batch) -> None:
        def hits(repeats: bool) -> int:
            listed = best_first(_scores(data.features, repeats), 12)
            return int(np.take_along_axis(data.targets, listed, axis=1).sum())

        self.repeats = np.array(hits(True) > hits(False))

    def predict(self, features: Features) -> Array:
        return _scores(features, bool(self.repeats))


def _scores(features: Features, repeats: bool) -> Array:
    if "candidates.own_30d" not in features.columns:
        raise PrimetimeError("baseline needs the feature set candidates. Add it.")
    own, popular = (
        np.nan_to_num(features.columns[f"candidates.{n}"]) for n in ("own_30d", "popularity_7d")
    )
    return np.asarray(np.where((own > 0) & repeats, 0.1 + 0.8 * own / (own + 3), popular / 10))
