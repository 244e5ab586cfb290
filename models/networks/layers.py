"""The compact networks' layers. Importing this imports TensorFlow.

The body reads a user's history once. The head then runs on single cells, which are pairs of a user
and an output, so training can skip most of the idle ones. The layers are TensorFlow's own
operations, since Keras' take seconds to import and trace, which is as long as a fold trains.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from primetime.models.base import Array
from primetime.models.networks.inputs import UserInputs
from primetime.models.networks.tensorflow_setup import tensorflow
from primetime.models.networks.weights import LSTM_UNITS, WEEKS, Shape

tf = tensorflow(small_steps=True)
Weights = Mapping[str, Any]


def margins(
    shape: Shape, weights: Weights, users: UserInputs, user: Any, output: Any, columns: Any
) -> Any:
    """Return the margin of each cell, given its user's row, its output and its own columns."""
    history = _recurrent(weights, users) if shape.recurrent else _convolved(weights, users)
    vector = tf.concat([history, users.rates[:, -1], users.plain], axis=1)
    vector = tf.nn.silu(_dense(weights, "user", vector))
    from_user = _dense(weights, "user_to_cell", vector) + weights["cell_bias"]

    if shape.predicts_slots:
        layers = ("neighbours", "part_of_day", "weekday")
        places = user[:, None] * users.rates.shape[1] + tf.gather(_related(shape.slots), output)
        rates = tf.gather(tf.reshape(users.rates, (-1, shape.rates)), places)
        columns = tf.concat([tf.reshape(rates, (-1, 5 * shape.rates)), columns], axis=1)
        own, of_slots = tf.split(weights["cell"], [shape.per_output, shape.slots])
        kernel = tf.concat([*(tf.reshape(weights[n], (-1, shape.units)) for n in layers), own], 0)
        of_slots += tf.add_n([weights[f"{name}_bias"] for name in layers])
        hidden = tf.add_n([columns @ kernel, _rows(of_slots, output), _rows(from_user, user)])
    else:
        hidden = columns @ weights["cell"] + _rows(from_user, user)
    hidden = tf.nn.silu(_dense(weights, "hidden", tf.nn.silu(hidden)))

    direct = _dense(weights, "output_margins", vector) * 0.3 + users.late @ weights["late"]
    direct += _dense(weights, "user_margin", vector)
    direct = _rows(tf.reshape(direct, (-1,)), user * shape.outputs + output)
    return tf.reshape(_dense(weights, "cell_margin", hidden), (-1,)) + direct


def _related(slots: int) -> Array:
    """Return each slot's rows of the rates: the slot before, its own, the next, its part of the
    day and its weekday.
    """
    slot, parts = np.arange(slots, dtype=np.int32), slots // 7
    near = [(slot + step) % slots for step in (-1, 0, 1)]
    return np.stack([*near, slots + slot % parts, slots + parts + slot // parts], axis=1)


def _dense(weights: Weights, name: str, values: Any) -> Any:
    kernel = tf.reshape(weights[name], (-1, weights[name].shape[-1]))
    return tf.nn.bias_add(values @ kernel, weights[f"{name}_bias"])


def _rows(values: Any, places: Any) -> Any:
    """Return the values' rows at these places, with a dense gradient where `tf.gather`'s is not."""

    def gathered(table: Any) -> Any:
        rows = tf.shape(table)[0]
        return tf.gather(table, places), lambda s: tf.math.unsorted_segment_sum(s, places, rows)

    return tf.custom_gradient(gathered)(values)


def _convolved(weights: Weights, users: UserInputs) -> Any:
    """Return the CNN's summary: two convolutions over the latest days, and two over the weeks."""
    _, weeks, _, channels = users.days.shape
    lines = {"days": tf.reshape(users.days, (-1, 7 * weeks, channels)), "weeks": users.weeks}
    vectors = []
    for name, line in lines.items():
        for layer in (f"{name}_0", f"{name}_1"):
            line = tf.nn.conv1d(line, weights[layer], stride=2, padding="SAME")
            line = tf.nn.silu(tf.nn.bias_add(line, weights[f"{layer}_bias"]))
        vectors.append(tf.reshape(line, (-1, line.shape[1] * line.shape[2])))
    return tf.concat(vectors, axis=1)


def _recurrent(weights: Weights, users: UserInputs) -> Any:
    """Return the CNN-LSTM's summary: a convolution over each week's days, and an LSTM on those."""
    # With a stride as long as its kernel, a convolution is a dense layer on each week.
    week = _dense(weights, "week", tf.reshape(users.days, (-1, 7 * users.days.shape[3])))
    weeks = tf.concat([tf.reshape(tf.nn.silu(week), (-1, WEEKS, week.shape[1])), users.weeks], 2)
    # Two weeks a step halves the sequential work.
    steps = tf.transpose(tf.reshape(weeks, (-1, WEEKS // 2, 2 * weeks.shape[2])), (1, 0, 2))
    start = tf.zeros((tf.shape(steps)[1], LSTM_UNITS))
    kernel = tf.concat([weights["lstm_input"], weights["lstm"]], axis=0)
    # TensorFlow gives BlockLSTMV2 the gradient of this operation, whose gates lie in another order.
    return tf.raw_ops.BlockLSTM(
        seq_len_max=tf.constant(WEEKS // 2, tf.int64),
        x=steps,
        cs_prev=start,
        h_prev=start,
        w=_cell_before_forget(kernel),
        b=_cell_before_forget(weights["lstm_bias"]),
        forget_bias=0,
        cell_clip=-1,
        **dict.fromkeys(("wci", "wcf", "wco"), tf.zeros(LSTM_UNITS)),  # It has no peepholes.
    ).h[-1]


def _cell_before_forget(gates: Any) -> Any:
    """Reorder an LSTM's weights from Keras' order, in which they are stored, to BlockLSTM's."""
    input_gate, forget, cell, output = tf.split(gates, 4, axis=-1)
    return tf.concat([input_gate, cell, forget, output], axis=-1)
