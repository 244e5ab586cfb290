"""Whether a labels file is about a period inside the log, so that features would see its answers.

A cutoff that is given is refused only if the labels are a copy of an earlier horizon. One that is
guessed is refused sooner, since writing it down settles the doubt.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.folds import Sample
from primetime.competition.log.history import History
from primetime.competition.scoring.metrics import Array
from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.horizon import HorizonTask
from primetime.runtime.errors import PrimetimeError

# The share of the labels' variance that a period explains: as a copy does, and suspiciously much.
_COPIED, _SUSPICIOUS, _STANDS_OUT = 0.98, 0.7, 0.15
_USERS, _FEWEST_USERS, _DAYS, _CLASSES = 500, 10, 400, 4
# In days: the usual weeks, months and quarters. `_DAYS` stands for "up to the log's end".
_LENGTHS = (7, 14, 21, 28, 30, 31, 42, 56, 61, 91, _DAYS)


def check_answers(task: Any) -> None:
    """Stop if the labels are what the users did in a period before the cutoff."""
    columns = task.values(task.train) if task.takes_logs else task.labels
    # Of many classes, the commonest are enough to show it.
    for at in np.argsort(columns.sum(axis=0))[-_CLASSES:]:
        _check_column(task, columns[:, at].astype(float))


def _check_column(task: Any, labels: Array) -> None:
    is_guessed = _is_guessed(task)
    # As many users with the usual answer as with another, since those may be rare.
    sides = (np.flatnonzero((labels == np.median(labels)) == usual) for usual in (True, False))
    drawn = np.sort(np.concatenate([side[:: len(side) // _USERS + 1] for side in sides]))
    sample, labels = Sample(0, task.train.rows[drawn]), labels[drawn]
    if np.count_nonzero(labels != np.median(labels)) < _FEWEST_USERS:
        return
    for period in task.weeks_before(0)[: task.most_periods] if task.spec.target else ():
        past = task.values(Sample(period, sample.rows))[:, 0]
        if np.var(past - labels) < (1 - _COPIED) * labels.var():
            raise _refusal(task, -7 * period, f"holds the {task.spec.target} of the horizon")
    if not (is_guessed or task.spec.target):
        return
    # What the whole log says of a user is a trait, so no period begins in its first week.
    days = max(min(_DAYS, 7 * (task.weeks - 1)), 1)
    tables = [table[:, :days] for table in _daily_totals(task.history(sample))]
    lengths = {task.spec.horizon, *(_LENGTHS if is_guessed else ())}
    share, days_ago = max(_best_period(t, labels, length) for t in tables for length in lengths)
    if is_guessed and share < _COPIED and (since := _settled_since(tables[0], labels)):
        raise _refusal(task, since, "has the same answer for every user who was active")
    # Steady users repeat any period, so a suspicious one must also stand out from those before.
    before = [table[:, days_ago:] for table in tables if table.shape[1] >= 2 * days_ago]
    usual = max((_best_period(t, labels, n)[0] for t in before for n in lengths), default=1)
    if share > _COPIED or (is_guessed and share > max(_SUSPICIOUS, usual + _STANDS_OUT)):
        raise _refusal(task, days_ago, f"is {share:.0%} explained by what its users did")


def check_titles(task: HorizonTask, row: Array, item: Array) -> None:
    """Stop if the labels' titles were all watched lately, and far fewer of them before that.

    `row` is a user's place among the train rows, and `item` the code of one of their titles.
    """
    if not _is_guessed(task):
        return
    listed = pl.DataFrame({"user": task.train.rows[row], "item": item}).filter(pl.col("item") > 0)
    ago = 7 * task.weeks - pl.col("slot") // task.calendar.slots_a_day
    seen = pl.concat(
        pl.DataFrame({name: block.column(name) for name in ("user", "item", "slot")})
        .cast(listed.schema)
        .join(listed, ["user", "item"], "semi")
        for block in task.history(task.train).blocks()
    ).select("user", "item", ago=ago)
    latest = seen.group_by("user", "item").agg(pl.col("ago").min())["ago"]
    if len(latest) < max(_COPIED * len(row), _FEWEST_USERS):
        return
    days = int(np.quantile(latest, _COPIED, method="higher"))
    before = seen.filter(pl.col("ago").is_between(days + 1, 2 * days)).n_unique(["user", "item"])
    if 2 * days <= 7 * task.weeks and before < 0.8 * len(row):
        raise _refusal(task, days, "lists titles that its users watched")


def _is_guessed(task: HorizonTask) -> bool:
    return bool(task.spec.events) and not (task.spec.cutoff or task.spec.rows.cutoff)


def _daily_totals(data: History) -> Iterator[Array]:
    """Yield (users, days) tables, the latest day first: events, active days, and each amount."""
    further = data.further_columns
    amounts = ["duration"] if "duration" in data.has else []
    amounts += [f"+{name}" for name, kind in further.items() if kind == "number"]

    def daily(column: str | None) -> Array:
        sums = []
        for block in data.blocks():
            weight = np.nan_to_num(block.column(column)) if column else None
            sums.append(block.tally(block.column("row"), block.column("slot"), weight))
        by_day = np.concatenate(sums).reshape(len(data.users), 7 * data.weeks, -1).sum(axis=2)
        return np.asarray(by_day[:, ::-1][:, :_DAYS], float)

    yield (events := daily(None))
    yield 1.0 * (events > 0)
    yield from map(daily, amounts)


def _best_period(daily: Array, labels: Array, length: int) -> tuple[float, int]:
    """Return the most of the labels' variance that a period explains, and its start in days ago."""
    sums = np.pad(daily.cumsum(axis=1), ((0, 0), (1, 0)))
    # Column n is the period that began n + 1 days ago. The log's end may cut it short.
    totals = sums[:, 1:] - sums[:, np.maximum(np.arange(1, sums.shape[1]) - length, 0)]
    guesses = [totals]
    if len(values := np.unique(labels)) == 2:
        # A yes may mean much activity or little, so cut off as many users at either end.
        yes = np.count_nonzero(labels == values[1])
        places = [yes - 1, len(labels) - yes - 1]
        guesses = [totals > cut for cut in np.partition(totals, places, axis=0)[places]]
        guesses.append(totals > 0)
    centred = labels - labels.mean()
    shares = np.max(
        [
            (centred @ g / len(labels)) ** 2 / (g.var(axis=0) * labels.var() + 1e-30)
            for g in guesses
        ],
        axis=0,
    )
    # Of the periods that fit equally well, the earliest is the safe one.
    start = np.flatnonzero(shares >= shares.max() - 1e-9)[-1]
    return round(float(shares[start]), 6), int(start) + 1


def _settled_since(events: Array, labels: Array) -> int:
    """Return the most days ago since which all active users have one answer of two, or else 0.

    That is the mark of a period that began inside the log and ends after it: whoever came in its
    first days has stayed for sure. It counts only if those are most of the users with that answer.
    """
    active, values = events.cumsum(axis=1) > 0, np.unique(labels)
    for value in values if len(values) == 2 else ():
        others = labels != value
        days = np.count_nonzero(~active[others].any(axis=0))
        users = np.count_nonzero(active[:, days - 1]) if days else 0
        if users > np.count_nonzero(~others) / 2 and users * others.mean() >= 2 * _FEWEST_USERS:
            return int(days)
    return 0


def _refusal(task: HorizonTask, days_ago: int, finding: str) -> PrimetimeError:
    start, end = task.calendar.day_start(-days_ago), task.calendar.cutoff
    otherwise = f" If they do follow the log, set cutoff = {end.isoformat()}."
    return PrimetimeError(
        f"{task.spec.labels[0]} {finding} from {start:%Y-%m-%d %H:%M} on. That lies before the "
        f"cutoff, so the features would see the answers. Set cutoff = {start.isoformat()} in "
        f"{SPEC_FILE}.{otherwise if _is_guessed(task) else ''}"
    )
