"""Features, folds and predictions as tables."""

import numpy as np
import polars as pl

from primetime.api.folders import Location, as_path, opened
from primetime.competition.folds import BACKTEST, OOF, TEST, Sample
from primetime.competition.outages import missing_slots
from primetime.competition.reading.cells import plain_ids
from primetime.competition.slots import SlotTask
from primetime.competition.task import Task
from primetime.competition.videos.task import VideoTask
from primetime.features import building, registry, slot_counts
from primetime.features.base import Array, Features
from primetime.features.store import FeatureSet
from primetime.models.runs import named_run
from primetime.runtime import machine, plugins
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.executor import executor
from primetime.submissions.destination import check_destination
from primetime.submissions.tables import SUFFIXES, write_table


def export(folder: Location, what: str, *, out: Location | None = None) -> pl.DataFrame:
    """A table, also written to `out` (.csv or .parquet) if that is given.

    `what` is a feature set, "SET:TABLE" for a table of its state, "folds", "answers", "oof:RUN",
    "test:RUN" or "backtest:RUN". A feature set has the train and test users, up to the cutoff.
    """
    what = what.strip()
    counts = plugins.canonical(what) == "slot_counts"
    with opened(folder, whole=not counts) as task:
        path = as_path(out) if out else None
        if path:
            check_destination(task, path, SUFFIXES)
        table = _slot_counts(task) if counts and isinstance(task, SlotTask) else _table(task, what)
        if path:
            write_table(table, path, task.id_column)
        return table


def _slot_counts(task: SlotTask) -> pl.DataFrame:
    users = _users(task, 4 * task.weeks * task.calendar.slots)
    return _frame(task, slot_counts.from_the_log(task, users))


def _users(task: Task, row_bytes: int) -> Array:
    """Those of an exported feature set, if the memory holds a row for each."""
    if not isinstance(task, SlotTask):
        return task.everyone(task.test.week).users
    users = np.union1d(task.train.users, task.test.users)
    fix = "Set history_weeks = {} in competition.toml."
    machine.require("This table", 0.3e9, len(users) * row_bytes / task.weeks, task.weeks, fix)
    return users


def _frame(task: Task, features: Features) -> pl.DataFrame:
    if isinstance(task, SlotTask) and task.outages:
        # What fills an outage is an estimate for the models, and must not pass for data.
        missing = missing_slots(task.outages, task.weeks, task.calendar.slots)
        sequences = features.with_axes(3).items()
        blanked = {name: np.where(missing, np.float32("nan"), values) for name, values in sequences}
        features = Features(features.users, {**features.columns, **blanked})
    return pl.DataFrame(
        {**_keys(task, task.ids(features.users)), **features.flat()}, nan_to_null=True
    )


def _keys(task: Task, ids: pl.Series) -> dict[str, pl.Series]:
    return (
        task.keys(ids).to_dict()
        if isinstance(task, VideoTask)
        else {task.id_column: plain_ids(ids)}
    )


def _table(task: Task, what: str) -> pl.DataFrame:
    id_column = task.id_column
    source, _, part = (
        (what, "", "") if plugins.is_file(what) or ":" not in what else what.rpartition(":")
    )
    if what.lower() == "folds":
        return pl.DataFrame({**_keys(task, task.ids(task.train.users)), "fold": task.folds})
    if source.lower() in (OOF, TEST, BACKTEST):
        if not part:
            raise PrimetimeError(f"Name the run too, as in {source}:xgb.")
        predicted = named_run(task, part).predictions(source.lower())
        if isinstance(task, VideoTask):
            return task.table(predicted.ids, predicted.values)
        frame = predicted.frame(id_column)
        return frame.with_columns(plain_ids(frame[id_column]))
    if what.lower() == "answers":
        if isinstance(task, VideoTask):
            return task.answers()
        raise PrimetimeError(
            "A slots competition does not hold its test answers, so there are none to export."
        )
    found = FeatureSet(task, plugins.canonical(source))
    if lack := registry.lacking(found.reference, task.has):
        raise PrimetimeError(f"{found.name} cannot be built: the data has no {lack}.")
    fitted = task.train.week
    with executor(task.home / "logs" / "features.log") as work:
        building.build([found], work, [(task.test.week, fitted)])
    if part:
        tables = found.builder.tables(found.state(fitted))
        if part not in tables:
            raise unknown(f"table of {found.name}", part, tables)
        return tables[part]()
    one = found.of(Sample(task.test.week, task.test.users[:1]), fitted)
    users = _users(task, 2 * sum(values.nbytes for values in one.columns.values()))
    return _frame(task, found.of(Sample(task.test.week, users), fitted))
