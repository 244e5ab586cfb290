"""The compact network, with a convolution over each week's days and an LSTM over the weeks."""

from primetime.models.networks.network import Network


class CnnLstm(Network):
    """The compact network with a convolution followed by an LSTM."""

    # Without the habits it errs differently from the other models, which helps the blend.
    features = ("slot_counts", "hours")
    defaults = {**Network.defaults, "learning_rate": 0.012}
    recurrent = True
