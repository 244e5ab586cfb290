"""The compact networks' layers. Importing this imports TensorFlow."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from primetime.models.parts.keras_setup import libraries

keras, tf = libraries()
layers, ops = keras.layers, keras.ops

LATE_LAYER = "late"


@dataclass(frozen=True)
class Shape:
    """The settings that decide a network's graph. The last four are counts of input columns."""

    recurrent: bool
    loss: str
    outputs: int
    units: int
    weeks: int
    slots: int
    sequences: int
    per_slot: int
    per_user: int
    late: int


class DecayPooling(layers.Layer):  # type: ignore[misc, name-defined]
    """A layer that pools (users, weeks, slots, channels) to (users, slots, channels * decays).

    Means over the weeks since the user's first, under decays whose half-lives are learned.
    """

    def build(self, shape: Any) -> None:
        start = keras.initializers.Constant(np.log([1.0, 3.0, 8.0, 30.0]))
        self.log_half_lives = self.add_weight(shape=(4,), initializer=start)

    def call(self, grid: Any) -> Any:
        _, weeks, slots, channels = grid.shape
        age = np.arange(weeks, dtype=np.float32)[::-1, None]
        weights = ops.exp(-np.log(2) * age * ops.exp(-self.log_half_lives))
        line = ops.reshape(grid, (-1, weeks, slots * channels))
        begun = ops.sign(ops.cumsum(ops.sum(line, axis=2), axis=1))
        exposure = ops.maximum(ops.matmul(begun, weights), 1)
        pooled = tf.matmul(line, weights[None], transpose_a=True) / exposure[:, None]
        return ops.reshape(pooled, (-1, slots, channels * 4))


def build(shape: Shape) -> Any:
    """Return a network from [sequences, per output, per user, late] to (users, outputs) margins."""
    slots, units = shape.slots, shape.units
    counts = keras.Input((shape.weeks, slots, shape.sequences))
    per_slot = keras.Input((shape.outputs, shape.per_slot))
    per_user = keras.Input((shape.per_user,))
    late = keras.Input((shape.late,))

    grid = ops.concatenate([ops.minimum(counts, 1), ops.log1p(counts) / 2], axis=3)
    rates = DecayPooling()(grid)
    from_habits = _by_slot(rates, shape) if shape.outputs == slots else None

    history = _recurrent(grid, shape) if shape.recurrent else _convolved(grid, shape)
    user = ops.concatenate([history, _spread(ops.mean(rates, axis=1)), per_user], axis=1)
    user = layers.Dense(units, activation="silu")(user)

    # A dense layer on the identity is an embedding of each output.
    identity = ops.ones_like(user[:, :1, None]) * np.eye(shape.outputs, dtype=np.float32)
    if from_habits:
        circular, by_day = from_habits
        hidden = (
            layers.Conv1D(units, 3)(circular)
            + layers.Dense(units)(ops.concatenate([per_slot, identity], axis=2))
            + ops.reshape(by_day, (-1, slots, units))
        )
    else:
        hidden = layers.Dense(units)(per_slot)
    hidden += layers.Dense(units)(user)[:, None]
    hidden = layers.Dense(units // 2, activation="silu")(ops.silu(hidden))
    margin = layers.Dense(1, kernel_initializer="zeros")(hidden)[..., 0]
    margin += layers.Dense(1, kernel_initializer="zeros")(user)
    margin += layers.Dense(shape.outputs, kernel_initializer="zeros")(user) * 0.3
    margin += layers.Dense(
        shape.outputs, kernel_initializer="zeros", use_bias=False, name=LATE_LAYER
    )(late)
    return keras.Model([counts, per_slot, per_user, late], margin)


def _by_slot(rates: Any, shape: Shape) -> tuple[Any, Any]:
    """Return each slot's rates with the week wrapped round, and those of its day and its hours."""
    by_day = ops.reshape(rates, (-1, 7, shape.slots // 7, rates.shape[2]))
    own = _spread(rates)
    circular = ops.concatenate([own[:, -1:], own, own[:, :1]], axis=1)
    part, weekday = (
        layers.Dense(shape.units)(_spread(ops.mean(by_day, axis, keepdims=True))) for axis in (1, 2)
    )
    return circular, part + weekday


def _spread(rates: Any) -> Any:
    """Put rates on a log scale, since they span orders of magnitude and log odds follow their
    log.
    """
    return ops.log(rates + 0.004) / 2 + 1.5


def _days(grid: Any, shape: Shape) -> Any:
    """Return the grid of slots by day, as (users, weeks, 7, channels)."""
    days = ops.reshape(grid, (-1, shape.weeks, 7, shape.slots // 7, grid.shape[3]))
    return ops.sum(days, axis=3)


def _convolved(grid: Any, shape: Shape) -> Any:
    days = _days(grid, shape)
    recent = ops.reshape(days[:, -4:], (-1, 28, grid.shape[3]))
    weeks = ops.log1p(ops.sum(days, axis=2))
    vectors = []
    for line in (recent, weeks):
        for filters in (8, 8):
            line = layers.Conv1D(filters, 4, strides=2, padding="same", activation="silu")(line)
        vectors.append(layers.Flatten()(line))
    return ops.concatenate(vectors, axis=1)


def _recurrent(grid: Any, shape: Shape) -> Any:
    days = _days(grid, shape)
    line = ops.reshape(days, (-1, shape.weeks * 7, grid.shape[3]))
    weeks = layers.Conv1D(12, 7, strides=7, activation="silu")(line)
    weeks = ops.concatenate([weeks, ops.log1p(ops.sum(days, axis=2))], axis=2)
    # Two weeks a step halves the sequential work.
    return layers.LSTM(24, unroll=True)(
        ops.reshape(weeks, (-1, shape.weeks // 2, 2 * weeks.shape[2]))
    )
