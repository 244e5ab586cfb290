"""Predictions for a new history from any stored run, an ensemble too. Nothing is trained."""

from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.folds import TEST
from primetime.competition.loading import reopened
from primetime.competition.predictions import Predictions, aligned
from primetime.competition.task import Data, Task
from primetime.ensembles.base import Members, Setting
from primetime.ensembles.crossfit import features_digest, method_class
from primetime.features.engine.calls import stacked
from primetime.models.training import own_files
from primetime.models.training.finding import named_run
from primetime.models.training.runs import Run
from primetime.models.training.saved import (
    Saved,
    SavedFeatures,
    first_test_rows,
    library_of,
    require_same,
)
from primetime.runtime import progress
from primetime.runtime.errors import JobError
from primetime.runtime.jobs.executor import Job
from primetime.runtime.jobs.local import Local
from primetime.runtime.user_code import plugins


def runs_behind(task: Task, run: Run) -> list[Run]:
    """Return the run, its members, and theirs."""
    members = (named_run(task, name) for name in run.origin.members)
    return [run, *(each for member in members for each in runs_behind(task, member))]


def outside_members(task: Task, run: Run) -> list[str]:
    """Return the runs behind this one that were made elsewhere, and so have no saved model."""
    return [each.name for each in runs_behind(task, run) if each.origin.kind == "added"]


def apply(task: Task, run: Run, folder: Path) -> Predictions:
    """Return the predictions for the data that `write_inference_data` put in `folder`."""
    if not (file := _file(folder, run.name)).exists():
        members = [named_run(task, name) for name in run.origin.members]
        _apply_side_by_side(
            task, [member for member in members if not member.origin.members], folder
        )
        for member in members:
            apply(task, member, folder)
        _apply_side_by_side(task, [run], folder)
    return Predictions.load(file)


def _file(folder: Path, name: str) -> Path:
    return folder / f"{name}.predictions"


def _apply_side_by_side(task: Task, runs: list[Run], folder: Path) -> None:
    if not (runs := [run for run in runs if not _file(folder, run.name).exists()]):
        return
    with (
        closing(Local(task.home / "logs" / "predict.log")) as processes,
        progress.step(f"Applying {', '.join(run.name for run in runs)}", len(runs)),
    ):
        # A user's model may not expect a second copy of itself.
        alone = any(
            plugins.is_file(r.origin.details.get("recipe", {}).get("model", "")) for r in runs
        )
        processes.share_cores(1 if alone else len(runs), [library_of(task, run) for run in runs])
        jobs = [(task.address, run.name, str(folder.resolve())) for run in runs]
        for run, error in zip(runs, processes.attempt(_apply_here, jobs), strict=True):
            if error:
                raise (
                    JobError(f"{run.name} failed. {error}")
                    if isinstance(error, JobError)
                    else error
                )


def _apply_here(address: Job, name: str, place: str) -> None:
    task, folder = reopened(*address), Path(place)
    run = named_run(task, name)
    if run.origin.members:
        data, ids = task.kind.read_inference_data(task.with_settings(run.task_settings), folder)
        _check_features(task, run)
        members = {member: Predictions.load(_file(folder, member)) for member in run.origin.members}
        found = _combined(task, run, members, data, ids)
    else:
        saved = Saved(task, run)
        saved.check_features()
        found = saved.predict(*task.kind.read_inference_data(saved.task, folder))
    found.save(_file(folder, name))


def _check_features(task: Task, run: Run) -> None:
    """Stop if an ensemble's features have changed so that it no longer predicts as it did."""
    sets = own_files.located(task, run, run.origin.details["features"], unchanged=True)
    if sets and features_digest(task, sets) != run.origin.inputs["the features"]:
        sample = first_test_rows(task)
        ids = task.ids(sample.rows)
        members = {n: named_run(task, n).predictions(TEST) for n in run.origin.members}
        found = _combined(task, run, members, task.history(sample), ids)
        require_same(run, ids, found, "the features changed")


def _combined(
    task: Task, run: Run, used: dict[str, Predictions], data: Data, ids: pl.Series
) -> Predictions:
    run.check_models()
    ensembler_class = method_class(task, run.origin.settings["method"])
    made, spare = run.task_then or task, next(iter(used.values()))
    # A run that got no weight was never applied, and any values will do for it.
    union, predictions = aligned([used.get(n, spare) for n in run.origin.details["weights"]], ids)
    predictions = made.converted(predictions, task)
    sets = own_files.located(task, run, run.origin.details["features"], unchanged=True)
    features = stacked(
        map(SavedFeatures(task, run, sets, task.train.period), data.blocks()), data.users
    )
    members = Members(ensembler_class.prepare(predictions), features)
    total = np.zeros(union.values.shape)
    for saved in (folds := sorted((run.folder / "models").iterdir())):
        ensembler = ensembler_class(Setting(made.metric, made.objective, run.seed, None))
        ensembler.load(saved)
        total += ensembler.predict(members) / len(folds)
    values = task.converted(total.clip(*made.objective.bounds), made)
    found = union.with_values(values.astype(np.float32))
    return task.with_settings(run.task_settings).consistent(found)
