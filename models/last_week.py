"""Next week will be as last week was."""

from primetime.models.base import Array, Batch, Features, Model
from primetime.models.layout import first_sequence


class LastWeek(Model):
    """A baseline that predicts the same slots as in the user's last week."""

    features = ("light",)

    def fit(self, data: Batch) -> None:
        """Do nothing, since this model has nothing to learn."""

    def predict(self, features: Features) -> Array:
        return (first_sequence(features)[:, -1] > 0).astype(float)
