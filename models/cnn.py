"""The compact network, with convolutions over recent days and over weeks."""

from primetime.models.parts.network import Network


class Cnn(Network):
    """The compact network with a convolutional body."""

    features = ("slot_counts", "habits", "hours")
    recurrent = False
