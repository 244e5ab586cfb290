"""Who watches when: habits, binges, churn and the simulcasts that people follow.

A user watches in a slot when their urge is above zero. The urge adds up a lasting appetite, habits
for parts of the day and for weekdays, a mood that drifts from day to day, and noise.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from primetime.competition.simulator.arrays import Bools, Ints
from primetime.competition.simulator.catalogue import GROUPS, Catalogue, pick_titles
from primetime.competition.simulator.editions import DAY_SLOTS, WEEK_SLOTS, Audience, Edition

# A whole week is drawn before the history, for the edition whose log begins early.
LEAD_SLOTS = WEEK_SLOTS
HISTORY = slice(LEAD_SLOTS, -WEEK_SLOTS)
LABEL_WEEK = slice(-WEEK_SLOTS, None)
NO_TITLE = -1

MOOD_MEMORY = 0.8
WEEKDAY_SPREAD = 0.3
WEEKEND_URGE = 0.15
RUN_ON_RATE = 0.04
# How often a user who has left drops in, relative to one who has not.
COMEBACK = 0.5
FOLLOWS = 3
# The chance that a follower watches in the release slot, the next one, and so on.
RELEASE_DELAYS = (0.62, 0.18, 0.04, 0.06, 0.1)


@dataclass(frozen=True)
class Viewers:
    """A block of users. Slots run from the lead week through the history to the label week.

    `taste` is `(users,)`. `watching` is `(users, slots)`, and so is `appointment`: the simulcast
    that brought the user to that slot, or `NO_TITLE`.
    """

    taste: Ints
    watching: Bools
    appointment: NDArray[np.int16]


def draw_viewers(
    rng: np.random.Generator, edition: Edition, catalogue: Catalogue, users: int
) -> Viewers:
    """Draw users who all have some history and, if the edition says so, a label week.

    Users are selected, as the organiser selected them, and not given extra visits. That is what
    makes the label week busier than the weeks before it.
    """
    kept = []
    missing = users
    while missing:
        drawn = _draw_candidates(rng, edition, catalogue, missing + 16)
        eligible = drawn.watching[:, HISTORY].any(axis=1)
        if edition.all_active_in_label_week:
            eligible = eligible & drawn.watching[:, LABEL_WEEK].any(axis=1)
        rows = np.flatnonzero(eligible)[:missing]
        kept.append(Viewers(drawn.taste[rows], drawn.watching[rows], drawn.appointment[rows]))
        missing -= len(rows)
    return Viewers(
        taste=np.concatenate([part.taste for part in kept]),
        watching=np.concatenate([part.watching for part in kept]),
        appointment=np.concatenate([part.appointment for part in kept]),
    )


def _draw_candidates(
    rng: np.random.Generator, edition: Edition, catalogue: Catalogue, users: int
) -> Viewers:
    taste = rng.integers(GROUPS, size=users)
    urge = _urges(rng, edition, users)
    arrived, left = _tenure(rng, edition.audience, users, urge.shape[1])
    present = arrived & ~left

    watching = urge > 0
    watching[:, 1:] |= watching[:, :-1] & (
        rng.random(watching[:, 1:].shape, dtype=np.float32) < RUN_ON_RATE
    )
    appointment = _appointments(rng, catalogue, taste, present)
    watching = (watching & present) | (appointment != NO_TITLE)
    watching |= _drop_ins(rng, edition.audience, urge, left) & arrived
    return Viewers(taste, watching, appointment)


def _urges(rng: np.random.Generator, edition: Edition, users: int) -> NDArray[np.float32]:
    """Return the `(users, slots)` urge to watch. A user watches where it is above zero."""
    audience = edition.audience
    days = 7 * (edition.weeks + 2)
    mood = rng.standard_normal((days, users))
    for day in range(1, days):
        mood[day] = MOOD_MEMORY * mood[day - 1] + np.sqrt(1 - MOOD_MEMORY**2) * mood[day]

    weekday = (edition.start.weekday() + np.arange(days)) % 7
    daily = (
        audience.appetite_spread * rng.standard_normal((users, 1))
        + audience.mood_spread * mood.T
        + WEEKDAY_SPREAD * rng.standard_normal((users, 7))[:, weekday]
        + WEEKEND_URGE * (weekday >= 5)
    )
    habit = rng.normal(audience.slot_urges, audience.habit_spread, (users, DAY_SLOTS))

    urge = rng.standard_normal((users, days, DAY_SLOTS), dtype=np.float32)
    urge += daily[:, :, None]
    urge += habit[:, None, :]
    return urge.reshape(users, -1)


def _tenure(
    rng: np.random.Generator, audience: Audience, users: int, slots: int
) -> tuple[Bools, Bools]:
    """Return whether each user has arrived, and whether they have left: both `(users, slots)`."""
    late = rng.random(users) < audience.late_share
    arrival = late * rng.uniform(0, slots - WEEK_SLOTS, users)
    churns = rng.random(users) < audience.churn_share
    departure = np.where(churns, rng.uniform(arrival, slots), slots)
    slot = np.arange(slots)
    return slot >= arrival[:, None], slot >= departure[:, None]


def _drop_ins(
    rng: np.random.Generator, audience: Audience, urge: NDArray[np.float32], left: Bools
) -> Bools:
    """Mark, in some weeks, the one slot that tempts a user most: `(users, slots)`.

    Urges alone give far fewer weeks with a single slot than the real labels have.
    """
    best = urge.reshape(len(urge), -1, WEEK_SLOTS).argmax(axis=2)
    rate = audience.drop_in_rate * np.where(left[:, ::WEEK_SLOTS], COMEBACK, 1)
    user, week = np.nonzero(rng.random(best.shape) < rate)
    visits = np.zeros(urge.shape, dtype=np.bool_)
    visits[user, week * WEEK_SLOTS + best[user, week]] = True
    return visits


def _appointments(
    rng: np.random.Generator, catalogue: Catalogue, taste: Ints, present: Bools
) -> NDArray[np.int16]:
    """Place each follower at, or just after, their simulcasts' releases: `(users, slots)`."""
    users, slots = present.shape
    follower = np.repeat(np.arange(users), rng.integers(FOLLOWS + 1, size=users))
    title = pick_titles(rng, catalogue, taste[follower], catalogue.weekly)
    devotion = rng.uniform(0.5, 0.95, (len(follower), 1))

    episode = np.arange(catalogue.episodes[catalogue.weekly].max())
    shape = (len(follower), len(episode))
    release = LEAD_SLOTS + catalogue.premiere[title, None] + episode * WEEK_SLOTS
    slot = release + rng.choice(len(RELEASE_DELAYS), shape, p=RELEASE_DELAYS)
    aired = (episode < catalogue.episodes[title, None]) & (slot >= 0) & (slot < slots)
    follow, number = np.nonzero(aired & (rng.random(shape) < devotion))

    appointment = np.full(present.shape, NO_TITLE, dtype=np.int16)
    appointment[follower[follow], slot[follow, number]] = title[follow]
    appointment[~present] = NO_TITLE
    return appointment
