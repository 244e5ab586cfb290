"""What a stream of events says of each row: its rhythm, and its numbers at several memories."""

import numpy as np

from primetime.competition.calendar import DAY
from primetime.competition.log.history import changes
from primetime.features.base import Array
from primetime.features.rates import ratio
from primetime.features.running.stream import Stream

# Half-lives, in days.
OF_DAYS, OF_MEANS, OF_SUMS = (3, 10, 30, 120), (30, 120, 500), (30, 120)


def first_of_each_day(group: Array, day: Array) -> Array:
    """Return a mask of each group's first event of each day. Both must be in order."""
    return np.asarray(changes(group) | changes(day))


def rhythm(events: Stream, group: Array, time: Array, day: Array) -> dict[str, Array]:
    """Return how often, how lately and how steadily there were events, which must be in order."""
    opens = first_of_each_day(group, day)
    days, gap = events.where(opens), np.full(len(time), np.nan)
    gap[opens] = np.where(changes(group[opens]), np.nan, np.diff(time[opens], prepend=0) / DAY)
    silence, tenure, usual = events.days_since(), days.days_since(days.count), days.mean(gap)
    return {
        "events": events.count,
        "days": days.count,
        "days_since_last": silence,
        "days_since_2nd_last": days.days_since(2),
        "days_since_first": tenure,
        "rate": days.count / (tenure + 7),
        **{f"days_{half_life}d": days.sum(None, half_life) for half_life in OF_DAYS},
        "events_30d": events.sum(None, 30),
        # Counted from the last event, this survives a winter's break.
        "days_before_last_120d": days.sum(None, 120) * np.exp2(np.fmin(silence / 120, 1000)),
        "mean_gap": usual,
        "gap_spread": np.sqrt((days.mean(gap**2) - usual**2).clip(0).round(6)),
        "silence_over_gap": ratio(silence, usual),
    }


def numbers(events: Stream, name: str, values: Array, sums: bool = True) -> dict[str, Array]:
    """Return a number's last and highest value, its means and, if asked, its sums."""
    known = events.where(~np.isnan(values))
    columns = {f"{name}_last": known.last(values), f"{name}_highest": known.highest(values)}
    columns |= {f"{name}_mean_{days}d": known.mean(values, days) for days in OF_MEANS}
    return columns | {f"{name}_sum_{days}d": known.sum(values, days) for days in OF_SUMS if sums}
