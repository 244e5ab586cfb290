"""The report's section on the data: when people watch, and what."""

from typing import Any

import numpy as np
import polars as pl

from primetime.competition.log.history import History
from primetime.competition.log.side_tables import title_names
from primetime.competition.tasks.log_task import LogTask
from primetime.features.base import Array
from primetime.reports.html.drawing import drawn, heat_map, short
from primetime.reports.html.numbers import gap
from primetime.reports.html.parts import Section, Table
from primetime.runtime.progress import count

_TITLES, _LONGEST_NAME = 10, 80


def viewing(task: LogTask) -> Section:
    """Return the report's section on when people watch, and what."""
    weekly, cells = np.zeros(task.weeks), np.zeros((task.weeks, task.calendar.slots))
    # Each user once and up to the cutoff, also where the rows are others or are of an earlier time.
    log, users = History(task.store, task.calendar, task.weeks, 0, task.store.rows.users), 0
    titles = log.labels("item") if "item" in task.has else pl.Series()
    viewers, events = np.zeros((2, len(titles)), np.int64)
    for block in log.blocks():
        active = block.counts > 0
        users += int(active.any(axis=(1, 2)).sum())
        if len(titles):
            viewers += np.bincount(block.titles.item, minlength=len(titles))
            events += np.bincount(block.column("item"), minlength=len(titles))
        weekly += active.any(axis=2).sum(axis=0)
        cells += active.sum(axis=0)
    panels: list[Any] = []
    with drawn(panels, "Active users by week", "Users with at least one event.") as axes:
        if task.spec.events:
            weeks: Any = [task.calendar.week_start(week) for week in range(-task.weeks, 0)]
        else:
            weeks = range(-task.weeks, 0)
            axes.set_xlabel("weeks from the cutoff")
        axes.plot(weeks, weekly, marker=".")
        axes.set_ylim(bottom=0)
        axes.grid(axis="y")
    shares = cells.sum(axis=0) / max(weekly.sum(), 1)
    caption = (
        f"The share who watch in each slot ({task.spec.timezone}), of those who are active in its "
        f"week. In an average week those are {weekly.mean():,.0f} of the log's {users:,} users."
    )
    with drawn(panels, "When people watch", caption) as axes:
        week_map(axes, task, shares, ".0%")
    if viewers.any():
        counts = pl.DataFrame({"item": titles, "viewers": viewers, "events": events})
        panels.append(_titles(task, counts.filter(pl.col("viewers") > 0), users))
    return Section("The data", task.describe(), panels)


def week_map(axes: Any, task: LogTask, values: Array, form: str, palest: float | None = 0) -> None:
    """Draw a value for each slot, as a heat map of days by parts of the day."""
    calendar = task.calendar
    days = [f"{calendar.day_start(day):%a}" for day in range(7)]
    parts = [f"{calendar.slot_start(slot):%H:%M}" for slot in range(calendar.slots_a_day)]
    heat_map(
        axes, values.reshape(7, -1), days, parts if len(parts) > 1 else ["all day"], form, palest
    )


def _titles(task: LogTask, counts: pl.DataFrame, users: int) -> Table:
    top = counts.sort("viewers", "item", descending=[True, False]).head(_TITLES)
    rows = [
        [
            short(name, _LONGEST_NAME) + ("" if name == item else f" ({item})"),
            f"{viewers:,}",
            gap(viewers / users, ".1%"),
            f"{events:,}",
        ]
        for name, (item, viewers, events) in zip(
            title_names(task.store.tables, top["item"]), top.rows(), strict=True
        )
    ]
    share = gap(int(top["events"].sum()) / int(counts["events"].sum()), ".0%")
    caption = (
        f"In the {count(task.weeks, 'week')} up to the cutoff, in which {users:,} users had an "
        f"event. These {len(top)} of {len(counts):,} titles have {share} of all titles' events."
    )
    header = ["Title", "Viewers", "Share of those users", "Events"]
    return Table("The titles with most viewers", header, rows, caption)
