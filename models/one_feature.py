"""The naive rule for one answer a user, which any model should beat."""

from dataclasses import astuple
from typing import ClassVar

from primetime.features.glossary import meaning
from primetime.models.base import Array, Batch, Features, Model
from primetime.models.fitting.best_curve import Curve, best_curve
from primetime.models.fitting.spikes import with_spikes_capped


class OneFeature(Model):
    """A baseline that fits a rising or falling curve to the one feature that predicts best."""

    features = ("activity", "past_target", "memories", "pairs", "row_columns")
    # A model that was saved without its `column` used the first of these that it had.
    columns: ClassVar[tuple[str, ...]] = ("activity.days_since_1",)
    column = ""
    unknown: float | None = None

    def in_words(self) -> str:
        return f"it goes by one figure alone, {meaning(self.column or self.columns[0])}"

    def fit(self, data: Batch) -> None:
        found = best_curve(with_spikes_capped(data, self.objective), self.objective.loss, self.seed)
        self.column, self.steps, self.curve, self.unknown = astuple(found)

    def predict(self, features: Features) -> Array:
        name = self.column or next(name for name in self.columns if name in features.columns)
        found = Curve(name, self.steps, self.curve, self.unknown).at(features)
        return found.clip(*self.objective.bounds)
