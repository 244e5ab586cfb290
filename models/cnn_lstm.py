"""The compact network, with a convolution over each week's days and an LSTM over the weeks."""

from typing import Any

from primetime.models.networks.network import Network


class CnnLstm(Network):
    """The compact network with a convolution followed by an LSTM."""

    # Without the habits it errs differently from the other models, which helps the blend.
    features = ("slot_counts", "hours")
    defaults = {**Network.defaults, "learning_rate": 0.012}

    def body(self, layers: Any, days: Any, weeks: Any) -> Any:
        """Return the last state of an LSTM that reads a convolution of each week's days."""
        patterns = layers.Conv1D(12, 7, strides=7, activation="silu", name="week")(days)
        weeks = layers.Concatenate()([patterns, weeks])
        # Two weeks a step halves the sequential work.
        fortnights = layers.Reshape((-1, 2 * weeks.shape[2]))(weeks)
        return layers.LSTM(24, unroll=True, name="lstm")(fortnights)
