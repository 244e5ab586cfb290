"""The naive rule for one answer a user, which any model should beat."""

from typing import ClassVar

import numpy as np

from primetime.models.base import Array, Batch, Features, Model
from primetime.models.fitting.spikes import with_spikes_capped
from primetime.runtime.errors import PrimetimeError


class OneFeature(Model):
    """A baseline that fits a rising or falling curve to one feature: the first of `columns`."""

    features = ("activity", "past_target")
    columns: ClassVar[tuple[str, ...]] = ("activity.days_since_1",)

    def fit(self, data: Batch) -> None:
        from scipy.optimize import isotonic_regression

        data = with_spikes_capped(data, self.objective)
        values, targets = self._values(data.features), data.targets[:, 0]
        edges = np.unique(np.quantile(values, np.linspace(0, 1, 101)[1:], method="higher"))
        sizes = np.bincount(place := np.searchsorted(edges, values))
        self.steps, means = (np.bincount(place, each) / sizes for each in (values, targets))
        curves = (
            isotonic_regression(means, weights=sizes, increasing=up).x for up in (True, False)
        )
        self.curve = min(curves, key=lambda curve: sizes @ (curve - means) ** 2)

    def predict(self, features: Features) -> Array:
        found = np.interp(self._values(features), self.steps, self.curve)
        return np.asarray(found[:, None].clip(*self.objective.bounds))

    def _values(self, features: Features) -> Array:
        if not (name := next((name for name in self.columns if name in features.columns), None)):
            raise PrimetimeError("baseline needs the feature set activity. Add it.")
        # A user without events has been silent for longer than anyone.
        return np.asarray(np.nan_to_num(features.columns[name].astype(float), nan=1e4))
