"""Train a compact network. Importing this imports TensorFlow."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from primetime.models.base import Array
from primetime.models.parts import curves
from primetime.models.parts.keras_setup import libraries, start_afresh
from primetime.models.parts.network_layers import LATE_LAYER, Shape, build
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError

keras, tf = libraries()

_PREDICT_BATCH = 1024
_PATIENCE = 3
_LOSSES = {
    "binary": tf.nn.sigmoid_cross_entropy_with_logits,
    "poisson": lambda targets, margin: tf.exp(tf.minimum(margin, 15.0)) - targets * margin,
    "squared": lambda targets, margin: tf.square(margin - targets) / 2,
    "absolute": lambda targets, margin: tf.abs(margin - targets),
}


class Trainer:
    """A reusable training loop, since tracing the graph takes longer than fitting a fold.

    Each call sets every weight and resets the optimiser, so no fit affects another.
    """

    def __init__(self, shape: Shape, seed: int) -> None:
        start_afresh(seed)
        self.network, self._loss = build(shape), _LOSSES[shape.loss]
        self.initial: list[Array] = self.network.get_weights()
        late = self.network.get_layer(LATE_LAYER).kernel
        self._late = [weight is late for weight in self.network.weights].index(True)
        self._variables = [variable.value for variable in self.network.trainable_variables]
        self._moments = [[tf.Variable(tf.zeros_like(v)) for _ in range(2)] for v in self._variables]
        inputs = [tf.TensorSpec(given.shape) for given in self.network.inputs]
        cells, number = tf.TensorSpec((None, shape.outputs)), tf.TensorSpec(())
        self._forward = tf.function(self.network, input_signature=[inputs], autograph=False)
        signature = [inputs, cells, cells, number, number, number]
        self._step = tf.function(self._one_step, input_signature=signature, autograph=False)

    def adopt(self, weights: Sequence[Array]) -> list[Array]:
        """Return the pretrained weights, with a new layer for the columns that pretraining
        lacked.
        """
        return [self.initial[at] if at == self._late else kept for at, kept in enumerate(weights)]

    def margins(self, weights: Sequence[Array], inputs: Sequence[Array]) -> Array:
        self.network.set_weights(weights)
        starts = range(0, len(inputs[0]), _PREDICT_BATCH)
        parts = (self._forward(_batch(inputs, slice(at, at + _PREDICT_BATCH))) for at in starts)
        return np.concatenate([part.numpy() for part in parts])

    def train(
        self,
        weights: Sequence[Array],
        inputs: Sequence[Array],
        targets: Array,
        offset: Array,
        held: Array,
        watch: Callable[[Array, Array], float],
        *,
        steps: int,
        batch: int,
        rate: float,
        decay: float,
        seed: int,
    ) -> list[Array]:
        """Train, and return the weights with the lowest `watch` on the `held` rows.

        Those may be the initial ones.
        """
        for moment in (moment for both in self._moments for moment in both):
            moment.assign(tf.zeros_like(moment))
        watched = [values[held] for values in inputs]

        def loss(candidate: Sequence[Array]) -> float:
            return watch(targets[held], self.margins(candidate, watched) + offset[held])

        best, lowest, misses = list(weights), loss(weights), 0
        curves.record(0, lowest)
        checks = set(np.linspace(0, steps, min(steps // 50, 5) + 2).round()[1:])
        batches = _shuffled(np.flatnonzero(~held), batch, seed)
        for step in range(1, steps + 1):
            rows = next(batches)
            # The learning rate warms up briefly, and then falls linearly to zero.
            now = rate * min(step / (steps / 20), 1.02 - step / steps)
            self._step(
                _batch(inputs, rows),
                *_batch([targets, offset], rows),
                np.float32(now),
                np.float32(decay),
                np.float32(step),
            )
            if step in checks:
                progress.advance(1 / len(checks))
                current = self.network.get_weights()
                if not np.isfinite(found := loss(current)):
                    raise PrimetimeError("The network diverged. Try a lower learning_rate.")
                curves.record(step, found)
                misses = 0 if found < lowest else misses + 1
                if found < lowest:
                    best, lowest = current, found
                if misses == _PATIENCE:
                    break
        return best

    def _one_step(
        self, inputs: Any, targets: Any, offset: Any, rate: Any, decay: Any, step: Any
    ) -> None:
        """Take a step of AdamW. Keras' optimiser takes twenty operations a weight, and this two."""
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(self._loss(targets, self.network(inputs) + offset))
        slopes, shrink = tape.gradient(loss, self._variables), 1 - rate * decay
        settings = {"beta1": 0.9, "beta2": 0.99, "epsilon": 1e-7, "lr": rate}
        settings = {name: tf.convert_to_tensor(value) for name, value in settings.items()}
        settings |= {f"{beta}_power": settings[beta] ** step for beta in ("beta1", "beta2")}
        for weight, slope, (mean, square) in zip(
            self._variables, slopes, self._moments, strict=True
        ):
            if len(weight.shape) > 1:
                weight.assign(weight * shrink)
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle, m=mean.handle, v=square.handle, grad=slope, **settings
            )


@lru_cache(maxsize=2)
def trainer(shape: Shape, seed: int) -> Trainer:
    """Return a trainer for networks of this shape."""
    return Trainer(shape, seed)


def _batch(arrays: Sequence[Array], rows: Array | slice) -> list[Array]:
    return [values[rows].astype(np.float32) for values in arrays]


def _shuffled(rows: Array, batch: int, seed: int) -> Iterator[Array]:
    random = np.random.default_rng(seed)
    while True:
        yield from np.array_split(random.permutation(rows), max(len(rows) // batch, 1))
