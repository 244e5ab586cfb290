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
        self._optimiser = keras.optimizers.Adam(beta_2=0.99)
        self._optimiser.build(self.network.trainable_variables)
        self._fresh = [variable.numpy() for variable in self._optimiser.variables]
        inputs = [tf.TensorSpec(given.shape) for given in self.network.inputs]
        cells, number = tf.TensorSpec((None, shape.outputs)), tf.TensorSpec(())
        self._forward = tf.function(self.network, input_signature=[inputs], autograph=False)
        signature = [inputs, cells, cells, number, number]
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
        for variable, value in zip(self._optimiser.variables, self._fresh, strict=True):
            variable.assign(value)
        watched = [values[held] for values in inputs]

        def loss(candidate: Sequence[Array]) -> float:
            return watch(targets[held], self.margins(candidate, watched) + offset[held])

        best, lowest, misses = list(weights), loss(weights), 0
        curves.record(0, lowest)
        checks = set(np.linspace(0, steps, 7).round()[1:])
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

    def _one_step(self, inputs: Any, targets: Any, offset: Any, rate: Any, decay: Any) -> None:
        variables = self.network.trainable_variables
        with tf.GradientTape() as tape:
            margin = self.network(inputs) + offset
            loss = tf.reduce_mean(self._loss(targets, margin))
        slopes = tape.gradient(loss, [variable.value for variable in variables])
        self._optimiser.learning_rate.assign(rate)
        for variable in variables:
            if len(variable.shape) > 1:
                variable.assign(variable * (1 - rate * decay))
        self._optimiser.apply(slopes, variables)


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
