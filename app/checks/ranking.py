"""Whether predictions tell users apart, beyond knowing which slots are popular."""

import numpy as np

from primetime.features.base import Array


def within_slots(truth: Array, predicted: Array) -> tuple[float, float]:
    """Return the AUC among users in the same slot, and its standard deviation by chance."""
    from scipy.stats import rankdata

    ranks, active = rankdata(predicted, axis=0) - (len(truth) + 1) / 2, truth.sum(axis=0, dtype=int)
    pairs = max(int(active @ (len(truth) - active)), 1)
    # Hoeffding's variance of this sum over all ways to deal the users' rows out.
    centred = truth - truth.mean(axis=0)
    variance = np.vdot(ranks.T @ ranks, centred.T @ centred) / max(len(truth) - 1, 1)
    return 0.5 + float(np.vdot(ranks, truth)) / pairs, float(np.sqrt(max(variance, 0))) / pairs
