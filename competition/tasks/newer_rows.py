"""Other rows than the competition's test rows, or newer events, for its saved models to read."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.calendar import WEEK
from primetime.competition.column_names import column_key
from primetime.competition.log.event_counts import count_events
from primetime.competition.log.history import History
from primetime.competition.log.outages import Outage
from primetime.competition.log.sources import input_files
from primetime.competition.reading.finding import given_files
from primetime.competition.reading.row_files import RowFile, header_of, read_rows
from primetime.competition.tasks import inference_data
from primetime.competition.tasks.inference_cutoff import Period, cutoff_to_predict
from primetime.competition.tasks.listed import ListedTask
from primetime.competition.tasks.listed_rows import stored_rows, with_users_of, write_rows
from primetime.runtime import progress
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.progress import count


def write_newer_rows(
    task: ListedTask, files: Sequence[Path], cutoff: str | datetime | None, out: Path
) -> pl.Series:
    """Fill `out` for `read_newer_rows`, and return the rows' ids in the order of the output.

    Each file holds rows or events. Without rows, the test rows are predicted.
    """
    if cutoff and task.spec.rows.cutoff:
        raise PrimetimeError(
            f"Each row has its cutoff in {task.spec.rows.cutoff}. Leave out --cutoff."
        )
    files = given_files(files)
    events = [file for file in files if _holds_events(task, file)]
    rows = _rows(task, [file for file in files if file not in events])
    own = input_files(task.folder, task.spec)["events"]
    given = inference_data.read_given(
        task, events or own, Cache(out / "cache") if events else task.cache
    )
    if task.spec.rows.cutoff:
        later = rows.keys["cutoff"].to_numpy().max() - task.calendar.edges(0, 0)[0]
        moment = task.calendar.week_start(max(int(-(-later // WEEK)), 0))
    else:
        moment = cutoff_to_predict(task, given, events or own, cutoff)
    period = Period.at(task, given, moment, task.spec.history_weeks)
    sources = inference_data.with_earlier(task, given, period, True) if events else given
    sources = with_users_of(sources, [rows])
    write_rows(sources, [rows], out)
    outages: list[Outage] | None = [] if task.spec.rows.cutoff else None
    counted = count_events(sources, period.edges)
    numbers = np.arange(len(rows.keys))
    inference_data.write_history(task, given, sources, counted, period, numbers, out, outages)
    progress.say(f"Predicting {count(len(numbers), 'row')} of {rows.name}.")
    return rows.keys["id"]


def read_newer_rows(task: ListedTask, folder: Path) -> tuple[History, pl.Series]:
    """Return the history that `write_newer_rows` put in `folder`, and its rows' ids."""
    store, data = inference_data.read_history(task, folder)
    rows = stored_rows(folder, store, data.edges, task.rows.checkpoint_days)
    return replace(data, _listed=rows), rows.ids.cast(pl.String)


def _holds_events(task: ListedTask, file: Path) -> bool:
    """Return whether the file's columns are more like the log's than like the rows'."""
    header = set(map(column_key, header_of([file], task.spec)))
    keys = (task.spec.columns.user, task.spec.rows.id, task.spec.rows.cutoff, task.spec.rows.item)
    own = [] if task.rows.columns is None else task.rows.columns.columns
    rows = set(map(column_key, [*filter(None, keys), *own]))
    return len(header ^ set(map(column_key, task.store.names))) < len(header ^ rows)


def _rows(task: ListedTask, files: Sequence[Path]) -> RowFile:
    if not (files := files or input_files(task.folder, task.spec)["test"]):
        ids = task.submission_ids
        return RowFile(
            "the sample", "", pl.DataFrame({"user": ids, "id": ids}), pl.DataFrame(), pl.DataFrame()
        )
    trained = pl.DataFrame() if task.rows.columns is None else task.rows.columns
    rows = read_rows(files, task.spec)
    rows = rows.with_columns_of(trained.schema, task.spec.labels[0], task.spec.timezone)
    for column in rows.columns:
        if (
            not column.count()
            and (trained[column.name].null_count() / len(trained)) ** len(column) < 0.001
        ):
            raise PrimetimeError(
                f"{rows.name}: {column.name} is empty, and the models need it. Fill it."
            )
    return rows
