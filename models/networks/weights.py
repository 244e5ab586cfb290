"""The compact networks' weights: their names, their shapes and their starting values."""

from dataclasses import dataclass

import numpy as np

from primetime.models.base import Array

HALF_LIVES = (1.0, 3.0, 8.0, 30.0)
WEEKS = 32
# The CNN reads this many of the latest weeks day by day, and all weeks as totals.
RECENT_WEEKS = 4
LSTM_UNITS = 24
_FILTERS, _WEEK_FILTERS = 8, 12
# These start at zero, so that a new network predicts the mean.
_LAST_LAYERS = ("cell_margin", "user_margin", "output_margins", "late")


@dataclass(frozen=True)
class Shape:
    """The settings that decide a network's graph. The last four are counts of input columns."""

    recurrent: bool
    loss: str
    outputs: int
    units: int
    slots: int
    sequences: int
    per_output: int
    per_user: int
    late: int

    @property
    def channels(self) -> int:
        """Return two for each sequence: whether a slot was active, and the log of its count."""
        return 2 * self.sequences

    @property
    def rates(self) -> int:
        return self.channels * len(HALF_LIVES)

    @property
    def predicts_slots(self) -> bool:
        return self.outputs == self.slots


def weight_shapes(shape: Shape) -> dict[str, tuple[int, ...]]:
    """Return the shape of each weight, in the order in which runs store them."""
    units, channels = shape.units, shape.channels

    def layer(name: str, *kernel: int) -> dict[str, tuple[int, ...]]:
        return {name: kernel, f"{name}_bias": kernel[-1:]}

    shapes: dict[str, tuple[int, ...]] = {"log_half_lives": (len(HALF_LIVES),)}
    if shape.recurrent:
        shapes |= layer("week", 7, channels, _WEEK_FILTERS)
        shapes["lstm_input"] = (2 * (_WEEK_FILTERS + channels), 4 * LSTM_UNITS)
        shapes |= layer("lstm", LSTM_UNITS, 4 * LSTM_UNITS)
        history = LSTM_UNITS
    else:
        for depth, inputs in enumerate((channels, _FILTERS)):
            shapes |= layer(f"days_{depth}", 4, inputs, _FILTERS)
            shapes |= layer(f"weeks_{depth}", 4, inputs, _FILTERS)
        history = _FILTERS * (7 * RECENT_WEEKS + WEEKS) // 4
    shapes |= layer("user", history + shape.rates + shape.per_user, units)
    if shape.predicts_slots:
        shapes |= layer("part_of_day", shape.rates, units) | layer("weekday", shape.rates, units)
        shapes |= layer("neighbours", 3, shape.rates, units)
    return shapes | {
        # After the columns' rows, this kernel has one for each slot.
        **layer("cell", shape.per_output + shape.slots * shape.predicts_slots, units),
        **layer("user_to_cell", units, units),
        **layer("hidden", units, units // 2),
        **layer("cell_margin", units // 2, 1),
        **layer("user_margin", units, 1),
        **layer("output_margins", units, shape.outputs),
        "late": (shape.late, shape.outputs),
    }


def initial_weights(shape: Shape, seed: int) -> list[Array]:
    """Return a new network's weights: Glorot's uniform for kernels, and zeros for biases."""
    random, weights = np.random.default_rng(seed), {}
    for name, size in weight_shapes(shape).items():
        weights[name] = np.zeros(size)
        if len(size) > 1 and name not in _LAST_LAYERS:
            limit = np.sqrt(6 / (np.prod(size[:-2]) * (size[-2] + size[-1])))
            weights[name] = random.uniform(-limit, limit, size)
    weights["log_half_lives"] = np.log(HALF_LIVES)
    if shape.recurrent:
        # An orthogonal kernel and an open forget gate let early weeks reach the last step.
        weights["lstm"] = np.linalg.qr(random.normal(size=(4 * LSTM_UNITS, LSTM_UNITS))).Q.T
        weights["lstm_bias"][LSTM_UNITS : 2 * LSTM_UNITS] = 1
    return [values.astype(np.float32) for values in weights.values()]
