"""Next week will be as last week was."""

from primetime.models.base import Array, Batch, Features, Model
from primetime.models.layout import first_sequence


class LastWeek(Model):
    features = ("light",)

    def fit(self, data: Batch) -> None:
        """There is nothing to learn."""

    def predict(self, features: Features) -> Array:
        return (first_sequence(features)[:, -1] > 0).astype(float)
