"""Map the weights that releases up to 0.2 stored, as one list, to the Keras layers."""

from collections.abc import Sequence

import numpy as np

from primetime.models.base import Array

_CNN = dict.fromkeys(("days_0", "weeks_0", "days_1", "weeks_1"), 2)
_CNN_LSTM = {"week": 2, "lstm": 3}
_RELATED = dict.fromkeys(("part_of_day", "weekday", "neighbours"), 2)
_HEAD = dict.fromkeys(
    ("cell", "user_to_cell", "hidden", "cell_margin", "user_margin", "output_margins"), 2
)


def by_layer(stored: Sequence[Array], predicts_slots: bool) -> tuple[list[float], dict[str, Array]]:
    """Return the half-lives of the rates, and the weights by the names that `Trainer` uses."""
    log_half_lives, *arrays = stored
    # The second kernel is a convolution's, with three axes, or else the LSTM's.
    body = _CNN if arrays[2].ndim == 3 else _CNN_LSTM
    counts = body | {"user": 2} | (_RELATED if predicts_slots else {}) | _HEAD | {"late": 1}
    names = [f"{layer}.{at}" for layer, count in counts.items() for at in range(count)]
    weights = dict(zip(names, arrays, strict=True))
    if predicts_slots:
        # Three layers read the related rates and were added to the cell's, which is one wider
        # layer. The last rows of the cell's kernel were the slots' embedding.
        slots, related = len(weights["output_margins.1"]), ("neighbours", "part_of_day", "weekday")
        columns, weights["slot.0"] = np.split(weights["cell.0"], [-slots])
        kernels = [weights.pop(f"{layer}.0").reshape(-1, columns.shape[1]) for layer in related]
        weights["cell.0"] = np.concatenate([*kernels, columns])
        weights["cell.1"] = weights["cell.1"] + sum(weights.pop(f"{layer}.1") for layer in related)
    return np.exp(log_half_lives).tolist(), weights
