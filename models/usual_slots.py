"""The naive rule for time slots, which any model should beat."""

from itertools import product

import numpy as np

from primetime.competition.scoring.metrics import log_loss
from primetime.features.rates import decay
from primetime.models.base import Array, Batch, Features, Model
from primetime.models.layout import first_sequence

_HALF_LIVES, _OWN_SHARES = (2, 4, 8, 16), (0.1, 0.3, 0.5, 0.7, 0.9)
_ROWS_TO_CHOOSE_ON = 5000


class UsualSlots(Model):
    """A baseline that mixes a user's rate in a slot with their overall rate, spread as everyone's.

    The half-life and the mix are those that fit the training rows best.
    """

    features = ("light",)

    def in_words(self) -> str:
        return (
            f"it takes {self.own_share:.0%} of how often the user was active in the slot, and the "
            f"rest from how often in any, at everyone's usual times ({self.half_life}-week memory)"
        )

    def fit(self, data: Batch) -> None:
        active = first_sequence(data.features) > 0
        times = active.sum(axis=(0, 1)) + 1
        self.popularity = times / times.mean()
        some = slice(None, None, len(data) // _ROWS_TO_CHOOSE_ON + 1)
        rates = {half_life: _rates(active[some], half_life) for half_life in _HALF_LIVES}
        self.half_life, self.own_share = min(
            product(_HALF_LIVES, _OWN_SHARES),
            key=lambda both: log_loss(data.targets[some], self._mixed(rates[both[0]], both[1])),
        )

    def predict(self, features: Features) -> Array:
        return self._mixed(_rates(first_sequence(features) > 0, self.half_life), self.own_share)

    def _mixed(self, rates: Array, own_share: float) -> Array:
        # The small addition ranks the slots of a user without events too.
        spread = (rates.mean(axis=1, keepdims=True) + 0.001) * self.popularity
        return np.asarray((own_share * rates + (1 - own_share) * spread).clip(0, 0.999))


def _rates(active: Array, half_life: float) -> Array:
    """Return the (users, slots) share of weeks with activity, since each user's first."""
    weights = decay(active.shape[1], half_life)
    begun = np.maximum.accumulate(active.any(axis=2), axis=1)
    # Two weeks are added, so that one first visit is not a weekly habit.
    exposure = begun @ weights + 2 * weights[-1]
    return np.asarray(np.einsum("uws,w->us", active, weights) / exposure[:, None])
