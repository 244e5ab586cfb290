"""Learn on earlier weeks first, and let the label week only correct that."""

from pathlib import Path

import numpy as np

from primetime.features.engine.registry import OWN_DATA
from primetime.models import layout
from primetime.models.base import Array, Batch, Features
from primetime.models.fitting.pretraining import SELECTION_MARKS, week_effects, with_selection_bias
from primetime.models.tabular.corrected import Corrected
from primetime.models.tabular.library import Library
from primetime.models.tabular.linear_start import LinearStart
from primetime.models.tabular.plain import Plain

# The metadata of a pretrained model has this key, with the features that it was pretrained on.
PRETRAINED = "pretrained"


class Pretrained(Corrected):
    """A wrapper that corrects the margins of a `first` plain learner, fitted on earlier weeks."""

    def __init__(self, model: Library) -> None:
        super().__init__(model, self.pretrained_margin)
        self.first = Plain(model, "earlier", PRETRAINED, held_out=0.1)

    def pretrain(self, data: Batch) -> None:
        model, data = self.model, with_selection_bias(data)
        model.metadata["level"] = float(model.objective.margin(data.targets.mean()))
        if rows := model.params.get("linear_rows"):
            linear = LinearStart.for_pretraining(data, rows, model.seed, model.objective.axis)
            model.metadata["linear"] = linear.record
        self.first.fit_from(self._linear(data.features) + week_effects(data), data, model.params)

    def pretrained_margin(self, features: Features) -> Array:
        """Return the margins that the earlier weeks give, before any calibration."""
        return np.asarray(self.first.added(features) + self._linear(self.first.table(features)))

    def contributions(self, features: Features) -> dict[str, Array]:
        """Return each feature's part of the margins, apart from the calibration."""
        found = self.first.contributions(features)
        if linear := self.model.metadata.get("linear"):
            parts = LinearStart(linear).parts(self.first.table(features))
            found = {name: values + parts.get(name, 0) for name, values in found.items()}
        for name, values in super().contributions(features).items():
            found[name] = found.get(name, 0) + values
        return found

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.first.save(folder)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.first.load(folder)
        # Older runs learned from the marks too, but did not list them.
        listed = self.model.metadata[PRETRAINED]
        listed += [name for name in SELECTION_MARKS if name not in listed]

    def worth_correcting(self, features: Features) -> Features:
        """Return the features for the correction: all, or the best `correction_columns`.

        The user's own columns and additions always stay, since they may be new in the label week.
        """
        model, most = self.model, self.model.params.get("correction_columns")
        # A list among the library's own parameters, such as constraints, counts on every column.
        by_column = any(isinstance(v, list | tuple | str) for v in model.native_params().values())
        if not most or by_column:
            return features
        names = self.first.names(self.first.table(features.rows(slice(1))))
        gains = dict(zip(names, model.gains(self.first.fitted), strict=True))
        usual = set(model.features).difference(OWN_DATA)
        ranked = sorted((n for n in names if n.partition(".")[0] in usual), key=gains.__getitem__)
        return layout.only(features, [n for n in features.columns if n not in ranked[:-most]])

    def _linear(self, features: Features) -> Array:
        """Return the margins that pretraining begins with: a regression's, or else a constant."""
        if linear := self.model.metadata.get("linear"):
            return LinearStart(linear).margin(features)
        return np.full((len(features), 1), self.model.metadata["level"], np.float32)
