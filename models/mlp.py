"""The trending write-up's network: layers of 128, 64 and 32 tanh units."""

from typing import Any, ClassVar

import numpy as np

from primetime.models.base import Array, Params, Space
from primetime.models.fitting import curves
from primetime.models.fitting.scaling import Scaler
from primetime.models.networks.tensorflow_setup import libraries, start_afresh
from primetime.models.tabular.learner import Rows, Tabular


class Mlp(Tabular):
    """A multilayer perceptron, trained with Keras and applied with NumPy alone."""

    defaults: ClassVar[Params] = {
        "epochs": 20,
        "batch_size": 128,
        "learning_rate": 0.002,
        "l2": 0.0015,
        "dropout": 0.1,
        "anneal": True,
    }
    space: ClassVar[Space] = {
        "learning_rate": (0.0003, 0.01, "log"),
        "l2": (0.0, 0.01),
        "dropout": (0.0, 0.4),
    }
    library = "tensorflow"
    memory = (1.2e9, 6)

    def train(self, rows: Rows, valid: Rows | None, params: Params) -> dict[str, Array]:
        """Return the scaler, and then each layer's kernel and bias."""
        keras, _ = libraries()
        start_afresh(self.seed)
        scaler, target = Scaler.fit(rows.matrix), rows.labels - rows.offset
        inputs, penalty = scaler(rows.matrix), keras.regularizers.L2(params["l2"])
        hidden = (keras.layers.Dense(n, "tanh", kernel_regularizer=penalty) for n in (128, 64, 32))
        start = [keras.Input(inputs.shape[1:]), keras.layers.Dropout(params["dropout"])]
        network = keras.Sequential([*start, *hidden, keras.layers.Dense(1)])
        # Many rows get larger batches, so that an epoch has at most 200 steps.
        size = max(params["batch_size"], len(target) // 200 * params["anneal"])
        rate: Any = params["learning_rate"]
        if params["anneal"]:
            steps = params["epochs"] * -(-len(target) // size)
            rate = keras.optimizers.schedules.CosineDecay(rate, steps)
        network.compile(keras.optimizers.Adam(rate), "mse", steps_per_execution=32)
        done = network.fit(inputs, target, size, params["epochs"], 0, sample_weight=rows.weight)
        for epoch, loss in enumerate(done.history["loss"], 1):
            curves.record(epoch, loss)
        return {f"arr_{at}": v for at, v in enumerate([scaler.as_array(), *network.get_weights()])}

    def margin(self, fitted: Any, matrix: Array) -> Array:
        moments, *weights = fitted.values()
        values = Scaler(*moments)(matrix)
        *hidden, (kernel, bias) = zip(weights[::2], weights[1::2], strict=True)
        for layer, shift in hidden:
            values = np.tanh(values @ layer + shift)
        return np.asarray(values @ kernel + bias)[:, 0]
