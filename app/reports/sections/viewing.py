"""The report's section on the data: when people watch, and what."""

from typing import Any

import numpy as np

from primetime.competition.tasks.log_task import LogTask
from primetime.features.base import Array
from primetime.features.engine.store import FeatureSet
from primetime.reports.html.drawing import drawn, heat_map
from primetime.reports.html.parts import Section, Table

_TITLES = 10


def viewing(task: LogTask) -> Section:
    """Return the report's section on when people watch, and what."""
    weekly, cells = np.zeros(task.weeks), np.zeros((task.weeks, task.calendar.slots))
    for block in task.history(task.known(0)).blocks():
        active = block.counts > 0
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
    caption = f"The share of a week's active users who watch in each slot ({task.spec.timezone})."
    with drawn(panels, "When people watch", caption) as axes:
        week_map(axes, task, shares, ".0%")
    if "item" in task.has:
        panels.append(_titles(task))
    return Section("The data", task.describe(), panels)


def week_map(axes: Any, task: LogTask, values: Array, form: str) -> None:
    """Draw a value for each slot, as a heat map of days by parts of the day."""
    calendar = task.calendar
    days = [f"{calendar.day_start(day):%a}" for day in range(7)]
    parts = [f"{calendar.slot_start(slot):%H:%M}" for slot in range(calendar.slots_a_day)]
    heat_map(axes, values.reshape(7, -1), days, parts, form)


def _titles(task: LogTask) -> Table:
    titles = FeatureSet(task, "titles").state(task.feature_period)["popularity"]
    top = titles.sort("users", "item", descending=[True, False]).head(_TITLES)
    share = int(top["views"].sum()) / max(int(titles["views"].sum()), 1)
    rows = [
        [item, f"{users:,}", f"{reach:.1%}", f"{views:,}"]
        for item, users, reach, views in top.select("item", "users", "reach", "views").rows()
    ]
    caption = f"These {len(top)} of {len(titles):,} titles have {share:.0%} of all events."
    return Table(
        "The titles with most viewers", ["Title", "Viewers", "Reach", "Events"], rows, caption
    )
