"""The layers that turn what is known of a user into a margin for each of their cells.

A cell is a pair of a user and an output, such as a slot. The user's layers run once, and the
cell's only on the cells that are asked for, so training can skip most of the negatives.
"""

from collections.abc import Callable, Mapping
from typing import Any

from primetime.models.networks.tensorflow_setup import libraries


def margins(
    inputs: Mapping[str, Any],
    history: list[Any],
    hidden: Callable[[Any, Any], Any],
    *,
    units: int,
    outputs: int,
    embeds_outputs: bool,
) -> Any:
    """Return the (cells,) margins, from the tensors of `Cells.batch` and the body's `history`."""
    keras, _ = libraries()
    layers, take = keras.layers, keras.ops.take

    def last(width: int, name: str, use_bias: bool = True) -> Any:
        # These start at zero, so that a new network predicts the mean.
        return layers.Dense(width, use_bias=use_bias, kernel_initializer="zeros", name=name)

    user = layers.Concatenate()([*history, inputs["per_user"]])
    user = layers.Dense(units, "silu", name="user")(user)

    cell = layers.Dense(units, name="cell")(inputs["per_cell"])
    cell += take(layers.Dense(units, name="user_to_cell")(user), inputs["row"], axis=0)
    if embeds_outputs:
        cell += layers.Embedding(outputs, units, "glorot_uniform", name="slot")(inputs["output"])
    cell = hidden(layers, layers.Activation("silu")(cell))

    # A shortcut from the user to each output. Columns that pretraining lacked join only here.
    direct = last(1, "user_margin")(user) + 0.3 * last(outputs, "output_margins")(user)
    direct += last(outputs, "late", use_bias=False)(inputs["late_columns"])
    direct = take(keras.ops.ravel(direct), inputs["row"] * outputs + inputs["output"], axis=0)
    return keras.ops.ravel(last(1, "cell_margin")(cell)) + direct
