"""Sum up each row's earlier events without joining every row to its whole history.

Each event is added to the first row that may see it, and each row hands its totals on to the next.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from primetime.competition.calendar import DAY
from primetime.features.base import Array
from primetime.features.rates import ratio


@dataclass(frozen=True)
class Cutoffs:
    """The rows that ask. Each sees the events of its `group` from before its `time`."""

    group: Array
    time: Array

    @cached_property
    def order(self) -> Array:
        """Return the rows in the order of their groups, and then of time."""
        return np.lexsort([self.time, self.group])

    @cached_property
    def places(self) -> Array:
        """Return each row's place in `order`."""
        return self.order.argsort()

    @cached_property
    def days_after_previous(self) -> Array:
        """Return, in `order`, the days since the group's previous row. Its first has infinity."""
        group, time = self.group[self.order], self.time[self.order]
        return np.where(np.diff(group, prepend=-1) == 0, np.diff(time, prepend=0) / DAY, np.inf)

    def stream(self, group: Array, time: Array) -> "Stream":
        """Return the events with these groups and times, in any order, as these rows see them."""
        moments, moment = np.unique(self.time, return_inverse=True)
        width = len(moments) + 1
        asking = np.append((self.group.astype(np.int64) * width + moment)[self.order], -1)
        keys = group.astype(np.int64) * width + moments.searchsorted(time, "right")
        first_row = asking[:-1].searchsorted(keys)
        seen = np.flatnonzero(asking[first_row] // width == group)
        if (np.diff(first_row[seen]) < 0).any() or not _is_sorted(time[seen], first_row[seen]):
            seen = seen[np.lexsort([time[seen], first_row[seen]])]
        ago = (self.time[self.order][first_row[seen]] - time[seen]) / DAY
        return Stream(self, seen, first_row[seen], ago, time[seen])


def _is_sorted(time: Array, row: Array) -> bool:
    return bool(((np.diff(time) >= 0) | (np.diff(row) > 0)).all())


@dataclass(frozen=True)
class Stream:
    """Events in the order of their groups and times, each with the first `row` that sees it.

    `seen` are their places among the events that were given, and `ago` their days before that row.
    Methods take one value for each given event, skip NaN, and return one value for each row.
    """

    rows: Cutoffs
    seen: Array
    row: Array
    ago: Array
    time: Array

    def where(self, chosen: Array) -> "Stream":
        """Return the stream of the events for which `chosen` is true."""
        if (kept := chosen[self.seen]).all():
            return self
        return Stream(self.rows, self.seen[kept], self.row[kept], self.ago[kept], self.time[kept])

    def sum(self, values: Array | None = None, half_life: float = np.inf) -> Array:
        """Return the sum of the values, or the number of events. Each fades with its age."""
        if half_life not in self._weights:
            self._weights[half_life] = np.exp2(-self.ago / half_life)
        weights = self._weights[half_life]
        if values is not None:
            weights = weights * np.nan_to_num(values[self.seen])
        gaps = self.rows.days_after_previous
        sums = np.bincount(self.row, weights, len(gaps)).astype(float)
        fade = np.exp2(-np.nan_to_num(gaps, posinf=0) / half_life) * np.isfinite(gaps)
        # Each pass doubles how many earlier rows a row has taken in.
        step = 1
        while fade.any():
            sums[step:] += fade[step:] * sums[:-step]
            fade[step:] *= fade[:-step]
            step *= 2
        return np.asarray(sums[self.rows.places])

    def mean(self, values: Array, half_life: float = np.inf) -> Array:
        """Return a mean that favours the latest values, however long ago those were."""
        known = self.where(~np.isnan(values))
        return ratio(known.sum(values, half_life), known.sum(None, half_life))

    def highest(self, values: Array) -> Array:
        """Return the highest value."""
        goes_on = np.isfinite(self.rows.days_after_previous)
        highest, step = np.full(len(goes_on), np.nan), 1
        np.fmax.at(highest, self.row, values[self.seen])
        while goes_on.any():
            highest[step:] = np.fmax(
                highest[step:], np.where(goes_on[step:], highest[:-step], np.nan)
            )
            goes_on[step:] &= goes_on[:-step]
            step *= 2
        return np.asarray(highest[self.rows.places])

    def last(self, values: Array, back: Array | int = 1) -> Array:
        """Return the latest value, or the one that is `back` places from the end."""
        known = self.where(~np.isnan(values))
        return known._at(values[known.seen], back)

    def days_since(self, back: Array | int = 1) -> Array:
        """Return the days since the latest event, or the one `back` places from the end."""
        return np.asarray((self.rows.time - self._at(self.time, back)) / DAY)

    @cached_property
    def count(self) -> Array:
        """Return the number of events that each row sees."""
        return self.sum().astype(np.int64)

    def _at(self, values: Array, back: Array | int) -> Array:
        end = np.bincount(self.row, minlength=len(self.count)).cumsum()[self.rows.places]
        exists = (self.count >= back) & (self.count > 0)
        return np.append(values.astype(float), np.nan)[np.where(exists, end - back, -1)]

    @cached_property
    def _weights(self) -> dict[float, Array]:
        return {}
