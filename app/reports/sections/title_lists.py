"""The report's opening for titles: each user's recent titles, their list by name, and why."""

from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from primetime.competition.clocks import to_clocks
from primetime.competition.folds import TEST
from primetime.competition.log.history import History
from primetime.competition.predictions import TitleScores
from primetime.competition.scoring.ranking import best_first
from primetime.competition.tasks.titles import TitlesTask
from primetime.features.base import Array
from primetime.models.training.finding import compared
from primetime.models.training.runs import Run
from primetime.reports.explain.title_reasons import has_personal_scores, listed_titles
from primetime.reports.html.parts import Details, Lookup, Section
from primetime.reports.naive import naive_run
from primetime.reports.opening import VALIDATIONS, whole_list
from primetime.reports.sections.absent import absent, no_match

# The page has room for so many listed titles, and shows so many of a user's own.
_LISTED, _RECENT, _LONGEST_NAME = 36_000, 5, 100


def title_lists(task: TitlesTask, run: Run) -> Section:
    """Return the look-up of the lists of the users who were active most recently."""
    order = np.argsort(task.silence(task.test), kind="stable")[: _LISTED // task.spec.listed]
    sample = replace(task.test, rows=np.sort(task.test.rows[order]))
    data, ids = task.history(sample), task.ids(sample.rows)
    scores = task.still_available(cast(TitleScores, run.predictions(TEST)).of(ids))
    lists = listed_titles(task, data, ids, scores, has_personal_scores(task, run)).select(
        pl.col("row").cast(pl.Int64), "rank", pl.col("name").str.head(_LONGEST_NAME), "reason"
    )
    recent = pl.concat(_recent(task, block, sample.rows) for block in data.blocks())
    entries = (
        ids.to_frame("id")
        .with_columns(row=pl.int_range(pl.len()))
        .join(recent.unique("row", keep="first"), "row", "left")
        .join(lists.filter(rank=1).select("row", first="name"), "row", "left")
        .sort("day", "row", descending=[True, False], nulls_last=True)
    )
    lookup = Lookup(
        "Look up a user",
        "user",
        entries,
        {"User": "{id}", "Last watched": "{name}\n{day}", "First on their list": "{first}"},
        ids=["id"],
        details=[
            Details("Their recent titles", recent, {"Title": "{name} ({day})"}, "They have none."),
            Details("Their list", lists, {"Title": "{rank}. {name}", "Why": "{reason}"}),
        ],
        no_match=no_match(task),
        absent=absent(task, sample.rows, "who were active last"),
        caption=f"{len(ids):,} of the {len(task.test.rows):,} users, the latest active first.",
    )
    naive = naive_run(task)
    hits = hits_by_place(task, run)
    headline = (
        f"In {VALIDATIONS[task.validations[0]]}, {hits.any(axis=1).mean():.0%} of the "
        f"{len(hits):,} users who watched anything watched a title from their list of "
        f"{task.spec.listed}"
    )
    if naive and naive.name != run.name:
        share = hits_by_place(task, naive).any(axis=1).mean()
        headline += f", against {share:.0%} with the naive rule's lists"
    headline += f". {whole_list(run)}"
    return Section("What each user will watch", task.describe_labels(), [lookup], [headline])


def _recent(task: TitlesTask, block: History, users: Array) -> pl.DataFrame:
    """Return the `name` and `day` of each user's last titles. `row` is their place in `users`."""
    watched = block.titles
    table = {
        "row": np.searchsorted(users, block.users)[watched.row],
        "name": task.names(block.labels("item")).str.head(_LONGEST_NAME).gather(watched.item),
        "day": to_clocks(pl.Series(block.column("time")[watched.last]), task.spec.timezone),
    }
    latest = pl.DataFrame(table).sort("day", "name", descending=True)
    return latest.group_by("row").head(_RECENT).with_columns(pl.col("day").dt.date())


def hits_by_place(task: TitlesTask, run: Run) -> Array:
    """Return (users who watched anything, places): whether they watched the title listed there."""
    _, truth, predicted = compared(task, run.predictions(task.validations[0]))
    hits = np.take_along_axis(truth, best_first(predicted, task.spec.listed), axis=1)
    return np.asarray(hits[truth.any(axis=1)])
