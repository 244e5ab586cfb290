"""Compact networks over weeks x slots: pretrained on earlier weeks, fitted to the label week."""

import json
from abc import abstractmethod
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from primetime.competition.scoring.objectives import SLOT, Objective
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
from primetime.models.networks import head, history, old_weights
from primetime.models.networks.inputs import Inputs, at_least_one
from primetime.models.networks.tensorflow_setup import libraries, start_afresh
from primetime.models.networks.trainer import BATCH, Trainer, Weights
from primetime.runtime.jobs.executor import ON_ONE_THREAD

# The name, type and shape of each input, without its first axis.
Signature = tuple[tuple[str, str, tuple[int, ...]], ...]
_COUNTS = "slot_counts.time_slot"
_NO_COLUMNS: dict[str, Any] = {"moments": {}, "gappy": []}


class Network(Adapter):
    """The base of the compact networks. Sequences feed the body, and other features the head.

    Define `body`, and perhaps `hidden`. Without any sequence, a network is just its head.
    """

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
    space: ClassVar[Space] = {
        "learning_rate": (0.001, 0.02, "log"),
        "weight_decay": (0.003, 1.0, "log"),
        "units": (16, 96, 16),
        "pretrain_steps": (200, 3000, 100),
        "epochs": (1, 8),
    }
    # The body gets this many of the latest weeks day by day.
    daily_weeks: ClassVar[int] = history.WEEKS

    weights: Weights = {}

    @abstractmethod
    def body(self, layers: Any, days: Any, weeks: Any) -> Any:
        """Return a (users, any width) summary of the history, made with `layers`: `keras.layers`.

        `days` is (users, 7 x `daily_weeks`, channels) and `weeks` (users, 32, channels), oldest
        first. Each sequence gives two channels: its active slots, and the logs of their counts.
        """

    def hidden(self, layers: Any, cells: Any) -> Any:
        """Return the head's last hidden layer, given a (cells, units) vector for each cell."""
        return layers.Dense(self.params["units"] // 2, "silu", name="hidden")(cells)

    def build(self, signature: Signature, outputs: int) -> Any:
        """Return the Keras model, which maps a batch of cells to their margins."""
        keras, _ = libraries()
        inputs = {
            name: keras.Input(shape, dtype=kind, name=name) for name, kind, shape in signature
        }
        body = (
            [self.body(keras.layers, inputs["days"], inputs["weeks"])] if "days" in inputs else []
        )
        margins = head.margins(
            inputs,
            body,
            self.hidden,
            units=self.params["units"],
            outputs=outputs,
            embeds_outputs=self._predicts_slots,
        )
        return keras.Model(inputs, margins)

    @classmethod
    def longer(cls, params: Params) -> Params:
        doubled = ("steps", "pretrain_steps", "pretrain_rows", "negatives", "epochs")
        return {name: 2 * params[name] for name in doubled if name in params}

    @classmethod
    def encoded(cls, features: Features) -> Features:
        """Hold the slot counts in two bytes, since they are half of pretraining's memory."""
        columns = dict(super().encoded(features).columns)
        if _COUNTS in columns:
            columns[_COUNTS] = columns[_COUNTS].clip(0, history.MOST_COUNTED).astype(np.uint16)
        return features.with_columns(columns)

    def import_library(self) -> None:
        libraries(small_steps=True)

    def pretrain(self, data: Batch) -> None:
        data = with_selection_bias(data)
        self._learn_scales(data)
        inputs = self._inputs(data.features)
        data = data.with_features(inputs.per_output)  # The sequences can now be freed.
        steps = min(self.params["pretrain_steps"], max(6 * len(data) // BATCH, 100))
        offset = self.metadata["level"] + week_effects(data)
        self.weights = self._trainer(inputs).initial_weights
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
        initial, rate = self._trainer(inputs).initial_weights, self.params["learning_rate"]
        epoch = max(len(data) // BATCH, 4)
        offset = np.full(data.targets.shape, self.metadata["level"])
        if pretrained:
            # The layer for the columns that pretraining lacked is new.
            self.weights = {**self.weights, "late.0": initial["late.0"]}
            margin, steps = self._margins(inputs), self.params["epochs"] * epoch
            offset += self.calibrate(margin, data) - margin
            self._train(inputs, data, offset, steps, rate / 20, 0.15)
            return
        self.weights = initial
        steps = self.params.get("steps") or max(4 * self.params["epochs"] * epoch, 200)
        self._train(inputs, data, offset, steps, rate, 0.15)
        if self._predicts_slots:
            self.calibrate(self._margins(inputs), data)

    def predict(self, features: Features) -> Array:
        margins = self._margins(self._inputs(without_selection_bias(features)))
        values = self.objective.prediction(self.calibrated(margins)) * self.unit
        return values.clip(*self.objective.bounds)

    def save(self, folder: Path) -> None:
        super().save(folder)
        np.savez(folder / "weights.npz", allow_pickle=False, **self.weights)

    def load(self, folder: Path) -> None:
        super().load(folder)
        with np.load(folder / "weights.npz") as stored:
            self.weights = dict(stored)
        if "half_lives" not in self.metadata:
            arrays = list(self.weights.values())
            half_lives, self.weights = old_weights.by_layer(arrays, self._predicts_slots)
            self.metadata |= {"half_lives": half_lives, "outputs": arrays[-1].shape[1]}

    @property
    def _predicts_slots(self) -> bool:
        return self.objective.axis == SLOT

    def _learn_scales(self, data: Batch) -> None:
        outputs, unit = data.targets.shape[1], self.objective.unit(data.targets)
        self.metadata = {
            "columns": list(data.features.columns),
            "scaler": fit_skewed(_plain(data.features, self.objective.axis)),
            "level": self.objective.level(data.targets / unit),
            "outputs": outputs,
            "unit": unit,
            "half_lives": list(history.HALF_LIVES),
        }

    def _inputs(self, features: Features) -> Inputs:
        scaler, late_scaler = self.metadata["scaler"], self.metadata.get("late", _NO_COLUMNS)
        late = _flat(layout.only(features, self.metadata.get("late_columns", [])))
        plain, slot_rates = _plain(features, self.objective.axis), None
        users = {
            "per_user": at_least_one(scaled(plain, scaler)),
            "late_columns": at_least_one(scaled(late, late_scaler)),
        }
        if sequences := [*layout.only(features, self.metadata["columns"]).with_axes(3).values()]:
            rates, users["days"], users["weeks"] = history.summarised(
                sequences, self.metadata["half_lives"], self.daily_weeks
            )
            users["per_user"] = np.hstack([rates[:, -1], users["per_user"]])
            slot_rates = rates if self._predicts_slots else None
        return Inputs(users, slot_rates, plain, scaler, self.metadata["outputs"])

    def _trainer(self, inputs: Inputs) -> Trainer:
        [batch] = inputs.rows(slice(1)).batches()
        signature = tuple((name, x.dtype.name, x.shape[1:]) for name, x in batch.items())
        params, objective = json.dumps(dict(self.params)), replace(self.objective, stopping=None)
        return _shared_trainer(type(self), params, self.seed, objective, signature, inputs.outputs)

    def _margins(self, inputs: Inputs) -> Array:
        margins = self._trainer(inputs).margins(self.weights, inputs.batches())
        return np.asarray(margins.reshape(len(inputs), -1) + self.metadata["level"])

    def _train(
        self, inputs: Inputs, data: Batch, offset: Array, steps: int, rate: float, share: float
    ) -> None:
        """Train the weights further, and stop early by the loss on a held-out `share` of users.

        The network learns what to add to the (users, outputs) margins in `offset`.
        """
        held, trainer = data.held_out(share, self.seed), self._trainer(inputs)
        held_batches = list(inputs.rows(held).batches())

        def watched(weights: Weights) -> tuple[float, float]:
            margin = (
                trainer.margins(weights, held_batches).reshape(-1, inputs.outputs) + offset[held]
            )
            return self.objective.watched(data.targets[held], margin, self.unit)

        cells, added = np.ones(offset.shape, bool), np.zeros(offset.shape, np.float32)
        if "negatives" in self.params and self.objective.loss == "binary":
            rates = inputs.slot_rates
            rough = None if rates is None else history.rough_margin(rates, inputs.outputs)
            cells, added = sampled_cells(data.targets, self.params["negatives"], self.seed, rough)
        cells[held] = False
        self.weights = trainer.train(
            self.weights,
            inputs.cells(cells),
            data.targets[cells],
            offset[cells] + added[cells],
            watched,
            steps=steps,
            rate=rate,
            seed=self.seed,
        )


@lru_cache(maxsize=2)
def _shared_trainer(
    model_class: type[Network],
    params: str,
    seed: int,
    objective: Objective,
    signature: Signature,
    outputs: int,
) -> Trainer:
    """Return the trainer for all fits with these settings. `params` is JSON, to serve as a key."""
    model = model_class(json.loads(params), seed, objective)
    model.import_library()
    start_afresh(seed)
    return Trainer(model.build(signature, outputs), objective.loss, model.params["weight_decay"])


def _plain(features: Features, axis: str | None) -> Features:
    """Return the features that are no sequences: one value a user, or one for each output."""
    columns = {name: values for name, values in features.columns.items() if values.ndim < 3}
    return layout.for_outputs(features.with_columns(columns), axis)


def _flat(features: Features) -> Features:
    return features.with_columns(features.flat())
