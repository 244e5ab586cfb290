"""What a feature builder is shown: some users' events before one cutoff, and nothing later."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import HOUR, SECOND, Calendar
from primetime.competition.store import block_file


@dataclass(frozen=True)
class History:
    """The events of `users` before week `week` of the calendar begins.

    A history is `weeks` long at every cutoff, so that features keep their shape. At an earlier
    cutoff its oldest weeks precede the log, and are empty. `has` holds the optional columns that
    exist, and "clock" unless this is light data, which knows slots but not times.
    """

    _folder: Path
    _bounds: tuple[int, ...]
    calendar: Calendar
    weeks: int
    has: frozenset[str]
    week: int
    users: NDArray[np.int32]

    @property
    def cutoff(self) -> datetime:
        return self.calendar.week_start(self.week)

    @property
    def slots(self) -> int:
        """Slots in a week."""
        return self.calendar.slots

    @cached_property
    def edges(self) -> NDArray[np.int64]:
        """(weeks * slots + 1,): when each slot of the history starts, then the cutoff."""
        return self.calendar.edges(self.week - self.weeks, self.week)

    def blocks(self) -> Iterator["History"]:
        """The same history, a few users at a time."""
        for users in np.split(self.users, np.searchsorted(self.users, self._bounds[1:-1])):
            if len(users):
                yield replace(self, users=users)

    def events(self, *columns: str, last_weeks: int | None = None) -> pl.DataFrame:
        """These columns of all events, or of the last weeks', in order of user and time.

        `row` is the user's place in `users`. `time` is when playback stopped and `start` when it
        began, in microseconds since 1970. `slot` counts from the history's start and goes by
        `time`, as does `hour`: hours since the week's slot 0, on the wall clock. `duration` is
        in seconds. `item`, `session`, `platform`, `connection` and `simulcast` are text.
        """
        duration = pl.col("duration").fill_null(0) if "duration" in self.has else pl.lit(0.0)
        slot = pl.col("slot") - self.week * self.slots
        into_slot = (pl.col("time") - pl.lit(pl.Series(self.edges)).gather(slot)) / HOUR
        rows = np.full(self._bounds[-1], -1, np.int32)
        rows[self.users] = np.arange(len(self.users))
        row = pl.lit(pl.Series(rows)).gather("user")
        derived = {
            "row": row,
            "slot": slot,
            "duration": duration,
            "start": pl.col("time") - (duration * SECOND).round().cast(pl.Int64),
            "hour": pl.lit(pl.Series(self.slot_hours)).gather(slot % self.slots) + into_slot,
        }
        blocks = np.unique(np.searchsorted(self._bounds, self.users, side="right") - 1)
        files = [block_file(self._folder, block) for block in blocks.tolist() or [0]]
        since = self.edges[max(self.weeks - (last_weeks or self.weeks), 0) * self.slots]
        visible = pl.col("time").is_between(since, self.edges[-1], closed="left")
        scan = pl.scan_parquet(files, glob=False).filter(visible)
        if len(self.users) < sum(self._bounds[b + 1] - self._bounds[b] for b in blocks) or not len(
            blocks
        ):
            scan = scan.filter(pl.col("user").is_in(pl.Series(self.users).implode()))
        wanted = (derived.get(name, pl.col(name)).alias(name) for name in columns)
        return scan.with_columns(wanted).select(columns).collect(engine="in-memory")

    @cached_property
    def slot_hours(self) -> NDArray[np.float64]:
        """(slots + 1,): hours from the week's start to each slot's, and to the week's end."""
        day = np.array([offset.total_seconds() / 3600 for offset in self.calendar.offsets])
        return np.append((24 * np.arange(7)[:, None] + day).ravel(), 168)

    @cached_property
    def counts(self) -> NDArray[np.float32]:
        """(users, weeks, slots): events by their time, as labels go."""
        events = self.events("row", "slot")
        return self.tally(events["row"].to_numpy(), events["slot"].to_numpy())

    def tally(
        self, row: NDArray[Any], slot: NDArray[Any], weight: NDArray[Any] | None = None
    ) -> NDArray[np.float32]:
        """(users, weeks, slots): the sum of the weights at each row and slot of the history."""
        width = self.weeks * self.slots
        sums = np.bincount(row.astype(np.int64) * width + slot, weight, len(self.users) * width)
        return sums.astype(np.float32).reshape(-1, self.weeks, self.slots)
