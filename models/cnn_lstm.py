"""The compact network, with a convolution over each week's days and an LSTM over the weeks."""

from primetime.models.network import Network


class CnnLstm(Network):
    recurrent = True
