"""How often, how lately and how steadily a user is active, by day."""

from datetime import datetime

import numpy as np

from primetime.competition.log.history import changes
from primetime.features.base import Array, Builder, Features, History, State
from primetime.features.rates import ratio, user_counts, user_means, user_sums

HALF_LIVES = (2, 5, 12, 30, 80, 200)
_LATEST = (1, 2, 3, 5, 9)
_WINDOWS = ((0, 7), (0, 14), (0, 28), (28, 56), (56, 84))


class Activity(Builder):
    """A builder of each user's rates of active days, their recency, and the gaps between them.

    Half-lives and all other times are in observed days: an outage does not count.
    """

    seeded = False

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        users, (row, ago, size) = len(data.users), _active_days(data)
        days = user_counts(row, users)

        def nth_latest(number: Array | int) -> Array:
            found = np.append(ago, np.nan)
            return found[np.where((days >= number) & (days > 0), days.cumsum() - number, -1)]

        columns = {f"days_since_{n}": nth_latest(n) for n in _LATEST}
        silence, tenure = columns["days_since_1"], nth_latest(days)
        columns |= {"tenure": tenure, "days": days}
        for half_life in HALF_LIVES:
            weight, fade = np.exp2((1 - ago) / half_life), np.exp2(-1 / half_life)
            columns[f"days_{half_life}d"] = recent = user_sums(row, weight, users)
            if half_life >= 12:
                # A week is added to the exposure, so that one first day is not a daily habit.
                exposure = (1 - fade ** (tenure + 7)) / (1 - fade)
                columns[f"rate_{half_life}d"] = recent / exposure
            if half_life in (5, 30):
                columns[f"volume_{half_life}d"] = user_sums(row, weight * size, users)
        for since, until in _WINDOWS:
            inside = (ago > since) & (ago <= until)
            columns[f"days_{since}_to_{until}"] = user_sums(row, 1.0 * inside, users)
        columns |= {
            "events_a_day": user_means(row, size, users),
            "events_last_time": user_means(row, size, users, np.roll(changes(row), -1) * 1.0),
            "trend": ratio(columns["rate_12d"], columns["rate_80d"]),
            **_weeks(row, ago, tenure),
            **_gaps(row, ago, silence),
            **_against_the_logs_age(data, days, tenure, silence),
        }
        return Features(data.users, columns)


def _active_days(data: History) -> tuple[Array, Array, Array]:
    """Return the row, the days before the cutoff and the log of the events, for each active day.

    The day before the cutoff is 1. A user whose events are all older than the history has the
    day of their last one.
    """
    slots_a_day, last = data.calendar.slots_a_day, data.last_slots()
    row, day = data.column("row"), data.column("slot") // slots_a_day
    if len(gone := np.flatnonzero(last < 0)):
        places = row.searchsorted(gone)
        row, day = np.insert(row, places, gone), np.insert(day, places, last[gone] // slots_a_day)
    first = np.flatnonzero(changes(row) | changes(day))
    ago = np.ceil(data.slots_ago(day.take(first) * slots_a_day) / slots_a_day)
    return row.take(first), ago, np.log1p(np.diff(first, append=len(day)))


def _against_the_logs_age(
    data: History, days: Array, tenure: Array, silence: Array
) -> dict[str, Array]:
    """Return each user's time in the log, beside all the time that the log covers.

    Ten active days are many in a log's third week and few in its thirtieth, and models learn from
    cutoffs of both ages.
    """
    age = max(data.slots_ago(np.zeros(1))[0] / data.calendar.slots_a_day, 1)
    return {
        "share_of_all_days_active": days / age,
        "share_of_all_days_since_first_event": tenure / age,
        "days_of_log_before_first_event": age - tenure,
        "days_from_first_to_last_event": tenure - silence,
    }


def _weeks(row: Array, ago: Array, tenure: Array) -> dict[str, Array]:
    """Return how steadily each user's activity is spread over the weeks."""
    week, users = (ago - 1) // 7, len(tenure)
    first = np.flatnonzero(changes(row) | changes(week))
    row, week, days = row[first], week[first], np.diff(first, append=len(row))
    columns, weeks = {}, np.ceil(tenure / 7)
    for half_life in (4, 16):
        weight, fade = np.exp2(-week / half_life), np.exp2(-1 / half_life)
        exposure = (1 - fade ** (weeks + 1)) / (1 - fade)
        columns[f"week_rate_{half_life}w"] = user_sums(row, weight, users) / exposure
    mean, square = (user_sums(row, days**power * 1.0, users) / weeks for power in (1, 2))
    return columns | {"weekly_spread": ratio(square - mean**2, mean)}


def _gaps(row: Array, ago: Array, silence: Array) -> dict[str, Array]:
    """Return the user's usual gaps between active days, and how the present silence compares."""
    users, later = len(silence), ~changes(row)
    row, gap, ended = row[later], -np.diff(ago, prepend=0)[later], ago[later]
    mean, longest = user_means(row, gap, users), np.full(users, np.nan)
    np.fmax.at(longest, row, gap)
    return {
        "mean_gap": mean,
        "recent_gap": user_means(row, gap, users, np.exp2(-ended / 45)),
        # The length of the gap that a random day falls in.
        "typical_gap": user_means(row, gap, users, gap),
        "longest_gap": longest,
        "silence_over_gap": ratio(silence, mean),
        "silence_over_longest": ratio(silence, longest),
    }
