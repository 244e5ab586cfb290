"""Plain figures on a list, for someone who acts on its top: hit rates and totals."""

from math import ceil

import numpy as np

from primetime.competition.scoring.metrics import Array


def top_weights(values: Array, size: int) -> Array:
    """Return 1 for the `size` highest values and 0 for the rest. Ties share the last places."""
    last = np.partition(values, -size)[-size]
    above, tied = values > last, values == last
    return np.asarray(above + tied * (size - above.sum()) / tied.sum())


def tally(truth: Array, predicted: Array) -> dict[str, float]:
    """Return how the top tenth of the predictions did, and both totals.

    A hit is a yes. Among amounts, it is a place in the top tenth of the true ones.
    """
    truth, predicted = truth.ravel().astype(float), predicted.ravel().astype(float)
    top = top_weights(predicted, size := ceil(len(truth) / 10))
    if np.isin(truth, (0, 1)).all():
        figures = {"Hit rate of the top tenth": top @ truth / size, "Hit rate of all": truth.mean()}
    else:
        figures = {"Hit rate of the top tenth": top @ top_weights(truth, size) / size}
        if truth.min() >= 0:
            figures["The top tenth's share of the whole"] = top @ truth / truth.sum()
    figures |= {"Predicted total": predicted.sum(), "Actual total": truth.sum()}
    return {name: float(value) for name, value in figures.items()}
