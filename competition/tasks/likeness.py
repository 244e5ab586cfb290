"""Work out the rule by which a sample chose its users, such as "seen in the last 56 days".

Who is in the sample depends on what users did in the backtest's horizon, so scoring the sample's
own users would give the answers away. The rule is applied to what was known at that cutoff instead.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from primetime.competition.log.history import History, changes
from primetime.competition.scoring.metrics import Array

# A limit must leave out this share of the users, and keep that share of the sample.
_LEFT_OUT, _KEPT = 0.03, 0.98
# Users beyond it must be this many times rarer in the sample, with that much log likelihood to
# show for it, which a random sample all but never has.
_RARER, _EVIDENCE = 10, 13


def _days_since_last(data: History) -> Array:
    return np.asarray(7 * data.weeks - data.last_slots() // data.calendar.slots_a_day)


def _days_since_first(data: History) -> Array:
    row, first = data.column("row"), np.zeros(len(data.users))
    first[row[changes(row)]] = data.column("slot")[changes(row)]
    return 7 * data.weeks - first // data.calendar.slots_a_day


def _events(data: History) -> Array:
    return np.bincount(data.column("row"), minlength=len(data.users))


def _active_days(data: History) -> Array:
    row, day = data.column("row"), data.column("slot") // data.calendar.slots_a_day
    return np.bincount(row[changes(row) | changes(day)], minlength=len(data.users))


_TRAITS: dict[str, Callable[[History], Array]] = {
    "days since the last event": _days_since_last,
    "days since the first event": _days_since_first,
    "events": _events,
    "active days": _active_days,
}


@dataclass(frozen=True)
class Limit:
    """The most, or the least, that the sample's users have of a trait at their cutoff."""

    trait: str
    is_most: bool
    value: int

    def __str__(self) -> str:
        return f"{self.trait} at {'most' if self.is_most else 'least'} {self.value:,}"

    def holds(self, values: Array) -> NDArray[np.bool_]:
        return values <= self.value if self.is_most else values >= self.value


def within(data: History, limits: Iterable[Limit]) -> NDArray[np.bool_]:
    """Return a (users,) mask of those who are within all the limits at this history's cutoff."""
    each = [limit.holds(_measured(data, limit.trait)) for limit in limits]
    return np.asarray(np.all(each, axis=0))


def limits_of(data: History, is_sampled: NDArray[np.bool_]) -> list[Limit]:
    """Return the limits that part the sample from the other users. A random sample has none."""
    traits = {name: _measured(data, name) for name in _TRAITS}
    limits, inside = [], np.ones(len(is_sampled), bool)
    while found := [
        candidate
        for name, values in traits.items()
        for is_most in (True, False)
        if (candidate := _best_limit(name, is_most, values[inside], is_sampled[inside]))
    ]:
        limits.append(best := max(found, key=itemgetter(0))[1])
        inside &= best.holds(traits[best.trait])
    return limits


def _measured(data: History, trait: str) -> Array:
    return np.concatenate([np.zeros(0), *map(_TRAITS[trait], data.blocks())])


def _best_limit(
    trait: str, is_most: bool, values: Array, is_sampled: NDArray[np.bool_]
) -> tuple[float, Limit] | None:
    """Return the limit on one trait that best explains who is sampled, and its evidence."""
    levels, level = np.unique(values if is_most else -values, return_inverse=True)
    users, sampled = np.bincount(level).cumsum(), np.bincount(level, is_sampled).cumsum()
    others, strays = len(values) - users, is_sampled.sum() - sampled
    evidence = _fit(sampled, users) + _fit(strays, others) - _fit(sampled[-1:], users[-1:])
    evidence *= (
        (others >= _LEFT_OUT * len(values))
        & (sampled >= _KEPT * is_sampled.sum())
        & (_RARER * strays * users <= sampled * others)
    )
    if evidence.max(initial=0) < _EVIDENCE:
        return None
    return float(evidence.max()), Limit(trait, is_most, int(abs(levels[evidence.argmax()])))


def _fit(sampled: Array, users: Array) -> Array:
    """Return the log likelihood of so many sampled users, if all had the same chance."""
    parts = np.array([sampled, users - sampled])
    return np.asarray((parts * np.log(parts.clip(1) / users.clip(1))).sum(axis=0))
