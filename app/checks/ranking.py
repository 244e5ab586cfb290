"""Whether predictions tell users apart, beyond knowing which slots are popular."""

import numpy as np

from primetime.features.base import Array

_PERMUTATIONS = 200


def within_slots(truth: Array, predicted: Array) -> tuple[float, float]:
    """Return the AUC among users in the same slot, and its standard deviation by chance."""
    from scipy.stats import rankdata

    ranks, active = rankdata(predicted, axis=0) - (len(truth) + 1) / 2, truth.sum(axis=0, dtype=int)
    pairs = max(int(active @ (len(truth) - active)), 1)
    random = np.random.default_rng(0)
    chance = [np.vdot(random.permutation(ranks), truth) for _ in range(_PERMUTATIONS)]
    return 0.5 + float(np.vdot(ranks, truth)) / pairs, float(np.std(chance)) / pairs
