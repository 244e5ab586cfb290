"""Early stopping, as the trees and the networks share it."""

from dataclasses import dataclass
from math import inf

from primetime.models.fitting import curves


@dataclass
class EarlyStopping:
    """Follows a fit. `best_step` had the best metric, and among equals the lowest loss.

    A metric such as an error rate stands still, or slips, while a model learns. So training goes on
    until neither it nor the loss has gained for `patience` checks. With 0 it never stops.
    """

    patience: int
    best_step: int = 0
    _best: tuple[float, float] = (inf, inf)
    _lowest_loss: float = inf
    _misses: int = 0

    def stops(self, step: int, loss: float, metric: float = 0) -> bool:
        """Note a step's held-out loss and metric, lower being better. Return whether to stop."""
        curves.record(step, loss)
        self._misses += 1
        if (metric, loss) < self._best or not self.patience:
            self.best_step, self._best, self._misses = step, (metric, loss), 0
        if loss < self._lowest_loss:
            self._lowest_loss, self._misses = loss, 0
        return 0 < self.patience <= self._misses
