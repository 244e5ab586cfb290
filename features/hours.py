"""The hours of the day at which a user is active, and the gaps between their active days."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.competition.log.history import changes
from primetime.features.base import Array, Builder, Features, History, State
from primetime.features.rates import ratio, user_counts

# A user's hours are smoothed towards everyone's, which weigh this many visits.
PRIOR_VISITS = 2
GAPS = 4
HALF_LIFE_WEEKS = 16
POPULATION_WEEKS = 12


class Hours(Builder):
    """A builder of the hours at which each user visits.

    A visit is an hour with any event, so that a binge does not outweigh a habit.
    """

    needs = ("clock", "one cutoff")
    seeded = False

    def fit(self, data: History, cutoff: datetime) -> State:
        total = np.ones(168)
        for block in data.latest(POPULATION_WEEKS).thinned().blocks():
            _, hour, weight = _visits(block)
            total += np.bincount(hour % 168, weight, 168)
        return {"profile": pl.DataFrame({"share": total / total.sum()})}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        users, everyone = len(data.users), state["profile"]["share"].to_numpy()
        row, hour, weight = _visits(data)
        week = np.bincount(row * 168 + hour % 168, weight, users * 168).reshape(users, 168)
        day, total = week.reshape(users, 7, 24).sum(axis=1), week.sum(axis=1, keepdims=True)
        usual_day = everyone.reshape(7, 24).sum(axis=0)
        in_slot = _overlap(data.slot_hours)

        columns = {}
        for width in (1, 3):
            smooth = _kernel(24, width)
            lift = (day @ smooth / (usual_day @ smooth) + PRIOR_VISITS) / (total + PRIOR_VISITS)
            columns[f"hour_share_{width}h"] = (np.tile(lift, 7) * everyone) @ in_slot
            columns[f"hour_lift_{width}h"] = columns[f"hour_share_{width}h"] / (everyone @ in_slot)
        columns["week_hour_share"] = ratio(week @ _kernel(168, 2) @ in_slot, total)
        for harmonic in (1, 2):
            angle = 2 * np.pi * harmonic * (np.arange(24) + 0.5) / 24
            columns[f"cos_{harmonic}"] = day @ np.cos(angle) / (total[:, 0] + 1)
            columns[f"sin_{harmonic}"] = day @ np.sin(angle) / (total[:, 0] + 1)
        columns["visits"] = total[:, 0]
        return Features(data.users, columns | _days(data, row, hour))


def _visits(data: History) -> tuple[Array, Array, Array]:
    """Return each visit's row, its hour since the history's start, and its decayed weight."""
    hours = data.weeks * 168
    row, week = data.column("row"), data.column("slot") // data.slots
    at = week * 168 + np.minimum(data.column("hour").astype(np.int32), 167)
    first = np.flatnonzero(changes(at) | changes(row))
    row, at = row.take(first), at.take(first)
    return row, at, (0.5 ** ((hours - np.arange(hours)) / (168 * HALF_LIFE_WEEKS))).take(at)


def _kernel(hours: int, width: float) -> Array:
    """Return an (hours, hours) matrix that spreads each hour over its neighbours on the clock."""
    apart = np.abs(np.arange(hours)[:, None] - np.arange(hours))
    bell = np.exp(-0.5 * (np.minimum(apart, hours - apart) / width) ** 2)
    kernel: Array = bell / bell.sum(axis=1, keepdims=True)
    return kernel


def _overlap(slot_hours: Array) -> Array:
    """Return the (168, slots) share of each hour of the week that lies in each slot."""
    hour = np.arange(168)[:, None]
    inside: Array = np.minimum(hour + 1, slot_hours[1:]) - np.maximum(hour, slot_hours[:-1])
    return inside.clip(0)


def _days(data: History, row: Array, hour: Array) -> dict[str, Array]:
    """Return the observed hours since each user's last event, and the gaps between their days."""
    slots_a_day, last = data.calendar.slots_a_day, np.roll(changes(row), -1)
    day_starts = np.arange(data.weeks * 7) * slots_a_day
    days_ago = np.ceil(data.slots_ago(day_starts) / slots_a_day)
    latest = 24 * data.slots_ago(data.last_slots()) / slots_a_day
    latest[row[last]] = 24 * days_ago[hour[last] // 24] - hour[last] % 24
    first = np.flatnonzero(changes(row) | changes(day := hour // 24))
    row, day = row.take(first), day.take(first)
    # ago[:, n] is how many days before the cutoff the nth latest active day lies.
    ago = np.full((len(data.users), GAPS + 1), np.nan)
    active_days = user_counts(row, len(data.users))
    for n in range(GAPS + 1):
        ago[active_days > n, n] = days_ago[day[active_days.cumsum()[active_days > n] - n - 1]]
    gaps = {f"day_gap_{n + 1}": ago[:, n + 1] - ago[:, n] for n in range(GAPS)}
    return {
        "hours_since_event": latest,
        "active_days": active_days,
        "days_since_5th": ago[:, -1],
        **gaps,
    }
