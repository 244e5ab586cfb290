"""Folds that run forward in time."""

import numpy as np
from numpy.typing import NDArray

# The latest share of the training videos is for validation. Tuning gets that share of the rest.
VALIDATED, SEARCH_FOLDS, TESTED = 0.4, 3, 0.15


def boundaries(published: NDArray[np.int64], test_from: int, folds: int) -> dict[int, int]:
    """Return each period's start: tuning periods from -3, folds from 0, and the test period last.

    `published` is in order, and has each training video once.
    """
    first = 1 - VALIDATED
    shares = [
        *np.linspace(first**2, first, SEARCH_FOLDS + 1)[:-1],
        *np.linspace(first, 1, folds + 1)[:-1],
    ]
    starts = [int(published[int(share * len(published))]) for share in shares]
    return dict(enumerate([*starts, test_from], -SEARCH_FOLDS))
