"""An average of ranks, for runs whose scales differ. It orders cells, but is no probability."""

import numpy as np

from primetime.ensembles.base import Ensembler, Members
from primetime.features.base import Array


class Rank(Ensembler):
    """An ensembler that averages the runs' ranks."""

    takes_weights = True

    @staticmethod
    def prepare(predictions: Array) -> Array:
        from scipy.stats import rankdata

        cells = predictions.reshape(len(predictions), -1)
        ranks: Array = (rankdata(cells, axis=1) - 0.5) / cells.shape[1]
        return ranks.reshape(predictions.shape)

    def fit(self, members: Members, truth: Array) -> None:
        weights = np.array(self.setting.weights or np.ones(len(members.predictions)))
        self.weights = weights / weights.sum()
