"""A record of each list that was written, so that it can be judged once its horizon has passed."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import cast

import polars as pl

from primetime.competition.log.history import History
from primetime.competition.reading.grids import Grid, positions
from primetime.competition.task import HOME, Data, Task
from primetime.competition.tasks.log_task import LogTask
from primetime.models.training.runs import Run
from primetime.runtime import progress
from primetime.runtime.digests import digest_file
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_folder, read_record, write_record
from primetime.runtime.presence import locked
from primetime.submissions.recognising import rows_kept

_LISTS, _RECORD, _TABLE, _NAIVE = "lists", "list.json", "list.parquet", "naive.parquet"
# The file's ids and predictions, by which it is recognised. A list for people has these columns.
_SHOWN, _TELLING = "shown.parquet", ("prediction", "chance", "title", "score")


@dataclass(frozen=True)
class WrittenList:
    """A list's predictions, where they start, and the validation score of the run behind them.

    `ranked` has the chances in place of a yes or no, if the file showed those.
    `naive` is the naive rule's list for the same users, if it was made beside this one. The run
    learned from the events before `trained`.
    """

    predicted: Grid
    ranked: Grid
    cutoff: datetime
    trained: datetime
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
    details: pl.DataFrame | None = None,
) -> None:
    """Record a file that shows these predictions, if later events can tell how good they were.

    `table` has the submission's columns. The file holds that, or else `details`. `data` is what it
    was predicted from, unless that is the test set.
    """
    if not task.outcome_keys:
        return
    record = {
        "cutoff": cast(History, data or task.history(task.test)).cutoff.isoformat(),
        "trained": cast(LogTask, task).calendar.cutoff.isoformat(),
        "keys": task.outcome_keys,
        "run": run.name,
        "metric": run.metric,
        "score": run.score,
    }
    if details is None:
        shown = table.select(task.id_column, pl.exclude(task.id_column))
    else:
        shown = details.select(details.columns[0], *(n for n in _TELLING if n in details[:, 1:]))
    with locked(folder := _folder(task.folder, file)), atomic_folder(folder) as draft:
        table.write_parquet(draft / _TABLE)
        shown.write_parquet(draft / _SHOWN)
        if naive is not None:
            naive.write_parquet(draft / _NAIVE)
        write_record(draft / _RECORD, record, durable=True)


def is_remembered(competition: Path, file: Path) -> bool:
    """Return whether this competition wrote the file, or a list that it was made from."""
    return _folder(competition, file).exists() or bool(_origins(competition, file))


def recall_list(task: LogTask, file: Path) -> WrittenList:
    """Return the record of a list. It may have been renamed, sorted, cut short or saved again."""
    if (folder := _folder(task.folder, file)).exists():
        return _opened(task, folder)
    if len(matches := _origins(task.folder, file)) != 1:
        fault = "fits the lists of several cutoffs" if matches else "is none of the lists"
        raise PrimetimeError(
            f"{file} {fault} that `submit` and `predict` wrote for {task.folder}. Name a file that "
            "has the ids and the predictions as they were written, under the same headings, or "
            "the right folder with --competition."
        )
    folder, ids, kept = matches[0]
    users = ids.filter(kept).unique(maintain_order=True)
    if ids.is_in(users.implode()).sum() > kept.sum():
        progress.say(f"{file.name} lacks some rows of its users. Their whole lists are judged.")
    written = _opened(task, folder)
    rows = positions(users.cast(pl.String), whole := written.predicted, file.name)
    return replace(
        written, predicted=replace(whole, ids=whole.ids[rows], values=whole.values[rows])
    )


def _origins(competition: Path, file: Path) -> list[tuple[Path, pl.Series, pl.Series]]:
    """Return for each cutoff a list that has the file's rows: its folder, ids and `rows_kept`."""
    found = {}
    for path in sorted((competition / HOME / _LISTS).glob(f"[!.]*/{_SHOWN}")):
        shown = pl.read_parquet(path, glob=False)
        if (kept := rows_kept(shown, file)) is not None:
            cutoff = read_record(path.with_name(_RECORD))["cutoff"]
            found[cutoff] = path.parent, shown.to_series(), kept
    return list(found.values())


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
    cutoff, trained = (datetime.fromisoformat(record[key]) for key in ("cutoff", "trained"))
    run, metric, promised = record["run"], record["metric"], record["score"]
    ranked, shown = predicted, pl.read_parquet(folder / _SHOWN, glob=False)
    if shown.schema.get("prediction", pl.Null).is_float():
        ranked = Grid("the list", shown[:, 0].cast(pl.String), shown[["prediction"]].to_numpy())
    return WrittenList(predicted, ranked, cutoff, trained, run, metric, promised, naive)
