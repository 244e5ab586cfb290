"""The report's opening for slots: when people will watch in the week to predict."""

from typing import Any

import numpy as np
import polars as pl

from primetime.competition.folds import TEST
from primetime.competition.scoring.ranking import best_first
from primetime.competition.tasks.slots import SlotTask
from primetime.features.base import Array
from primetime.models.training.finding import held_out
from primetime.models.training.runs import Run
from primetime.reports.html.drawing import drawn
from primetime.reports.html.parts import Lookup, Section
from primetime.reports.sections.absent import absent, no_match
from primetime.reports.sections.viewing import week_map
from primetime.submissions.schedule import calibration

_PLACES, _LISTED = ("Likeliest", "Second", "Third"), 40_000


def next_week(task: SlotTask, run: Run) -> Section:
    """Return the expected viewers of each slot, and a look-up of each user's likeliest slots."""
    ids = task.ids(task.test.rows)
    predicted = run.predictions(TEST).at(ids)
    held = held_out(task, run)
    # A run may only rank, and then its own predictions do not add up to viewers.
    viewers = calibration(held, task.labels)(predicted).sum(axis=0)
    starts = [task.calendar.slot_start(slot) for slot in range(len(viewers))]
    panels: list[Any] = []
    caption = (
        f"Of the {len(ids):,} users to predict, by the slot's start ({task.spec.timezone}). Each "
        "prediction counts by how often such predictions came true in validation."
    )
    with drawn(panels, "Expected viewers", caption) as axes:
        week_map(axes, task, viewers, ",.0f")
    panels.append(_lookup(task, predicted, pl.Series([f"{start:%a %H:%M}" for start in starts])))
    most, fewest = (
        f"{starts[at]:%A %H:%M} (about {viewers[at]:,.0f}" for at in np.argsort(viewers)[[-1, 0]]
    )
    week = f"the week from {starts[0]:%Y-%m-%d}" if task.spec.events else "the week to predict"
    headline = (
        f"In {week}, the busiest slot will be {most} of {len(ids):,} users), and the quietest "
        f"{fewest}). `primetime schedule DIR` picks each user's times for a push."
    )
    return Section("When people will watch", (), panels, [headline])


def _lookup(task: SlotTask, predicted: Array, names: pl.Series) -> Lookup:
    shown = np.argsort(-predicted.max(axis=1), kind="stable")[:_LISTED]
    rows, best = task.test.rows[shown], best_first(predicted[shown], len(_PLACES))
    entries, columns = {"id": task.ids(rows)}, {"User": "{id}"}
    for place, slots in zip(_PLACES, best.T, strict=True):
        entries |= {place: pl.Series(predicted[shown, slots]), f"{place}_at": names.gather(slots)}
        columns[place] = f"{{{place}:.1%}}\n{{{place}_at}}"
    return Lookup(
        "Look up a user",
        "user",
        pl.DataFrame(entries),
        columns,
        ids=["id"],
        no_match=no_match(task),
        absent=absent(task, rows, "who are likeliest to watch"),
        caption="`primetime explain DIR ID` gives all of a user's slots, and the reasons.",
    )
