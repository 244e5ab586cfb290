"""What real logs hold besides ordinary viewing: odd users, repeated rows and broken durations."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from primetime.competition.simulator.arrays import Ints, changes, running_sum
from primetime.competition.simulator.editions import Edition
from primetime.competition.simulator.viewers import HISTORY, LABEL_WEEK, Viewers

HEAVIEST_EVENTS = 74_900
HEAVIEST_AMONG = 38_076
HEAVY_ATTENDANCE = 0.5
LONGEST_DURATION = 2_065_490
BROKEN_RATE = 5e-5
STUTTER_RATE = 0.004
STUTTER_GAP = 7


@dataclass(frozen=True)
class OddUsers:
    """The ids of the users who stand out.

    `newcomers` have nothing before the label week. For a test user, that is no event in any file.
    """

    heavy: int
    heavy_events: int
    newcomers: tuple[int, ...]


def choose_odd_users(rng: np.random.Generator, edition: Edition, users: int) -> OddUsers:
    """Choose at random which users will behave unusually."""
    train, test = edition.split(users)
    share = edition.train_users_without_history / edition.train_users
    without_history = max(2, round(share * len(train))) if share else 0
    heavy, *newcomers = rng.choice(len(train), 1 + without_history, replace=False).tolist()
    newcomers.append(int(rng.integers(test.start, test.stop)))
    # In direct proportion, the heavy user of a small simulation would not stand out.
    scale = min(1.0, (users / HEAVIEST_AMONG) ** 0.5)
    return OddUsers(heavy, round(HEAVIEST_EVENTS * scale), tuple(newcomers))


def with_odd_users(
    rng: np.random.Generator, viewers: Viewers, ids: range, odd: OddUsers
) -> Viewers:
    """Change the attendance of the odd users among `ids`."""
    watching = viewers.watching.copy()
    if odd.heavy in ids:
        history = watching[odd.heavy - ids.start, HISTORY]
        history |= rng.random(len(history)) < HEAVY_ATTENDANCE
    for user in odd.newcomers:
        if user in ids:
            row = watching[user - ids.start]
            row[: LABEL_WEEK.start] = False
            row[rng.integers(LABEL_WEEK.start, 0)] = True
    return Viewers(viewers.taste, watching, viewers.appointment)


def with_dirt(
    rng: np.random.Generator, edition: Edition, events: pl.DataFrame, odd: OddUsers
) -> pl.DataFrame:
    """Repeat some rows and break some durations. Rows come back sorted by user and time.

    Every block gets each kind of dirt before the cutoff, so the smallest simulation has them all.
    """
    past = np.flatnonzero(events["time"].to_numpy() < edition.cutoff)
    source = np.repeat(np.arange(len(events)), _copies(rng, events, past, odd))
    copy = running_sum(np.ones_like(source), changes(source)) - 1
    events = events[source]

    time = events["time"].to_numpy()
    # A repeat stays inside its slot, and so never crosses the cutoff or the end of the log.
    slot_end = edition.slot_start(edition.slot_of(time) + 1)
    time = np.minimum(time + copy * STUTTER_GAP, slot_end - 1)

    duration = events["played_duration"].to_numpy().copy()
    count = max(1, round(BROKEN_RATE * len(events)))
    huge, negative = rng.choice(np.flatnonzero(time < edition.cutoff), (2, count), replace=False)
    duration[huge] = rng.integers(100_000, LONGEST_DURATION + 1, count)
    duration[negative] = -rng.integers(1, 3600, count)

    dirty = events.with_columns(time=pl.Series(time), played_duration=pl.Series(duration))
    return dirty.sort("user_id", "time", maintain_order=True)


def _copies(rng: np.random.Generator, events: pl.DataFrame, past: Ints, odd: OddUsers) -> Ints:
    """Return how many times each event is logged. `past` indexes those before the cutoff."""
    copies = np.ones(len(events), dtype=np.int64)
    stutters = rng.random(len(events)) < STUTTER_RATE
    stutters[rng.choice(past)] = True
    copies[stutters] = rng.integers(3, 12, int(stutters.sum()))

    heavy = past[events["user_id"].to_numpy()[past] == odd.heavy]
    if len(heavy):
        missing = max(0, odd.heavy_events - int(copies[heavy].sum()))
        copies[heavy] += rng.multinomial(missing, np.full(len(heavy), 1 / len(heavy)))
    return copies
