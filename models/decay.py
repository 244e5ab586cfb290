"""The share of past weeks in which the user was active in the same slot, recent ones most."""

from typing import ClassVar

import numpy as np

from primetime.features.rates import decay
from primetime.models.base import Array, Batch, Features, Model, Space
from primetime.models.layout import first_sequence


class Decay(Model):
    """A baseline that averages each slot over past weeks, giving recent weeks more weight."""

    features = ("light",)
    defaults = {"half_life": 8.0}
    space: ClassVar[Space] = {"half_life": (0.5, 64.0, "log")}

    def fit(self, data: Batch) -> None:
        """Do nothing, since this model has nothing to learn."""

    def predict(self, features: Features) -> Array:
        active = first_sequence(features) > 0
        weights = decay(active.shape[1], self.params["half_life"])
        share: Array = np.einsum("uws,w->us", active, weights / weights.sum())
        return share.clip(0, 1)
