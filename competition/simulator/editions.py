"""The two editions of the competition: calendar, split and how much their audiences watch.

Times are epoch milliseconds. Slots are numbered from the start of the history, so earlier ones
are negative. The arithmetic is not shared with the rest of Primetime, which lets simulated labels
serve as an independent check of it.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import numpy as np

from primetime.competition.simulator.arrays import Bools, Ints

Layout = Literal["ntu", "17.11"]

SECOND = 1000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
DAY_SLOTS = 4
WEEK_SLOTS = 7 * DAY_SLOTS
# 01:00, 09:00, 17:00 and 21:00 UTC, counted from the first of them.
SLOT_OFFSETS = np.array([0, 8, 16, 20], dtype=np.int64) * HOUR


@dataclass(frozen=True)
class Audience:
    """The viewing habits of an edition's users. Urges are in standard deviations of slot noise."""

    slot_urges: tuple[float, float, float, float]
    appetite_spread: float
    habit_spread: float
    mood_spread: float
    drop_in_rate: float
    late_share: float
    churn_share: float
    events_per_sitting: float


@dataclass(frozen=True)
class Edition:
    """One edition of the competition. Its log begins `lead` before the history does."""

    start: datetime
    weeks: int
    lead: int
    train_users: int
    test_users: int
    train_users_without_history: int
    all_active_in_label_week: bool
    audience: Audience

    @property
    def origin(self) -> int:
        """Return the time at which slot 0 of the history starts."""
        return int(self.start.timestamp()) * SECOND

    @property
    def history_slots(self) -> int:
        return self.weeks * WEEK_SLOTS

    @property
    def cutoff(self) -> int:
        """Return the start of the label week.

        An event at exactly this time is in the label week.
        """
        return self.origin + self.weeks * 7 * DAY

    def split(self, users: int) -> tuple[range, range]:
        """Return the train ids and the test ids, in the real proportions."""
        train = round(users * self.train_users / (self.train_users + self.test_users))
        return range(train), range(train, users)

    def slot_start(self, slot: Ints) -> Ints:
        return self.origin + slot // DAY_SLOTS * DAY + SLOT_OFFSETS[slot % DAY_SLOTS]

    def slot_of(self, time: Ints) -> Ints:
        """Return the slot of each time. A slot includes its start and excludes its end."""
        elapsed = time - self.origin
        part = np.searchsorted(SLOT_OFFSETS, elapsed % DAY, side="right") - 1
        return elapsed // DAY * DAY_SLOTS + part

    def watched(self, ids: range, user: Ints, time: Ints) -> Bools:
        """Mark the slots in which an event stopped: `(users, history slots + 28)`."""
        slot = self.slot_of(time)
        grid = np.zeros((len(ids), self.history_slots + WEEK_SLOTS), dtype=np.bool_)
        grid[user[slot >= 0] - ids.start, slot[slot >= 0]] = True
        return grid


# The audiences are fitted to the real label statistics, which the tests hold them to.
EDITIONS: dict[Layout, Edition] = {
    "ntu": Edition(
        start=datetime(2022, 1, 1, 1, tzinfo=UTC),
        weeks=37,
        lead=0,
        train_users=30_460,
        test_users=7_616,
        train_users_without_history=0,
        all_active_in_label_week=True,
        audience=Audience(
            slot_urges=(-3.1, -2.55, -4.6, -4.7),
            appetite_spread=1.3,
            habit_spread=1.0,
            mood_spread=1.45,
            drop_in_rate=0.25,
            late_share=0.45,
            churn_share=0.15,
            events_per_sitting=3.33,
        ),
    ),
    "17.11": Edition(
        start=datetime(2017, 1, 2, 1, tzinfo=UTC),
        weeks=32,
        lead=25 * HOUR,
        train_users=57_159,
        test_users=37_092,
        train_users_without_history=20,
        all_active_in_label_week=False,
        audience=Audience(
            slot_urges=(-2.87, -2.3, -4.49, -4.58),
            appetite_spread=1.6,
            habit_spread=1.0,
            mood_spread=1.47,
            drop_in_rate=0.205,
            late_share=0.5,
            churn_share=0.25,
            events_per_sitting=4.0,
        ),
    ),
}
