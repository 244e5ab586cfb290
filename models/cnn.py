"""The compact network, with convolutions over recent days and over weeks."""

from primetime.features.registry import OWN_DATA
from primetime.models.parts.network import Network


class Cnn(Network):
    """The compact network with a convolutional body."""

    features = ("slot_counts", "habits", "hours", *OWN_DATA)
    recurrent = False
