"""The dislikes write-up's network: LSTMs for the tags and the description, and the numbers."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from primetime.models.base import Array, Batch, Features, Model, Params, Space
from primetime.models.fitting import curves
from primetime.models.fitting.scaling import Scaler
from primetime.models.networks.tensorflow_setup import libraries, start_afresh
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError

_WORDS, _HELD_OUT = 30_000, 0.2
_BRANCHES, _STAND_IN = ("text.tags", "text.description"), "text.title"
_RAW = ("counts.views", "counts.likes", "counts.comments", "age.hours_log")


class Lstm(Model):
    """An LSTM network over tags and descriptions or, without those, over the title's characters.

    It learns the log of dislikes a view. With `raw`, it goes from plain counts to plain dislikes.
    """

    features = ("counts", "age", "text")
    defaults: ClassVar[Params] = {
        "raw": False,
        "length": 40,
        "units": 24,
        "layers": 1,
        "min_videos": 3,
        "epochs": 15,
        "patience": 3,
        "batch_size": 64,
        "learning_rate": 0.002,
    }
    library = "tensorflow"
    memory = (1.5e9, 3)
    space: ClassVar[Space] = {"learning_rate": (0.0003, 0.01, "log"), "units": (8, 128, "log")}

    def fit(self, data: Batch) -> None:
        keras, _ = libraries()
        columns, params = data.features.columns, self.params
        names = [name for name in _BRANCHES if name in columns] or [_STAND_IN]
        if not {*names, *_RAW} <= columns.keys():
            raise PrimetimeError("lstm needs the feature sets counts, age and text.")
        self.arrays = {name: self._vocabulary(columns[name]) for name in names}
        self.arrays["moments"] = Scaler.fit(self._numbers(data.features)).as_array()
        target = (
            np.expm1(data.targets[:, 0]) if params["raw"] else data.targets[:, 0] - columns[_RAW[0]]
        )
        self.arrays["level"] = np.array(0 if params["raw"] else target.mean())
        self.network = self._build()
        self.network.compile(keras.optimizers.Adam(params["learning_rate"]), "mse")
        callbacks = [
            keras.callbacks.EarlyStopping(
                patience=params["patience"], restore_best_weights=not params["raw"]
            ),
            keras.callbacks.LambdaCallback(on_epoch_end=self._report),
        ]
        # Keras holds out the last rows, which are the latest.
        self.network.fit(
            self._inputs(data.features),
            target - self.arrays["level"],
            params["batch_size"],
            params["epochs"],
            verbose=0,
            callbacks=callbacks,
            validation_split=_HELD_OUT,
        )

    def predict(self, features: Features) -> Array:
        found = self.network.predict(self._inputs(features), 1024, verbose=0) + self.arrays["level"]
        logs = (
            np.log1p(found.clip(0))
            if self.params["raw"]
            else found + features.columns[_RAW[0]][:, None]
        )
        return np.asarray(logs.clip(0, 30))

    def save(self, folder: Path) -> None:
        np.savez(folder / "inputs.npz", allow_pickle=False, **self.arrays)
        np.savez(folder / "weights.npz", *self.network.get_weights(), allow_pickle=False)

    def load(self, folder: Path) -> None:
        with np.load(folder / "inputs.npz") as arrays, np.load(folder / "weights.npz") as weights:
            self.arrays = dict(arrays)
            self.network = self._build()
            self.network.set_weights(list(weights.values()))

    @property
    def _texts(self) -> list[str]:
        return [name for name in self.arrays if name.startswith("text.")]

    def _report(self, epoch: int, logs: dict[str, float]) -> None:
        progress.advance(1 / self.params["epochs"])
        curves.record(epoch + 1, logs["val_loss"])

    def _vocabulary(self, codes: Array) -> Array:
        words, times = np.unique(codes[codes > 0], return_counts=True)
        common = np.argsort(-times, kind="stable")[:_WORDS]
        return np.asarray(
            np.r_[0, np.sort(words[common[times[common] >= self.params["min_videos"]]])]
        )

    def _numbers(self, features: Features) -> Array:
        if self.params["raw"]:
            return np.asarray(np.expm1(np.stack([features.columns[name] for name in _RAW], axis=1)))
        return np.stack(list(features.with_axes(1).values()), axis=1)

    def _inputs(self, features: Features) -> list[Array]:
        """Return the network's inputs. An unknown word gets the code 0, the same as padding."""
        inputs = []
        for name in self._texts:
            codes, known = features.columns[name][:, : self.params["length"]], self.arrays[name]
            place = np.searchsorted(known, codes) % len(known)
            inputs.append(np.where(known[place] == codes, place, 0).astype(np.int32))
        return [*inputs, Scaler(*self.arrays["moments"])(self._numbers(features))]

    def _build(self) -> Any:
        keras, _ = libraries()
        start_afresh(self.seed)
        layers, depth, moments = keras.layers, self.params["layers"], self.arrays["moments"]
        inputs, branches = [], []
        for name in self._texts:
            inputs.append(keras.Input((None,), dtype="int32"))
            branch = layers.Embedding(len(self.arrays[name]), 8)(inputs[-1])
            for at in range(1, depth + 1):
                lstm = layers.LSTM(
                    self.params["units"], dropout=min(0.2 * at, 0.4), return_sequences=at < depth
                )
                branch = layers.LayerNormalization()(lstm(branch))
            branches.append(branch)
        inputs.append(keras.Input((moments.shape[1] + int(moments[-1].sum()),)))
        joined = layers.concatenate([*branches, inputs[-1]])
        for units in (256, 128, 32):
            joined = layers.Dense(units, "relu")(joined)
        return keras.Model(inputs, layers.Dense(1)(joined))
