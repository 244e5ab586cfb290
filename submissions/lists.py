"""A record of each list that was written, so that it can be judged once its horizon has passed."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from primetime.competition.log.history import History
from primetime.competition.reading.grids import Grid, positions
from primetime.competition.task import HOME, Data, Task
from primetime.competition.tasks.log_task import LogTask
from primetime.models.training.runs import Run
from primetime.runtime.cache import locked
from primetime.runtime.digests import digest_file
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_folder, read_record, write_record

_LISTS, _RECORD, _TABLE, _NAIVE = "lists", "list.json", "list.parquet", "naive.parquet"


@dataclass(frozen=True)
class WrittenList:
    """A list's predictions, where they start, and the validation score of the run behind them.

    `naive` is the naive rule's list for the same users, if it was made beside this one.
    """

    predicted: Grid
    cutoff: datetime
    run: str
    metric: str
    promised: float
    naive: Grid | None


def remember_list(
    task: Task,
    run: Run,
    table: pl.DataFrame,
    file: Path,
    data: Data | None = None,
    naive: pl.DataFrame | None = None,
) -> None:
    """Record a file that shows these predictions, if later events can tell how good they were.

    `table` has the submission's columns, whichever the file has. `data` is what it was predicted
    from, unless that is the test set.
    """
    if not task.outcome_keys:
        return
    record = {
        "cutoff": cast(History, data or task.history(task.test)).cutoff.isoformat(),
        "keys": task.outcome_keys,
        "run": run.name,
        "metric": run.metric,
        "score": run.score,
    }
    with locked(folder := _folder(task.folder, file)), atomic_folder(folder) as draft:
        table.write_parquet(draft / _TABLE)
        if naive is not None:
            naive.write_parquet(draft / _NAIVE)
        write_record(draft / _RECORD, record, durable=True)


def is_remembered(competition: Path, file: Path) -> bool:
    """Return whether this competition wrote a list with just this file's content."""
    return _folder(competition, file).exists()


def recall_list(task: LogTask, file: Path) -> WrittenList:
    """Return the record of a list. It may have been renamed, sorted, cut short or saved again."""
    if (folder := _folder(task.folder, file)).exists():
        return _opened(task, folder)
    found, matches = task.answer.read(file, "predictions"), {}
    for record in sorted((task.home / _LISTS).glob(f"[!.]*/{_RECORD}")):
        with suppress(PrimetimeError):
            written = _opened(task, record.parent)
            values = written.predicted.values[positions(found.ids, written.predicted, file.name)]
            if _are_same(values, found.values):
                matches[written.cutoff] = replace(written, predicted=replace(found, values=values))
    if len(matches) == 1:
        return matches.popitem()[1]
    fault = "fits the lists of several cutoffs" if matches else "is none of the lists"
    raise PrimetimeError(
        f"{file} {fault} that `submit` and `predict` wrote for {task.folder}. Name the file with "
        "its predictions as they were written, or the right folder with --competition."
    )


def _folder(competition: Path, file: Path) -> Path:
    return competition / HOME / _LISTS / digest_file(file)


def _opened(task: LogTask, folder: Path) -> WrittenList:
    record, keys = read_record(folder / _RECORD), task.outcome_keys
    for key in record["keys"] | keys:
        if (then := record["keys"].get(key)) != keys.get(key):
            raise PrimetimeError(
                f"The list was made with another {key} than {task.folder} has now: {then}. "
                "Set it back to judge the list."
            )
    predicted = replace(task.answer.read(folder / _TABLE, "predictions"), name="the list")
    naive = task.answer.read(file, "predictions") if (file := folder / _NAIVE).exists() else None
    cutoff = datetime.fromisoformat(record["cutoff"])
    return WrittenList(predicted, cutoff, record["run"], record["metric"], record["score"], naive)


def _are_same(written: np.ndarray, found: np.ndarray) -> bool:
    """Return whether these are the same values, but for the decimals that a spreadsheet drops."""
    if written.dtype == object or written.shape != found.shape:
        return np.array_equal(written, found)
    decimals = next((n for n in range(2, 5) if np.allclose(found, found.round(n), 0, 1e-7)), 5)
    return np.allclose(written, found, rtol=1e-6, atol=0.6 / 10**decimals)
