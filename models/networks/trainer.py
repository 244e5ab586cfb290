"""Train a compact network with Keras' AdamW, and predict with it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from primetime.competition.scoring.objectives import Loss
from primetime.models.base import Array
from primetime.models.fitting.stopping import EarlyStopping
from primetime.models.networks.inputs import Cells
from primetime.models.networks.tensorflow_setup import libraries
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError

BATCH = 256
_PATIENCE = 3
# Each array is named for its layer and its place there: "user.0" is a kernel, "user.1" its bias.
Weights = Mapping[str, Array]


class Trainer:
    """A Keras network with its compiled steps, which all the folds in a process share.

    Compiling takes longer than fitting a fold. Each call is given its weights, and training resets
    everything else, so no fit affects another.
    """

    def __init__(self, network: Any, loss: Loss, weight_decay: float) -> None:
        keras, tf = libraries()
        self.network, self._loss = network, loss
        self._variables = {
            f"{layer.name}.{at}": variable
            for layer in network.layers
            for at, variable in enumerate(layer.weights)
        }
        self.initial_weights = self._weights()
        self._optimizer = keras.optimizers.AdamW(weight_decay=weight_decay, beta_2=0.99)
        self._optimizer.exclude_from_weight_decay([v for v in network.weights if v.ndim < 2])
        self._optimizer.build(network.trainable_weights)
        # Besides the weights, these are the optimiser's moments and the state of any dropout.
        self._start = [(v, v.numpy()) for v in (*network.variables, *self._optimizer.variables)]

        inputs = {name: tf.TensorSpec(x.shape, x.dtype) for name, x in network.input.items()}
        each_cell, rate = tf.TensorSpec([None]), tf.TensorSpec([])
        self._forward = tf.function(lambda batch: network(batch), [inputs], autograph=False)
        self._step = tf.function(self._learn, [inputs, each_cell, each_cell, rate], autograph=False)

    def margins(self, weights: Weights, batches: Iterable[Mapping[str, Array]]) -> Array:
        """Return the margins of these batches' cells, end to end."""
        self._assign(weights)
        return np.concatenate([self._forward(batch).numpy() for batch in batches])

    def train(
        self,
        weights: Weights,
        cells: Cells,
        targets: Array,
        offset: Array,
        watched: Callable[[Weights], tuple[float, float]],
        *,
        steps: int,
        rate: float,
        seed: int,
    ) -> Weights:
        """Train on the cells, each with its target and offset, `BATCH` users at a time.

        Return the weights whose `watched` loss and metric were best, which may be the given ones.
        """
        for variable, value in self._start:
            variable.assign(value)
        self._assign(weights)
        tried, stopping = {0: weights}, EarlyStopping(_PATIENCE)
        stopping.stops(0, *watched(weights))
        checks = set(np.linspace(0, steps, min(steps // 50, 5) + 2).round()[1:])
        batches = _shuffled(np.flatnonzero(np.diff(cells.bounds)), seed)
        targets, offset = targets.astype(np.float32), offset.astype(np.float32)
        for step in range(1, steps + 1):
            inputs, places = cells.batch(next(batches))
            # The learning rate warms up briefly, and then falls linearly to zero.
            now = rate * min(step / (steps / 20), 1.02 - step / steps)
            self._step(inputs, targets[places], offset[places], np.float32(now))
            if step in checks:
                progress.advance(1 / len(checks))
                tried[step] = self._weights()
                loss, metric = watched(tried[step])
                if not np.isfinite(loss):
                    raise PrimetimeError("The network diverged. Try a lower learning_rate.")
                if stopping.stops(step, loss, metric):
                    break
        return tried[stopping.best_step]

    def _learn(self, inputs: Mapping[str, Any], targets: Any, offset: Any, rate: Any) -> None:
        """Take one step of the optimiser."""
        _, tf = libraries()
        with tf.GradientTape() as tape:
            margin = self.network(inputs, training=True) + offset
            loss = mean_loss(self._loss, targets, margin) + sum(self.network.losses)
        variables = self.network.trainable_weights
        # An embedding's gradient is sparse, which is slower for a table this small.
        gradients = [tf.convert_to_tensor(each) for each in tape.gradient(loss, variables)]
        self._optimizer.learning_rate = rate
        self._optimizer.apply(gradients, variables)

    def _weights(self) -> Weights:
        return {name: variable.numpy() for name, variable in self._variables.items()}

    def _assign(self, weights: Weights) -> None:
        for name, variable in self._variables.items():
            variable.assign(weights[name])


def mean_loss(loss: Loss, targets: Any, margin: Any) -> Any:
    """Return the mean loss of (cells,) margins, as a tensor."""
    keras, tf = libraries()
    if loss == "binary":
        return keras.losses.binary_crossentropy(targets, margin, from_logits=True)
    if loss == "poisson":
        # The cap keeps one wild margin from overflowing.
        return tf.reduce_mean(tf.exp(tf.minimum(margin, 15.0)) - targets * margin)
    if loss == "squared":
        return keras.losses.mean_squared_error(targets, margin) / 2
    return keras.losses.mean_absolute_error(targets, margin)


def _shuffled(rows: Array, seed: int) -> Iterator[Array]:
    random = np.random.default_rng(seed)
    while True:
        yield from np.array_split(random.permutation(rows), max(len(rows) // BATCH, 1))
