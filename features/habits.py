"""How often, how lately and how regularly a user is active, for each slot to predict."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.competition.log.history import changes
from primetime.competition.log.outages import without_gaps
from primetime.features.base import Array, Builder, Features, History, State
from primetime.features.rates import around, decay, ratio, same_day, same_part, steps_since

HALF_LIVES = (1, 3, 8, 30)
# A user's profile is smoothed towards everyone's, which weighs this many active slots.
PRIOR_SLOTS = 4


class Habits(Builder):
    """A builder of each user's activity rates, recency and regularity.

    Rates are decayed means over the weeks since the user's first. Half-lives are in weeks.
    Only observed time counts: an outage is skipped.
    """

    needs = ("one cutoff",)
    seeded = False

    def fit(self, data: History, cutoff: datetime) -> State:
        active = np.zeros(data.weeks * data.slots)
        for block in data.thinned().blocks():
            slot = block.column("slot")
            visited = slot[changes(slot) | changes(block.column("row"))]
            active += np.bincount(visited, minlength=len(active))
        active = without_gaps(active.reshape(1, data.weeks, -1), data.missing)[0]
        profile = decay(data.weeks, 8) @ active + 1
        return {"profile": pl.DataFrame({"share": profile / profile.sum()})}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        counts = without_gaps(data.counts, data.missing)
        active = (counts > 0).astype(np.float32)
        # (users, observed slots), in the order of time.
        line = active.reshape(len(active), -1)
        if data.missing.any():
            line = (data.counts[:, ~data.missing] > 0).astype(np.float32)
        everyone = state["profile"]["share"].to_numpy()[None]
        slot = np.broadcast_to(np.arange(data.slots), active[:, 0].shape)
        columns = {
            "slot": slot,
            "part_of_day": slot % data.calendar.slots_a_day,
            "everyone": np.broadcast_to(everyone, slot.shape),
            **_rates(active),
            **_profile(active, everyone),
            **_recent(counts, active, line),
            **_rhythm(line > 0, data.slots_ago(data.last_slots()), data.slots),
        }
        return Features(data.users, columns)


def _rates(active: Array) -> dict[str, Array]:
    weeks = active @ np.ones(active.shape[2], np.float32) > 0
    since_first = np.maximum.accumulate(weeks, axis=1)
    columns: dict[str, Array] = {}
    for half_life in HALF_LIVES:
        weights = decay(active.shape[1], half_life)
        exposure = np.maximum((since_first * weights).sum(axis=1), 1)
        rate = np.einsum("uws,w->us", active, weights) / exposure[:, None]
        columns |= {
            f"slot_rate_{half_life}w": rate,
            f"part_rate_{half_life}w": same_part(rate),
            f"day_rate_{half_life}w": same_day(rate),
            f"neighbour_rate_{half_life}w": around(rate, 1),
            f"overall_rate_{half_life}w": rate.mean(axis=1),
            f"active_week_rate_{half_life}w": (weeks * weights).sum(axis=1) / exposure,
        }
    return columns


def _profile(active: Array, everyone: Array) -> dict[str, Array]:
    """Return how each user's activity is spread over the week, regardless of its amount."""
    own = np.einsum("uws,w->us", active, decay(active.shape[1], 16))
    total = own.sum(axis=1, keepdims=True)
    part = (same_part(own) + PRIOR_SLOTS * same_part(everyone)) / (total + PRIOR_SLOTS)
    day = (same_day(own) + 3 * PRIOR_SLOTS * same_day(everyone)) / (total + 3 * PRIOR_SLOTS)
    part, day = part / same_part(everyone), day / same_day(everyone)
    expected = everyone * part * day
    share = (own + 6 * PRIOR_SLOTS * expected) / (total + 6 * PRIOR_SLOTS)
    return {
        "part_lift": part,
        "day_lift": day,
        "slot_share": share,
        "adjacent_days_share": ratio(around(own, own.shape[1] // 7), total),
        "concentration": ratio((own**2).sum(axis=1), total[:, 0] ** 2),
    }


def _recent(counts: Array, active: Array, line: Array) -> dict[str, Array]:
    slots = active.shape[2]
    day = slots // 7
    return {
        "slot_events_last_week": counts[:, -1],
        "weeks_since_slot": steps_since(active > 0),
        "events_last_week": counts[:, -1].sum(axis=1),
        "events_last_4_weeks": counts[:, -4:].sum(axis=(1, 2)),
        "events_per_active_slot": ratio(counts.sum(axis=(1, 2)), line.sum(axis=1)),
        "active_last_day": line[:, -day:].sum(axis=1),
        "active_last_3_days": line[:, -3 * day :].sum(axis=1),
        "active_last_week": line[:, -slots:].sum(axis=1),
        "active_last_4_weeks": line[:, -4 * slots :].sum(axis=1),
        "active_slots": line.sum(axis=1),
    }


def _rhythm(line: Array, silence: Array, slots: int) -> dict[str, Array]:
    tenure = np.where(line.any(axis=1), line.shape[1] - line.argmax(axis=1), silence)
    usual_gap = ratio(tenure - silence, np.maximum(line.sum(axis=1) - 1, 0))
    until_slot = silence[:, None] + np.arange(slots)
    return {
        "tenure": tenure,
        "slots_since_event": silence,
        "usual_gap": usual_gap,
        "silence_over_gap": ratio(silence, usual_gap),
        "slots_until": until_slot,
        "slots_until_over_gap": ratio(until_slot, usual_gap[:, None]),
    }
