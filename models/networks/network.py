"""Compact networks over weeks x slots: pretrained on earlier weeks, fitted to the label week."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from primetime.models import layout
from primetime.models.base import FIT_ROWS, Array, Batch, Features, Params, Space
from primetime.models.fitting.adapter import Adapter
from primetime.models.fitting.pretraining import (
    sampled_cells,
    week_effects,
    with_selection_bias,
    without_selection_bias,
)
from primetime.models.fitting.scaling import fit_skewed, scaled
from primetime.models.fitting.spikes import with_spikes_capped
from primetime.models.networks.inputs import (
    MOST_COUNTED,
    Inputs,
    UserInputs,
    at_least_one,
    summarised,
)
from primetime.models.networks.weights import HALF_LIVES, Shape, initial_weights
from primetime.runtime.jobs.executor import ON_ONE_THREAD

if TYPE_CHECKING:
    from primetime.models.networks.trainer import Trainer

BATCH = 256
_COUNTS = "slot_counts.time_slot"
_CHUNK_CELLS = 120_000
_NO_COLUMNS: dict[str, Any] = {"moments": {}, "gappy": []}


class Network(Adapter):
    """The base of the compact networks. Sequences feed the body, and other features the head."""

    defaults: ClassVar[Params] = {
        "pretrain_rows": 150_000,
        "fit_rows": FIT_ROWS,
        "pretrain_steps": 1100,
        "negatives": 4.0,
        "epochs": 2,
        "learning_rate": 0.006,
        "weight_decay": 0.1,
        "units": 48,
    }
    library = f"tensorflow {ON_ONE_THREAD}"
    memory = (0.7e9, 2.0)
    recurrent: ClassVar[bool]
    space: ClassVar[Space] = {
        "learning_rate": (0.001, 0.02, "log"),
        "weight_decay": (0.003, 1.0, "log"),
        "units": (16, 96, 16),
        "pretrain_steps": (200, 3000, 100),
        "epochs": (1, 8),
    }

    weights: Sequence[Array] = ()

    @classmethod
    def longer(cls, params: Params) -> Params:
        doubled = ("steps", "pretrain_steps", "pretrain_rows", "negatives", "epochs")
        return {name: 2 * params[name] for name in doubled if name in params}

    @classmethod
    def encoded(cls, features: Features) -> Features:
        """Also hold the slot counts in two bytes, since they are half of pretraining's memory."""
        columns = dict(super().encoded(features).columns)
        if _COUNTS in columns:
            columns[_COUNTS] = columns[_COUNTS].clip(0, MOST_COUNTED).astype(np.uint16)
        return features.with_columns(columns)

    def import_library(self) -> None:
        import_module("primetime.models.networks.trainer")

    def pretrain(self, data: Batch) -> None:
        data = with_selection_bias(data)
        self._learn_scales(data)
        inputs = self._inputs(data.features)
        data = data.with_features(inputs.per_output)  # The sequences can now be freed.
        steps = min(self.params["pretrain_steps"], max(6 * len(data) // BATCH, 100))
        offset = self.metadata["level"] + week_effects(data)
        self.weights = initial_weights(self._shape(inputs), self.seed)
        self._train(inputs, data, offset, steps, self.params["learning_rate"], 0.03)

    def fit(self, data: Batch) -> None:
        pretrained, data = bool(self.weights), with_spikes_capped(data, self.objective)
        data = with_selection_bias(data) if data.selection_bias.any() else data
        data = replace(data, features=without_selection_bias(data.features))
        if not pretrained:
            self._learn_scales(data)
        data = replace(data, targets=data.targets / self.unit)
        late = [name for name in data.features.columns if name not in self.metadata["columns"]]
        self.metadata["late"] = fit_skewed(_flat(layout.only(data.features, late)))
        self.metadata["late_columns"] = late
        inputs = self._inputs(data.features)
        initial, rate = (
            initial_weights(self._shape(inputs), self.seed),
            self.params["learning_rate"],
        )
        epoch = max(len(data) // BATCH, 4)
        offset = np.full(data.targets.shape, self.metadata["level"])
        if pretrained:
            # The last weights are those of the columns that pretraining lacked.
            self.weights = [*self.weights[:-1], initial[-1]]
            margin, steps = self._margins(inputs), self.params["epochs"] * epoch
            offset += self.calibrate(margin, data) - margin
            self._train(inputs, data, offset, steps, rate / 20, 0.15)
            return
        self.weights = initial
        steps = self.params.get("steps") or max(4 * self.params["epochs"] * epoch, 200)
        self._train(inputs, data, offset, steps, rate, 0.15)
        if self._shape(inputs).predicts_slots:
            self.calibrate(self._margins(inputs), data)

    def predict(self, features: Features) -> Array:
        margins = self._margins(self._inputs(without_selection_bias(features)))
        values = self.objective.prediction(self.calibrated(margins)) * self.unit
        return values.clip(*self.objective.bounds)

    def save(self, folder: Path) -> None:
        super().save(folder)
        np.savez(folder / "weights.npz", *self.weights, allow_pickle=False)

    def load(self, folder: Path) -> None:
        super().load(folder)
        with np.load(folder / "weights.npz") as stored:
            self.weights = list(stored.values())

    def _learn_scales(self, data: Batch) -> None:
        layout.first_sequence(data.features)
        outputs, unit = data.targets.shape[1], self.objective.unit(data.targets)
        self.metadata = {
            "columns": list(data.features.columns),
            "scaler": fit_skewed(_plain(data.features, self.objective.axis)),
            "level": self.objective.level(data.targets / unit),
            "outputs": outputs,
            "unit": unit,
        }

    def _inputs(self, features: Features) -> Inputs:
        sequences = [*layout.only(features, self.metadata["columns"]).with_axes(3).values()]
        # Runs in format 1 learned their half-lives, so those are kept with the weights.
        half_lives = np.exp(self.weights[0]) if self.weights else np.array(HALF_LIVES)
        scaler, late_scaler = self.metadata["scaler"], self.metadata.get("late", _NO_COLUMNS)
        late = _flat(layout.only(features, self.metadata.get("late_columns", [])))
        outputs = int(self.metadata.get("outputs") or layout.first_sequence(features).shape[2])
        plain = _plain(features, self.objective.axis)
        columns = at_least_one(scaled(plain, scaler)), at_least_one(scaled(late, late_scaler))
        users = UserInputs(*summarised(sequences, half_lives, self.recurrent), *columns)
        return Inputs(users, plain, scaler, outputs, sequences[0].shape[2])

    def _shape(self, inputs: Inputs) -> Shape:
        users, per_output = inputs.users, inputs.rows(slice(1)).cells().columns.shape[1]
        widths = users.weeks.shape[2] // 2, per_output, users.plain.shape[1], users.late.shape[1]
        head = self.objective.loss, inputs.outputs, self.params["units"]
        return Shape(self.recurrent, *head, inputs.slots, *widths)

    def _trainer(self, inputs: Inputs) -> "Trainer":
        from primetime.models.networks.trainer import trainer

        return trainer(self._shape(inputs))

    def _margins(self, inputs: Inputs) -> Array:
        trainer, size = self._trainer(inputs), max(_CHUNK_CELLS // inputs.outputs, 1)
        chunks = (inputs.rows(slice(at, at + size)) for at in range(0, len(inputs), size))
        parts = [trainer.margins(self.weights, chunk.cells()) for chunk in chunks]
        return np.asarray(np.concatenate(parts) + self.metadata["level"])

    def _train(
        self, inputs: Inputs, data: Batch, offset: Array, steps: int, rate: float, share: float
    ) -> None:
        """Train the weights further, and stop early by the loss on a held-out `share` of users.

        The network learns what to add to the (users, outputs) margins in `offset`.
        """
        held, trainer = data.held_out(share, self.seed), self._trainer(inputs)
        held_cells = inputs.rows(held).cells()

        def watched(weights: Sequence[Array]) -> tuple[float, float]:
            margin = trainer.margins(weights, held_cells) + offset[held]
            return self.objective.watched(data.targets[held], margin, self.unit)

        cells, added = np.ones(offset.shape, bool), np.zeros(offset.shape, np.float32)
        if "negatives" in self.params and self.objective.loss == "binary":
            rough = inputs.rough_margin() if inputs.outputs == inputs.slots else None
            cells, added = sampled_cells(data.targets, self.params["negatives"], self.seed, rough)
        cells[held] = False
        self.weights = trainer.train(
            self.weights,
            inputs.cells(cells),
            data.targets[cells],
            offset[cells] + added[cells],
            watched,
            steps=steps,
            batch=BATCH,
            rate=rate,
            decay=self.params["weight_decay"],
            seed=self.seed,
        )


def _plain(features: Features, axis: str | None) -> Features:
    """Return the features that are no sequences: one value a user, or one for each output."""
    columns = {name: values for name, values in features.columns.items() if values.ndim < 3}
    return layout.for_outputs(features.with_columns(columns), axis)


def _flat(features: Features) -> Features:
    return features.with_columns(features.flat())
