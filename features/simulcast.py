"""The weekly release slots of the simulcast dramas that a user follows."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.competition.log.history import changes
from primetime.features.base import Array, Builder, Features, History, State
from primetime.features.rates import tallied

WINDOW_WEEKS = 6
_WEEKLY = ("1", "1.0", "1,0", "true", "yes")


class Simulcast(Builder):
    """A builder of features on the release slots of the weekly dramas that each user follows.

    No log gives release times, so they are estimated from the last six weeks.

    A title's release slot is where its viewers most exceed what the week's usual rhythm predicts.
    `on_air` is its last week's audience over its best week's: near 0 once it has ended.
    """

    needs = ("item", "simulcast", "one cutoff")
    seeded = False

    def fit(self, data: History, cutoff: datetime) -> State:
        width, found = WINDOW_WEEKS * data.slots, []
        usual = np.ones(data.slots)
        for block in data.blocks():
            _, item, slot, weekly = _visits(block)
            usual += np.bincount(slot % data.slots, minlength=data.slots)
            found.append(tallied((item * width + slot)[weekly]))
        cells, visits = map(np.concatenate, zip(*found, strict=True))
        codes, title = np.unique(cells // width, return_inverse=True)
        items = data.text("item", codes)
        audience = np.bincount(title * width + cells % width, visits, len(items) * width)
        weekly = audience.reshape(len(items), WINDOW_WEEKS, data.slots)
        by_slot, by_week = weekly.sum(axis=1), weekly.sum(axis=2)
        expected = by_slot.sum(axis=1, keepdims=True) * usual / usual.sum()
        releases = {
            "item": items,
            "release_slot": ((by_slot - expected) / np.sqrt(expected + 1)).argmax(axis=1),
            "on_air": by_week[:, -1] / by_week.max(axis=1),
        }
        return {"releases": pl.DataFrame(releases)}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        row, item, slot, _ = _visits(data)
        releases = state["releases"]
        title = data.places("item", releases["item"]).take(item)
        latest = np.flatnonzero(np.roll(changes(row) | changes(item), -1) & (title >= 0))
        title, weeks_ago = title[latest], WINDOW_WEEKS - slot[latest] / data.slots
        released = np.bincount(
            row[latest] * data.slots + releases["release_slot"].to_numpy()[title],
            releases["on_air"].to_numpy()[title] * np.exp2(weeks_ago / -2),
            len(data.users) * data.slots,
        ).reshape(-1, data.slots)
        day = range(1, data.calendar.slots_a_day + 1)
        columns = {
            "release_in_slot": released,
            "release_in_day_before": np.sum(
                [np.roll(released, n, axis=1) * 0.7**n for n in day], axis=0
            ),
            "followed": released.sum(axis=1),
        }
        return Features(data.users, columns)


def _visits(data: History) -> tuple[Array, Array, Array, Array]:
    """Return each visit's user row, title and slot, sorted, and whether it was marked as weekly."""
    data, width = data.latest(WINDOW_WEEKS), WINDOW_WEEKS * data.slots
    marks = data.labels("simulcast").str.to_lowercase().is_in(_WEEKLY).fill_null(False).to_numpy()
    titles, slot = len(data.labels("item")), data.column("slot") + width - data.weeks * data.slots
    keys = (np.multiply(data.column("row"), titles, dtype=np.int64) + data.column("item")) * width
    keys = np.sort(
        ((keys + slot) * 2 + marks.take(data.column("simulcast")))[data.column("item") > 0]
    )
    keys = keys[np.roll(changes(keys >> 1), -1)]
    pair, slot = np.divmod(keys >> 1, width)
    return pair // titles, pair % titles, slot, keys & 1 > 0
