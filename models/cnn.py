"""The compact network, with convolutions over recent days and over weeks."""

from typing import Any

from primetime.features.engine.registry import OWN_DATA
from primetime.models.networks.network import Network


class Cnn(Network):
    """The compact network with a convolutional body."""

    features = ("slot_counts", "habits", "hours", *OWN_DATA)
    daily_weeks = 4

    def body(self, layers: Any, days: Any, weeks: Any) -> Any:
        """Return two convolutions over the latest days, beside two over all the weeks."""
        halving = {"kernel_size": 4, "strides": 2, "padding": "same", "activation": "silu"}
        days = layers.Conv1D(8, **halving, name="days_0")(days)
        days = layers.Conv1D(8, **halving, name="days_1")(days)
        weeks = layers.Conv1D(8, **halving, name="weeks_0")(weeks)
        weeks = layers.Conv1D(8, **halving, name="weeks_1")(weeks)
        return layers.Concatenate()([layers.Flatten()(days), layers.Flatten()(weeks)])
