"""Compact networks over weeks x slots: pretrained on earlier weeks, fitted to the label week."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from primetime.models import layout
from primetime.models.base import FIT_ROWS, Array, Batch, Features, Params, Space
from primetime.models.parts.adapter import Adapter
from primetime.models.parts.pretraining import (
    week_effects,
    with_selection_bias,
    without_selection_bias,
)
from primetime.models.parts.scaling import fit_skewed, scaled

if TYPE_CHECKING:
    from primetime.models.parts.network_trainer import Trainer

WEEKS = 32
BATCH = 256
_CHUNK_USERS = 1024
_NO_COLUMNS: dict[str, Any] = {"moments": {}, "gappy": []}


class Network(Adapter):
    """The base of the compact networks. Sequences feed the body, and other features the head."""

    defaults: ClassVar[Params] = {
        "pretrain_rows": 120_000,
        "fit_rows": FIT_ROWS,
        "pretrain_steps": 1100,
        "epochs": 2,
        "learning_rate": 0.006,
        "weight_decay": 0.1,
        "units": 48,
    }
    library = "tensorflow"
    memory = (1e9, 1.7)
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
        doubled = ("steps", "pretrain_steps", "pretrain_rows", "epochs")
        return {name: 2 * params[name] for name in doubled if name in params}

    def pretrain(self, data: Batch) -> None:
        data = with_selection_bias(data)
        self._learn_scales(data)
        inputs = self._inputs(data.features)
        steps = min(self.params["pretrain_steps"], max(6 * len(data) // BATCH, 100))
        offset = self.metadata["level"] + week_effects(data)
        start = self._trainer(inputs).initial
        self._train(start, inputs, data, offset, steps, self.params["learning_rate"], 0.03)

    def fit(self, data: Batch) -> None:
        pretrained = bool(self.weights)
        data = with_selection_bias(data) if data.selection_bias.any() else data
        data = replace(data, features=without_selection_bias(data.features))
        if not pretrained:
            self._learn_scales(data)
        data = replace(data, targets=data.targets / self.unit)
        late = [name for name in data.features.columns if name not in self.metadata["columns"]]
        self.metadata["late"] = fit_skewed(_flat(layout.only(data.features, late)))
        self.metadata["late_columns"] = late
        inputs = self._inputs(data.features)
        trainer, rate = self._trainer(inputs), self.params["learning_rate"]
        epoch = max(len(data) // BATCH, 4)
        offset = np.full(data.targets.shape, self.metadata["level"])
        if pretrained:
            self.weights = trainer.adopt(self.weights)
            margin, steps = self._margins(inputs), self.params["epochs"] * epoch
            offset += self.calibrate(margin, data) - margin
            self._train(self.weights, inputs, data, offset, steps, rate / 20, 0.15)
        else:
            steps = self.params.get("steps") or max(4 * self.params["epochs"] * epoch, 200)
            self._train(trainer.initial, inputs, data, offset, steps, rate, 0.15)
        if data.targets.shape[1] == inputs[0].shape[2]:  # The outputs are the slots.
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
            "scaler": fit_skewed(_plain(data.features, outputs)),
            "level": self.objective.level(data.targets / unit),
            "outputs": outputs,
            "unit": unit,
        }

    def _inputs(self, features: Features) -> list[Array]:
        """Return the network's inputs as 16-bit floats, which halves the memory of pretraining."""
        sequences = layout.only(features, self.metadata["columns"]).with_axes(3).values()
        slots = layout.first_sequence(features).shape[2]
        counts = np.zeros((len(features), WEEKS, slots, len(sequences)), np.float16)
        for at, values in enumerate(sequences):
            for first in range(0, len(values), _CHUNK_USERS):
                latest = values[(rows := slice(first, first + _CHUNK_USERS)), -WEEKS:]
                counts[rows, -latest.shape[1] :, :, at] = np.fmin(
                    np.fmax(latest, 0), 60_000, dtype=np.float32
                )
        scaler, late_scaler = self.metadata["scaler"], self.metadata.get("late", _NO_COLUMNS)
        late = _flat(layout.only(features, self.metadata.get("late_columns", [])))
        plain = _plain(features, outputs := int(self.metadata.get("outputs") or slots))
        return [
            counts,
            _at_least_one(scaled(plain, scaler, (outputs,), np.float16)),
            _at_least_one(scaled(plain, scaler, (), np.float16)),
            _at_least_one(scaled(late, late_scaler, (), np.float16)),
        ]

    def _trainer(self, inputs: list[Array]) -> "Trainer":
        from primetime.models.parts.network_layers import Shape
        from primetime.models.parts.network_trainer import trainer

        weeks, slots = inputs[0].shape[1:3]
        widths = (values.shape[-1] for values in inputs)
        head = self.objective.loss, inputs[1].shape[1], self.params["units"]
        return trainer(Shape(self.recurrent, *head, weeks, slots, *widths), self.seed)

    def _margins(self, inputs: list[Array]) -> Array:
        margins: Array = (
            self._trainer(inputs).margins(self.weights, inputs) + self.metadata["level"]
        )
        return margins

    def _train(
        self,
        start: Sequence[Array],
        inputs: list[Array],
        data: Batch,
        offset: Array,
        steps: int,
        rate: float,
        share: float,
    ) -> None:
        held, decay = data.held_out(share, self.seed), self.params["weight_decay"]
        self.weights = self._trainer(inputs).train(
            start,
            inputs,
            data.targets,
            offset,
            held,
            partial(self.objective.watched, unit=self.unit),
            steps=steps,
            batch=BATCH,
            rate=rate,
            decay=decay,
            seed=self.seed,
        )


def _plain(features: Features, outputs: int) -> Features:
    """Return the features that are no sequences: one value a user, or one for each output."""
    columns = {name: values for name, values in features.columns.items() if values.ndim < 3}
    return layout.for_outputs(Features(features.users, columns), outputs)


def _flat(features: Features) -> Features:
    return Features(features.users, features.flat())


def _at_least_one(values: Array) -> Array:
    """Return the values with at least one column, since Keras refuses an input without any."""
    return values if values.shape[-1] else np.zeros((*values.shape[:-1], 1), np.float16)
