"""The compact network, with convolutions over recent days and over weeks."""

from primetime.features.engine.registry import OWN_DATA
from primetime.models.networks.network import Network


class Cnn(Network):
    """The compact network with a convolutional body."""

    features = ("slot_counts", "habits", "hours", *OWN_DATA)
    recurrent = False
