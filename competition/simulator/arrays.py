"""Array types, and sums over runs of consecutive rows."""

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def changes(values: Ints) -> Bools:
    """Mark the first row, and each row that differs from the one before it."""
    changed = np.ones(len(values), dtype=np.bool_)
    changed[1:] = values[1:] != values[:-1]
    return changed


def run_heads(opens: Bools) -> Ints:
    """Give each row the index of its run's first row. `opens` marks those first rows."""
    heads: Ints = np.flatnonzero(opens)[np.cumsum(opens) - 1]
    return heads


def running_sum(values: Ints | Bools, opens: Bools) -> Ints:
    """Sum up to and including each row, starting again wherever `opens` is true."""
    total = np.cumsum(values, dtype=np.int64)
    before: Ints = (total - values)[run_heads(opens)]
    return total - before
