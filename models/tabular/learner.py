"""Models that learn from one table, with a row for each value to predict. It serves every kind.

A subclass supplies its library's calls, which `Library` lists. `Tabular` puts the label on a scale
that is easy to learn, and leaves the learning to:

- `Plain`: one fit of the library.
- `Corrected`: a small fit on top of given margins, such as a stack's.
- `Pretrained`: the same on top of a fit to earlier weeks, once the runner has called `pretrain`.
- `WithText`: any of those, then a Ridge on the texts, for a model with the parameter `text_alpha`.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.models.base import Array, Batch, Features, Params
from primetime.models.fitting.pretraining import with_selection_bias
from primetime.models.fitting.recency import recency_weights
from primetime.models.fitting.spikes import with_spikes_capped
from primetime.models.tabular.corrected import Corrected
from primetime.models.tabular.library import Library, Rows
from primetime.models.tabular.plain import Learner, Plain
from primetime.models.tabular.pretrained import PRETRAINED, Pretrained
from primetime.models.tabular.with_text import WithText
from primetime.runtime.errors import PrimetimeError

__all__ = ["Rows", "Tabular"]


class Tabular(Library):
    """The base of the models that learn from one table.

    With the parameter `direct` it learns the label as it is, and with `half_life` later rows weigh
    more.
    """

    # A learner that has only least squares uses it for every label, binary ones too.
    least_squares: ClassVar[bool] = True
    # The numbers along which a word's effect may vary, by as much as `text_slopes` says.
    slope_columns: ClassVar[tuple[str, ...]] = ()
    # Whether each row has a time of its own and comes in that order, as videos do.
    rows_in_time_order: ClassVar[bool] = False
    # A subclass that defines the method `start(features)` only corrects the margins that it gives.
    start: Any = None
    memory = (0.5e9, 6.0)

    def __init__(self, params: Params, seed: int, objective: Objective = BINARY) -> None:
        self.per = objective.per
        if params.get("direct"):
            objective = replace(objective, per=None, relative_to=None)
        loss = "squared" if self.least_squares else objective.loss
        super().__init__(params, seed, replace(objective, loss=loss))
        self.learner = self._wrapped(Corrected(self, self.start) if self.start else Plain(self))

    def pretrain(self, data: Batch) -> None:
        self.metadata = {"slots": data.targets.shape[1]}
        pretrained = Pretrained(self)
        pretrained.pretrain(data)
        self.learner = self._wrapped(pretrained)

    def fit(self, data: Batch) -> None:
        if not self.params.get("direct"):
            data = with_spikes_capped(data, self.objective)
        if data.selection_bias.any():
            data = with_selection_bias(data)
        factor, shift = self._scale(data.features)
        self.metadata |= {
            "slots": data.targets.shape[1],
            "offset": float(np.mean(shift)),
            "unit": self.objective.unit(data.targets),
        }
        targets = (data.targets * factor - shift) / self.unit
        self.learner.fit(replace(data, targets=targets), self._weights(data, factor))

    def predict(self, features: Features) -> Array:
        factor, shift = self._scale(features)
        values = self.objective.prediction(self.learner.margin(features)) * self.unit + shift
        return np.asarray(values.clip(*self.objective.bounds) / factor)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.learner.save(folder)

    def load(self, folder: Path) -> None:
        super().load(folder)
        if PRETRAINED in self.metadata:
            self.learner = self._wrapped(Pretrained(self))
        self.learner.load(folder)

    def _wrapped(self, learner: Learner) -> Learner:
        """Return the learner, with a Ridge on the texts if this model reads them."""
        if "text_alpha" not in self.params:
            return learner
        slopes = dict.fromkeys(self.slope_columns, float(self.params.get("text_slopes", 0)))
        return WithText(learner, self.params["text_alpha"], slopes)

    def _scale(self, features: Features) -> tuple[Any, Any]:
        """Return what the label is multiplied by for learning, and what is then taken off it."""
        per, base = self.objective.per, self.objective.relative_to or ""
        if per and per not in features.columns:
            raise PrimetimeError(
                f"This model needs the feature set {per.partition('.')[0]}. Add it."
            )
        factor = features.columns[per][:, None] if per else 1
        return factor, features.columns[base][:, None] if base in features.columns else 0

    def _weights(self, data: Batch, factor: Any) -> Array | None:
        """Return the rows' weights: more for later rows, and less where the label was scaled up."""
        if "half_life" not in self.params:
            return None
        times = np.arange(len(data)) if self.rows_in_time_order else data.period
        weight = recency_weights(times, self.params["half_life"]) / np.ravel(factor)
        return np.asarray(weight / weight.mean())
