"""The naive rule for one answer a user, which any model should beat."""

from typing import ClassVar

import numpy as np

from primetime.models.base import Array, Batch, Features, Model
from primetime.models.fitting.spikes import with_spikes_capped


class OneFeature(Model):
    """A baseline that fits a rising or falling curve to one feature.

    That is the first of `columns`, or if the features have none of them, the one that fits best.
    """

    features = ("activity", "past_target", "memories", "pairs", "row_columns")
    columns: ClassVar[tuple[str, ...]] = ("activity.days_since_1",)
    column = ""

    def fit(self, data: Batch) -> None:
        data = with_spikes_capped(data, self.objective)
        names = [name for name in self.columns if name in data.features.columns][:1]
        fits = {
            name: _curve(_values(data.features, name), data.targets[:, 0])
            for name in names or data.features.with_axes(1)
        }
        self.column = min(fits, key=lambda name: fits[name][0])
        _, self.steps, self.curve = fits[self.column]

    def predict(self, features: Features) -> Array:
        name = self.column or next(name for name in self.columns if name in features.columns)
        found = np.interp(_values(features, name), self.steps, self.curve)
        return np.asarray(found[:, None].clip(*self.objective.bounds))


def _values(features: Features, name: str) -> Array:
    # A user without events has been silent for longer than anyone.
    return np.asarray(np.nan_to_num(features.columns[name].astype(float), nan=1e4))


def _curve(values: Array, targets: Array) -> tuple[float, Array, Array]:
    """Return the squared error of the best rising or falling curve, its steps and its heights."""
    from scipy.optimize import isotonic_regression

    edges = np.unique(np.quantile(values, np.linspace(0, 1, 101)[1:], method="higher"))
    sizes = np.bincount(place := np.searchsorted(edges, values))
    steps, means = (np.bincount(place, each) / sizes for each in (values, targets))
    curves = (isotonic_regression(means, weights=sizes, increasing=up).x for up in (True, False))
    curve = min(curves, key=lambda curve: sizes @ (curve - means) ** 2)
    return float(np.sum((curve[place] - targets) ** 2)), steps, curve
