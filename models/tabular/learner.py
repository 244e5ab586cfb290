"""Models that learn from one table, with a row for each value to predict. It serves every kind.

A subclass supplies its library's calls. The parameters that a model has decide what else happens:

- `pretrain_rows`: it learns on earlier weeks first, and the label week only corrects that.
- `linear_rows`: pretraining starts from a logistic regression on about this many rows.
- `negatives`: idle cells are sampled.
- `correction_columns`: the correction sees only this many of the default features.
- `patience`: it stops early, on held-out users.
- `half_life`: the rows of later periods weigh more.
- `text_alpha`: a Ridge regression on the texts fits what is left.
- `text_slopes`: the effects in that Ridge vary with the model's `slope_columns`.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.features.base import CATEGORY
from primetime.features.engine.registry import OWN_DATA
from primetime.models import layout
from primetime.models.base import PRIOR, Array, Batch, Features, Params
from primetime.models.fitting.adapter import Adapter
from primetime.models.fitting.pretraining import (
    sampled_cells,
    trust,
    week_effects,
    with_selection_bias,
    without_selection_bias,
)
from primetime.models.fitting.spikes import with_spikes_capped
from primetime.models.tabular.linear_start import LinearStart
from primetime.models.tabular.text_ridge import TextRidge, fields
from primetime.runtime.errors import PrimetimeError

EARLIER, FINAL = "earlier", "label_week"
_TEXTS = "wording.npz"
_HELD_OUT, _HELD_OUT_EARLIER = 0.2, 0.1


@dataclass(frozen=True)
class Rows:
    """A matrix, its labels, the margins that learning starts from, and the rows' weights.

    `categories` are the places of the matrix's columns that hold codes.
    """

    matrix: Array
    labels: Array
    offset: Array
    weight: Array | None
    categories: Sequence[int] = ()


class Tabular(Adapter):
    """The base of the models that learn from one table.

    `stages` holds the library's fitted models: one for the earlier weeks, and the final one.
    """

    suffix: ClassVar[str] = ".npz"
    # A learner that has only least squares uses it for every label, binary ones too.
    least_squares: ClassVar[bool] = True
    slope_columns: ClassVar[tuple[str, ...]] = ()
    # Whether each row has a time of its own and comes in that order, as videos do.
    rows_in_time_order: ClassVar[bool] = False
    memory = (0.5e9, 6.0)

    def __init__(self, params: Params, seed: int, objective: Objective = BINARY) -> None:
        self.per = objective.per
        if params.get("direct"):
            objective = replace(objective, per=None, relative_to=None)
        loss = "squared" if self.least_squares else objective.loss
        super().__init__(params, seed, replace(objective, loss=loss))
        self.stages: dict[str, Any] = {}
        self.texts: TextRidge | None = None

    @abstractmethod
    def train(self, rows: Rows, valid: Rows | None, params: Params) -> Any:
        """Return the library's fitted model, cut back to its best round on `valid` if given."""

    @abstractmethod
    def margin(self, fitted: Any, matrix: Array) -> Array:
        """Return what a fitted model adds to the offset of each row."""

    def fitted_margin(self, fitted: Any, features: Features) -> Array:
        """Return the model's margins for its own training rows, which the text Ridge then
        corrects.
        """
        return self._added(fitted, features)

    def gains(self, fitted: Any) -> Array:
        """Return how much each of the matrix's columns lowered the loss."""
        raise NotImplementedError

    def write(self, fitted: Any, path: Path) -> None:
        np.savez_compressed(path, allow_pickle=False, **fitted)

    def read(self, path: Path) -> Any:
        with np.load(path) as arrays:
            return dict(arrays)

    def pretrain(self, data: Batch) -> None:
        level = float(self.objective.margin(data.targets.mean()))
        columns, outputs = list(data.features.columns), data.targets.shape[1]
        self.metadata = {"pretrained": columns, "level": level, "slots": outputs}
        data = with_selection_bias(data)
        if rows := self.params.get("linear_rows"):
            self.metadata["linear"] = LinearStart.for_pretraining(
                data, rows, self.seed, self.objective.axis
            ).record
        offset = self.linear_start(data.features) + week_effects(data)
        self.stages[EARLIER] = self._trained(data, offset, self.params, _HELD_OUT_EARLIER)

    def fit(self, data: Batch) -> None:
        data = data if self.params.get("direct") else with_spikes_capped(data, self.objective)
        data = with_selection_bias(data) if data.selection_bias.any() else data
        features, params, margin = data.features, self.params, self.start(data.features)
        is_correction = margin is not None
        numbers = features.with_axes(1) if "text_alpha" in params else features.columns
        unused, (factor, shift) = {PRIOR, *self._least_useful(features)}, self.scale(features)
        self.metadata |= {
            "slots": data.targets.shape[1],
            "columns": [name for name in numbers if name not in unused],
            "offset": float(np.mean(shift)),
            "unit": self.objective.unit(data.targets),
        }
        weight = self._weights(data, factor)
        targets = (data.targets * factor - shift) / self.unit
        data = replace(data, features=self.numbers(features), targets=targets)
        if margin is None:
            self.metadata["level"] = self.objective.level(data.targets, weight)
            margin = np.full(data.targets.shape, self.metadata["level"])
        else:
            margin = self.calibrate(margin, data)
            # The margins already say which idle cells are in doubt, so fewer of them are needed.
            params = {**params, "max_depth": params["correction_depth"], "negatives": 1}
        if data.features.columns:
            self.stages[FINAL] = self._trained(data, margin, params, _HELD_OUT, weight)
        if is_correction:
            held = data.held_out(_HELD_OUT, self.seed)
            added = self._added(self.stages[FINAL], data.features.rows(held))
            self.metadata["trust"] = trust(self.objective, margin[held], added, data.targets[held])
        if "text_alpha" in params and fields(features) and weight is not None:
            margin += self.fitted_margin(self.stages[FINAL], data.features) if self.stages else 0
            left = (data.targets - margin)[:, 0]
            slopes = dict.fromkeys(self.slope_columns, float(params.get("text_slopes", 0)))
            self.texts = TextRidge.fit(features, left, weight, params["text_alpha"], slopes)

    def predict(self, features: Features) -> Array:
        if (start := self.start(features)) is None:
            margin = np.full((len(features), 1), self.metadata["level"])
        else:
            margin = self.calibrated(start)
        if FINAL in self.stages:
            added = self._added(self.stages[FINAL], self.numbers(features))
            margin = margin + self.metadata.get("trust", 1) * added
        for part in self.texts.parts(features).values() if self.texts else ():
            margin += part[:, None]
        factor, shift = self.scale(features)
        values = (self.objective.prediction(margin) * self.unit + shift).clip(
            *self.objective.bounds
        )
        return np.asarray(values / factor)

    def start(self, features: Features) -> Array | None:
        """Return the (rows, outputs) margins that the final fit corrects, if there are any."""
        if PRIOR in features.columns:
            return features.columns[PRIOR]
        return self.prior(features) if EARLIER in self.stages else None

    def prior(self, features: Features) -> Array:
        features = self.pretrained_columns(features)
        return np.asarray(self._added(self.stages[EARLIER], features) + self.linear_start(features))

    def linear_start(self, features: Features) -> Array:
        """Return the margins that pretraining began with: a regression's, or else a constant."""
        if linear := self.metadata.get("linear"):
            return LinearStart(linear).margin(features)
        return np.full((len(features), 1), self.metadata["level"], np.float32)

    def pretrained_columns(self, features: Features) -> Features:
        return without_selection_bias(layout.only(features, self.metadata["pretrained"]))

    def numbers(self, features: Features) -> Features:
        """Return the features that go into the final fit's matrix."""
        every = [name for name in features.columns if name != PRIOR]
        return layout.only(without_selection_bias(features), self.metadata.get("columns", every))

    def scale(self, features: Features) -> tuple[Any, Any]:
        """Return what the label is multiplied by for learning, and what is then taken off it."""
        per, base = self.objective.per, self.objective.relative_to or ""
        if per and per not in features.columns:
            raise PrimetimeError(
                f"This model needs the feature set {per.partition('.')[0]}. Add it."
            )
        factor = features.columns[per][:, None] if per else 1
        return factor, features.columns[base][:, None] if base in features.columns else 0

    @property
    def outputs(self) -> int:
        return int(self.metadata.get("slots", 1))

    def table(self, matrix: Array) -> Array:
        """Return a long matrix without its column of slots, where there is only one output."""
        return matrix if self.outputs > 1 else matrix[:, 1:]

    def names(self, features: Features) -> list[str]:
        """Return the names of the matrix's columns."""
        return layout.long_names(layout.for_outputs(features, self.objective.axis))[
            self.outputs == 1 :
        ]

    def save(self, folder: Path) -> None:
        super().save(folder)
        for stage, fitted in self.stages.items():
            self.write(fitted, folder / f"{stage}{self.suffix}")
        if self.texts:
            self.texts.save(folder / _TEXTS)

    def load(self, folder: Path) -> None:
        super().load(folder)
        files = (file for file in folder.glob(f"*{self.suffix}") if file.name != _TEXTS)
        self.stages = {EARLIER if f.stem == EARLIER else FINAL: self.read(f) for f in files}
        if (folder / _TEXTS).exists():
            self.texts = TextRidge.load(folder / _TEXTS)

    def _least_useful(self, features: Features) -> list[str]:
        """Return the pretrained features that the correction leaves out.

        One week can confirm only a few effects, and a fit's time grows with its columns. The
        user's own columns and additions always stay, since they may be new in the label week.
        """
        kept = self.params.get("correction_columns")
        # A list among the library's own parameters, such as constraints, counts on every column.
        by_column = any(isinstance(v, list | tuple | str) for v in self.native_params().values())
        if EARLIER not in self.stages or not kept or by_column:
            return []
        names = self.names(self.pretrained_columns(features.rows(slice(1))))
        gains = dict(zip(names, self.gains(self.stages[EARLIER]), strict=True))
        usual = set(self.features).difference(OWN_DATA)
        ranked = sorted(
            (name for name in names if name.partition(".")[0] in usual), key=gains.__getitem__
        )
        return ranked[:-kept]

    def _weights(self, data: Batch, factor: Any) -> Array | None:
        """Return weights that favour later periods. The rows of one period weigh the same.

        `half_life` is a share of the rows, and 0 weighs all alike.
        """
        if "half_life" not in self.params:
            return None
        when = np.arange(len(data)) if self.rows_in_time_order else data.period
        _, place, rows = np.unique(when, return_inverse=True, return_counts=True)
        age = 1 - (rows.cumsum() - rows / 2)[place] / len(data)
        weight = 0.5 ** (age / (self.params["half_life"] or np.inf)) / np.ravel(factor)
        return np.asarray(weight / weight.mean())

    def _trained(
        self, data: Batch, offset: Array, params: Params, share: float, weight: Array | None = None
    ) -> Any:
        cells = np.ones(data.targets.shape, bool)
        if "negatives" in params and self.objective.loss == "binary":
            cells, added = sampled_cells(data.targets, params["negatives"], self.seed, offset)
            offset = offset + added

        if "min_child_weight" in params and "calibration" not in self.metadata:
            # On a small table, the usual weight would allow no split at all.
            targets = data.targets[cells]
            whole = len(targets) * (targets.var() if self.objective.loss == "binary" else 1)
            params = {**params, "min_child_weight": min(params["min_child_weight"], whole / 12)}
            if params["l2"] == self.defaults["l2"]:
                # The penalty is a weight too, and the usual one would outweigh the rows.
                params["l2"] = min(params["l2"], whole / 12)
        categories = [at for at, n in enumerate(self.names(data.features)) if n.endswith(CATEGORY)]

        def rows(mask: Array) -> Rows:
            weights = None if weight is None else weight[np.nonzero(mask)[0]]
            matrix = self.table(
                layout.long(layout.for_outputs(data.features, self.objective.axis), mask)
            )
            return Rows(matrix, data.targets[mask], offset[mask], weights, categories)

        held = data.held_out(share, self.seed)[:, None] & cells & bool(params.get("patience"))
        if not held.any() or np.array_equal(held, cells):
            return self.train(rows(cells), None, params)
        return self.train(rows(cells & ~held), rows(held), params)

    def _added(self, fitted: Any, features: Features) -> Array:
        def margins(matrix: Array) -> Array:
            return self.margin(fitted, np.ascontiguousarray(self.table(matrix)))

        return layout.each_cell(
            layout.for_outputs(features, self.objective.axis), self.outputs, margins
        )
