"""Give later rows more weight, since they are more like the rows to predict."""

import numpy as np

from primetime.models.base import Array


def recency_weights(times: Array, half_life: float) -> Array:
    """Return a weight for each row, which halves with every `half_life` of age.

    A row's age is the share of the rows that are later, so `times` may be in any unit. Rows of one
    time weigh the same, and with a `half_life` of 0 all do.
    """
    _, place, rows = np.unique(times, return_inverse=True, return_counts=True)
    age = 1 - (rows.cumsum() - rows / 2)[place] / len(times)
    return np.asarray(0.5 ** (age / (half_life or np.inf)))
