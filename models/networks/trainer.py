"""Train a compact network. Importing this imports TensorFlow."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from primetime.models.base import Array
from primetime.models.fitting.stopping import EarlyStopping
from primetime.models.networks.inputs import Cells, UserInputs
from primetime.models.networks.layers import margins, tf
from primetime.models.networks.weights import Shape, weight_shapes
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError

_PREDICT_CELLS = 30_000
_PATIENCE = 3
_LOSSES = {
    "binary": tf.nn.sigmoid_cross_entropy_with_logits,
    "poisson": lambda targets, margin: tf.exp(tf.minimum(margin, 15.0)) - targets * margin,
    "squared": lambda targets, margin: tf.square(margin - targets) / 2,
    "absolute": lambda targets, margin: tf.abs(margin - targets),
}


class Trainer:
    """A reusable training loop, since tracing the graph takes about as long as fitting a fold.

    All weights lie in one vector, so that the optimiser is one operation. Each call sets them and
    resets the optimiser, so no fit affects another.
    """

    def __init__(self, shape: Shape) -> None:
        self._shape, self._shapes = shape, weight_shapes(shape)
        self._sizes = [prod(size) for size in self._shapes.values()]
        self._vector, *self._moments = (tf.Variable(tf.zeros(sum(self._sizes))) for _ in range(3))
        self._is_kernel = np.repeat([len(s) > 1 for s in self._shapes.values()], self._sizes)
        self._forward = _traced_once(self._margins)
        self._step = _traced_once(self._one_step)

    def margins(self, weights: Sequence[Array], cells: Cells) -> Array:
        """Return the (users, outputs) margins of a whole grid's cells."""
        users, vector = np.arange(len(cells.bounds) - 1), _joined(weights)
        size = max(_PREDICT_CELLS // max(self._shape.outputs, 16), 1)
        batches = (cells.batch(users[at : at + size])[0] for at in range(0, len(users), size))
        parts = [self._forward(vector, *batch).numpy() for batch in batches]
        return np.concatenate(parts).reshape(len(users), -1)

    def train(
        self,
        weights: Sequence[Array],
        cells: Cells,
        targets: Array,
        offset: Array,
        watched: Callable[[Sequence[Array]], tuple[float, float]],
        *,
        steps: int,
        batch: int,
        rate: float,
        decay: float,
        seed: int,
    ) -> list[Array]:
        """Train on the cells, each with its target and offset, `batch` users at a time.

        Return the weights whose `watched` loss and metric were best, which may be the initial ones.
        """
        self._vector.assign(_joined(weights))
        for moment in self._moments:
            moment.assign(tf.zeros_like(moment))
        tried, stopping = {0: list(weights)}, EarlyStopping(_PATIENCE)
        stopping.stops(0, *watched(weights))
        checks = set(np.linspace(0, steps, min(steps // 50, 5) + 2).round()[1:])
        batches = _shuffled(np.flatnonzero(np.diff(cells.bounds)), batch, seed)
        answers = np.column_stack([targets, offset]).astype(np.float32)
        for step in range(1, steps + 1):
            inputs, places = cells.batch(next(batches))
            # The learning rate warms up briefly, and then falls linearly to zero.
            now = rate * min(step / (steps / 20), 1.02 - step / steps)
            self._step(np.array([now, decay, step], np.float32), answers.take(places, 0), *inputs)
            if step in checks:
                progress.advance(1 / len(checks))
                tried[step] = [part.numpy() for part in self._split(self._vector).values()]
                loss, metric = watched(tried[step])
                if not np.isfinite(loss):
                    raise PrimetimeError("The network diverged. Try a lower learning_rate.")
                if stopping.stops(step, loss, metric):
                    break
        return tried[stopping.best_step]

    def _split(self, vector: Any) -> dict[str, Any]:
        parts = zip(self._shapes.items(), tf.split(vector, self._sizes), strict=True)
        return {name: tf.reshape(part, size) for (name, size), part in parts}

    def _margins(self, vector: Any, *inputs: Any) -> Any:
        *users, user, output, columns = inputs
        return margins(self._shape, self._split(vector), UserInputs(*users), user, output, columns)

    def _one_step(self, schedule: Any, answers: Any, *inputs: Any) -> None:
        """Take a step of AdamW, at the `schedule`'s learning rate, weight decay and step number."""
        (rate, decay, step), (targets, offset) = (
            tf.unstack(schedule, 3),
            tf.unstack(answers, axis=1),
        )
        with tf.GradientTape() as tape:
            margin = self._margins(self._vector, *inputs) + offset
            loss = tf.reduce_mean(_LOSSES[self._shape.loss](targets, margin))
        slope = tape.gradient(loss, self._vector)
        self._vector.assign(self._vector * (1 - rate * decay * self._is_kernel.astype(np.float32)))
        settings = {"beta1": 0.9, "beta2": 0.99, "epsilon": 1e-7, "lr": rate}
        settings = {name: tf.convert_to_tensor(value) for name, value in settings.items()}
        settings |= {f"{beta}_power": settings[beta] ** step for beta in ("beta1", "beta2")}
        mean, square = (moment.handle for moment in self._moments)
        tf.raw_ops.ResourceApplyAdam(
            var=self._vector.handle, m=mean, v=square, grad=slope, **settings
        )


@lru_cache(maxsize=2)
def trainer(shape: Shape) -> Trainer:
    """Return a trainer for networks of this shape."""
    return Trainer(shape)


def _traced_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function as a graph, traced at its first call for arrays of any length."""
    graphs: list[Any] = []

    def call(*arrays: Array) -> Any:
        if not graphs:
            specs = [tf.TensorSpec((None, *array.shape[1:]), array.dtype) for array in arrays]
            graphs.append(tf.function(function, autograph=False).get_concrete_function(*specs))
        return graphs[0](*map(tf.constant, arrays))

    return call


def _joined(weights: Sequence[Array]) -> Array:
    return np.concatenate([values.ravel() for values in weights])


def _shuffled(rows: Array, batch: int, seed: int) -> Iterator[Array]:
    random = np.random.default_rng(seed)
    while True:
        yield from np.array_split(random.permutation(rows), max(len(rows) // batch, 1))
