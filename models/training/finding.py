"""Find a task's runs among the stored ones, also those of another metric or processor."""

from collections.abc import Callable
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.folds import TEST
from primetime.competition.predictions import Predictions
from primetime.competition.scoring.metrics import Array
from primetime.competition.task import IGNORED, KNOWN_AHEAD, Task
from primetime.features.engine.registry import OWN_DATA
from primetime.models.training.runs import RECORD, Run, checked_name, read_run
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.files import read_record, write_record
from primetime.runtime.presence import locked
from primetime.runtime.user_code import plugins


def all_runs(task: Task) -> list[Run]:
    """Return the runs that compete, by name: those on this data, these columns and these folds."""
    runs = [run for run in _stored_runs(task) if not _had_other_columns(task, run)]
    return [run for run in runs if not _is_outdated(run, runs)]


def left_out(task: Task) -> dict[str, str]:
    """Return the runs on this data and these folds that do not compete, each with the reason."""
    competing = {run.name for run in all_runs(task)}
    return {
        run.name: "it was made with other columns than `ignore` and `known_ahead` now allow. "
        "`primetime oof` makes it again."
        if _had_other_columns(task, run)
        else "its runs have changed since `primetime ensemble` made it."
        for run in _stored_runs(task)
        if run.name not in competing
    }


def outdated_ensembles(task: Task) -> list[str]:
    """Return the names of the ensembles whose members have changed since they were made."""
    outside = left_out(task)
    return [run.name for run in _stored_runs(task) if run.origin.members and run.name in outside]


def _stored_runs(task: Task) -> list[Run]:
    with locked(home_of(task)):
        names = {file.parent.name for home in homes_of(task) for file in records_in(home)}
        return list(filter(None, (find_run(task, name) for name in sorted(names))))


def _had_other_columns(task: Task, run: Run) -> bool:
    """Return whether the run could learn from other columns than a run can today."""
    if not any(name in OWN_DATA or plugins.is_file(name) for name in run.feature_sets):
        return False
    now = {name: digest(value) for name, value in task.side_inputs.items()}
    then = run.origin.inputs
    # A run of format 1 had all the columns that `known_ahead` can name.
    keys = [IGNORED, KNOWN_AHEAD] if run.whole_history else [IGNORED]
    return any(then.get(key) != now.get(key) for key in keys)


def _is_outdated(run: Run, runs: list[Run]) -> bool:
    now = {other.name: other.digests for other in runs}
    return any(now.get(name) != run.origin.details["digests"][name] for name in run.origin.members)


def count_other_runs(task: Task) -> int:
    """Return how many stored runs were made on other data or other folds."""
    return len(other_records(task))


def other_records(task: Task) -> list[Path]:
    """Return the record of each stored run that was made on other data or other folds."""
    homes = homes_of(task)
    everything = home_of(task).absolute().parent.glob(f"*/[!.]*/{RECORD}")
    return sorted(file for file in everything if file.parent.parent not in homes)


def with_folds_of(task: Task, name: str | None) -> Task:
    """Return the task with the seed and folds of its stored runs, or of the one with this name.

    Saved models predict new data whatever the folds are today, as long as the data is the same.
    """
    if find_run(task, name) if name else all_runs(task):
        return task
    files = home_of(task).parent.glob(f"*/{checked_name(name) if name else '[!.]*'}/{RECORD}")
    for run in sorted((read_run(file.parent) for file in files), key=lambda run: run.created)[::-1]:
        if run.folder.parent in homes_of(earlier := _with_folds(task, run)):
            return earlier
    return task


def _with_folds(task: Task, run: Run) -> Task:
    folds = {path.name for path in run.folder.glob("models/**/fold-*")}
    return task.with_folds(run.seed, len(folds) or task.spec.folds)


def find_run(task: Task, name: str) -> Run | None:
    """Return the run with this name, or None if there is none."""
    for home, then in homes_of(task).items():
        if (home / checked_name(name) / RECORD).exists():
            run = read_run(home / checked_name(name))
            return _scored_again(replace(run, task_now=task, task_then=then), task) if then else run
    return None


def run_under_this_metric(task: Task, name: str) -> Run | None:
    """Return the run with this name, unless a new run should take its place beside it."""
    run = find_run(task, name)
    return None if run and run.task_then else run


def named_run(task: Task, name: str | Run) -> Run:
    """Return the run with this name, or stop with an error if there is none."""
    name = name.name if isinstance(name, Run) else name
    if run := find_run(task, name):
        if run.origin.members and run.name in outdated_ensembles(task):
            raise PrimetimeError(
                f"The runs in {run.name} have changed. `primetime ensemble` makes it again."
            )
        return run
    if checked_name(name) in (file.parent.name for file in other_records(task)):
        raise PrimetimeError(
            f"{name} was made on other data or other folds. `primetime run` fits the runs that "
            "did well again, and `primetime oof --like NAME` any one model's run."
        )
    error = unknown("run", name, (run.name for run in all_runs(task)))
    raise PrimetimeError(f"{error} `primetime oof` makes one.")


def scores_of(task: Task, predictions: Callable[[str], Predictions]) -> dict[str, Any]:
    """Return the fields of a run that hold its scores."""
    first, *others = (compared(task, predictions(output)) for output in task.validations)
    shown, truth, values = first
    scores = (task.metric.finite_score(true, found) for _, true, found in (first, *others))
    return {
        "metric": task.metric.name,
        "scores": dict(zip(task.validations, scores, strict=True)),
        "also": shown.side_scores(values),
        "resampled": task.metric.resampled(truth, values).tolist(),
    }


def held_out(task: Task, run: Run) -> Array:
    """Return the run's validation predictions, in the order of the train rows."""
    return run.predictions(task.validations[0]).at(task.ids(task.train.rows))


def compared(task: Task, predicted: Predictions) -> tuple[Task, Array, Array]:
    """Return the task for these validation predictions, and the truth and values to score."""
    shown = task.for_predictions(predicted)
    return shown, shown.truth(shown.train), predicted.at(task.ids(task.train.rows))


def _scored_again(run: Run, task: Task) -> Run:
    """Return a run of another metric, or of more users, with its scores as they are today."""
    inputs = {"the run": run.digests, "the question": task.fingerprint, "the code": task.code}
    folder = task.cache.entry(
        "scores",
        inputs,
        lambda out: write_record(out / RECORD, scores_of(task, run.predictions)),
        explain=False,
    )
    return replace(run, **read_record(folder / RECORD))


def home_of(task: Task) -> Path:
    """Return the folder that this task's new runs are stored in."""
    return task.home / "runs" / task.fingerprint


def homes_of(task: Task) -> dict[Path, Task | None]:
    """Return the folders whose runs predict this task's rows and answers, its own first.

    One that was filled under another metric, or scored on more users, comes with the task as it
    was then.
    """
    homes: dict[Path, Task | None] = {home_of(task).absolute(): None}
    for home in sorted(home_of(task).absolute().parent.glob("[!.]*")):
        if home not in homes and home not in task.other_runs and (files := records_in(home)):
            task.other_runs[home] = _task_then(task, [read_run(file.parent) for file in files])
    found = {home: then for home, then in task.other_runs.items() if then}
    homes |= {home: None for home, then in found.items() if then is task}
    return homes | {home: then for home, then in found.items() if home not in homes}


def _task_then(task: Task, runs: list[Run]) -> Task | None:
    """Return the task under these runs' metric, if they have its rows, answers and folds."""
    run = min(runs, key=lambda run: "the data" not in run.origin.inputs)
    data = run.origin.inputs.get("the data")
    if data not in (None, digest(task.data_key)):
        return None
    try:
        key = run.metric_key or run.metric
        same = task if key == task.metric_key else task.with_metric(run.metric, key)
        for then in [same] if same.unnarrowed is same else [same, same.unnarrowed]:
            if then.fingerprint == run.fingerprint or then.adopts(run.folder.parent):
                return then
            # A logarithm's last digit differs between processors, and the fingerprint with it.
            if data and then.takes_logs and _scores_the_same(then, run):
                return then
    except (PrimetimeError, pl.exceptions.InvalidOperationError):  # Another kind, or other ids.
        pass
    return None


def _scores_the_same(task: Task, run: Run) -> bool:
    """Return whether the run has this task's rows and folds, and its answers give its score."""
    ids, predicted = task.ids(task.train.rows), run.predictions(task.validations[0])
    return (
        not getattr(task.spec, "folds_file", None)
        and np.array_equal(_with_folds(task, run).folds, task.folds)
        and predicted.ids.equals(ids)
        and run.predictions(TEST).ids.equals(task.ids(task.test.rows))
        and isclose(task.metric.score(task.labels, predicted.at(ids)), run.score)
    )


def records_in(home: Path, pattern: str = "[!.]*") -> list[Path]:
    """Return the record of each run in this folder whose name fits the pattern."""
    return sorted(home.glob(f"{pattern}/{RECORD}"))
