"""The naive rule for titles, which any model should beat."""

import re

import numpy as np

from primetime.competition.scoring.ranking import ranking_metric
from primetime.models.base import Array, Batch, Features, Model
from primetime.runtime.errors import PrimetimeError


class RepeatOrPopular(Model):
    """A baseline that lists the user's own titles if people repeat, then popular unseen ones.

    It tries each memory that the two counts come in, and keeps the best at the training cutoffs.
    """

    features = ("candidates",)
    # A model that was saved before there was a choice has only `repeats`.
    own: Array = np.array("candidates.own_30d")
    popular: Array = np.array("candidates.popularity_7d")
    seen_last = np.array(False)

    def fit(self, data: Batch) -> None:
        if str(self.popular) not in data.features.columns:
            raise PrimetimeError("baseline needs the feature set candidates. Add it.")
        own, popular = (
            [
                name
                for name in data.features.columns
                if re.fullmatch(rf"candidates\.{n}_\d+[hd]", name)
            ]
            for n in ("own", "popularity")
        )
        # The 1 stands for titles that are no candidates, so that every user can be scored.
        truth, metric = (
            np.pad(data.targets, ((0, 0), (0, 1)), constant_values=1),
            ranking_metric("map", 12),
        )

        def score(own: str | None, popular: str, seen_last: bool = True) -> float:
            self._follow(own, popular, seen_last)
            return metric.score(truth, self.predict(data.features))

        hits = max(popular, key=lambda name: score(None, name))
        rules = [(None, hits, True), *((name, hits, True) for name in own), (None, hits, False)]
        self._follow(*max(rules, key=lambda rule: score(*rule)))

    def predict(self, features: Features) -> Array:
        # With `exclude_seen` no candidate is the user's own, and there is no such column.
        own = np.nan_to_num(features.columns.get(str(self.own), 0))
        popular = np.nan_to_num(features.columns[str(self.popular)])
        others = np.where((own > 0) & self.seen_last, 0, popular / 10)
        return np.where((own > 0) & self.repeats, 0.1 + 0.8 * own / (own + 3), others)

    def in_words(self) -> str:
        own, popular = (_half_life(str(name)) for name in (self.own, self.popular))
        hits = f"the most watched titles of late (a view counts half after {popular})"
        if not self.repeats:
            return f"it lists {hits}{' that the user has not seen' if self.seen_last else ''}"
        return f"it lists the user's own titles (a day counts half after {own}), and then {hits}"

    def _follow(self, own: str | None, popular: str, seen_last: bool) -> None:
        """Take up a rule. Without `own`, the user's titles come last or count as any other."""
        self.repeats, self.seen_last = np.array(own is not None), np.array(seen_last)
        self.own, self.popular = np.array(own or RepeatOrPopular.own), np.array(popular)


def _half_life(feature: str) -> str:
    """Return the half-life in a name such as own_30d, in words."""
    span = feature.rpartition("_")[2]
    return f"{span[:-1]} {'hours' if span.endswith('h') else 'days'}"
