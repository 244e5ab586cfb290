"""The write-up's two networks, layer for layer, on the latest 1,024 slots as a 32 x 32 image."""

import math
import time
from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from primetime.models.base import Array, Batch, Features, Model, Params, Space
from primetime.models.layout import first_sequence
from primetime.models.networks.tensorflow_setup import libraries, start_afresh
from primetime.runtime import progress

SIDE = 32
FILTERS = (64, 128, 256, 512)
_TIMED_ROWS = 128


def images(features: Features) -> Array:
    """Return the history as (users, 32, 32, 1) images. A short one is padded with leading zeros."""
    line = first_sequence(features).reshape(len(features), -1)[:, -SIDE * SIDE :]
    padded = np.pad(line.astype(np.float32), ((0, 0), (SIDE * SIDE - line.shape[1], 0)))
    return padded.reshape(-1, SIDE, SIDE, 1)


class ArticleNetwork(Model):
    """A network of the write-up. It trains for all its epochs and keeps the last weights."""

    features = ("slot_counts",)
    library = "tensorflow"
    memory = (3e9, 4)
    defaults: ClassVar[Params] = {"epochs": 50, "batch_size": 1024, "learning_rate": 0.001}
    space: ClassVar[Space] = {
        "learning_rate": (0.0001, 0.003, "log"),
        "batch_size": [128, 256, 512, 1024],
    }

    @abstractmethod
    def body(self, layers: Any) -> list[Any]:
        """Return the layers before the dense ones."""

    def build(self, outputs: int) -> Any:
        keras, _ = libraries()
        start_afresh(self.seed)
        layers = keras.layers
        stack = [keras.Input((SIDE, SIDE, 1)), *self.body(layers)]
        for units in (512, 256):
            stack += [layers.Dense(units, activation="relu"), layers.Dropout(0.5)]
        network = keras.Sequential([*stack, layers.Dense(outputs, activation="sigmoid")])
        network.compile(keras.optimizers.Adam(self.params["learning_rate"]), "binary_crossentropy")
        return network

    def announce(self, data: Batch, fits: int) -> None:
        network = self.build(data.targets.shape[1])
        trial = data.rows(np.arange(len(data))[:_TIMED_ROWS])
        batch = images(trial.features), trial.targets.astype(np.float32)
        network.train_on_batch(*batch)  # The first step also traces the graph.
        began = time.monotonic()
        network.train_on_batch(*batch)
        speed = len(trial) / (time.monotonic() - began)
        seconds = fits * self.params["epochs"] * len(data) / speed
        progress.say(
            f"Time estimate: {progress.duration(seconds)} for {progress.count(fits, 'fit')} of "
            f"{progress.count(self.params['epochs'], 'epoch')}, at {speed:.0f} rows a second. "
            "Finished folds are kept if you stop."
        )

    def fit(self, data: Batch) -> None:
        keras, _ = libraries()
        epochs, size = self.params["epochs"], self.params["batch_size"]
        share = 1 / max(epochs * math.ceil(len(data) / size), 1)
        report = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: progress.advance(share)
        )
        self.network = self.build(data.targets.shape[1])
        self.network.fit(
            images(data.features),
            data.targets.astype(np.float32),
            batch_size=size,
            epochs=epochs,
            callbacks=[report, keras.callbacks.TerminateOnNaN()],
            verbose=0,
        )

    def predict(self, features: Features) -> Array:
        return np.asarray(self.network.predict(images(features), batch_size=256, verbose=0))

    def save(self, folder: Path) -> None:
        np.savez(folder / "weights.npz", *self.network.get_weights(), allow_pickle=False)

    def load(self, folder: Path) -> None:
        with np.load(folder / "weights.npz") as stored:
            weights = list(stored.values())
        self.network = self.build(len(weights[-1]))
        self.network.set_weights(weights)


def _convolution(layers: Any, filters: int) -> Any:
    return layers.Conv2D(filters, 3, activation="relu", padding="same")


class ArticleCnn(ArticleNetwork):
    """The write-up's convolutional network."""

    def body(self, layers: Any) -> list[Any]:
        stack = []
        for filters in FILTERS:
            stack += [_convolution(layers, filters), layers.MaxPooling2D(2)]
            stack += [layers.Dropout(0.25), layers.BatchNormalization()]
        return [*stack, layers.Flatten()]


class ArticleCnnLstm(ArticleNetwork):
    """The write-up's network of convolutions and an LSTM."""

    def body(self, layers: Any) -> list[Any]:
        stack = []
        for filters in FILTERS:
            stack += [
                _convolution(layers, filters),
                _convolution(layers, filters),
                layers.MaxPooling2D(2),
            ]
            stack += [layers.BatchNormalization(), layers.Dropout(0.25)]
        rows = layers.TimeDistributed(layers.Flatten())
        return [*stack, rows, layers.LSTM(256, return_sequences=True), layers.LSTM(256)]
