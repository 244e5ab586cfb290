"""Finished runs on disk: .primetime/runs/FINGERPRINT/NAME/."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.folds import BACKTEST, OOF, TEST
from primetime.competition.predictions import Predictions
from primetime.competition.task import IGNORED, KNOWN_AHEAD, Task
from primetime.features.engine.registry import OWN_DATA
from primetime.models.training.summary import settings_of
from primetime.runtime import display, progress
from primetime.runtime.cache import changed, locked
from primetime.runtime.digests import digest, digest_file
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.files import atomic_folder, read_record, write_record
from primetime.runtime.user_code import plugins

BLEND = "blend"
_RECORD = "run.json"


@dataclass(frozen=True)
class Origin:
    """A record of how a run was made. `kind` is "model", "added" or "ensemble".

    `settings` is what the user chose, and owns the name. `inputs` holds digests of all that the
    result depends on. `members` names the runs in an ensemble.
    """

    kind: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    members: list[str]
    seconds: float
    details: dict[str, Any]


@dataclass(frozen=True)
class Run:
    """The stored predictions and scores of a model or an ensemble.

    Attributes
    ----------
    name : str
        The run's name on the leaderboard.
    score : float
        The validation score that ranks the run.
    folder : Path
        Where the run is stored.
    origin : Origin
        How it was made: its `settings`, and an ensemble's `members`.
    fingerprint : str
        A digest of the data and the folds.
    metric : str
        The metric's name.
    scores : dict of str to float
        Each validation score, such as "oof" and "backtest". The first is `score`.
    resampled : list of float
        The score on each bootstrap sample, for the leaderboard's intervals.
    digests : dict of str to str
        Digests of the stored files, by which damage is noticed.
    created : str
        When the run was made.
    models : str
        A digest of its saved models.
    also : dict of str to float
        Further figures, beside the metric.
    id_type : str
        The name of the Polars type that the ids came in.
    metric_key : str
        The metric's name, and for a metric of your own a digest of its code.
    whole_history : bool
        Whether `predict` gives its models the whole history. In format 1 they get a window.
    task_now, task_then : Task or None
        If it was made under another metric: today's competition, and the one of that time. Its
        scores are then today's.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> run.predictions("test").values.shape[1]  # one column for each slot
    28
    """

    name: str
    folder: Path
    origin: Origin
    fingerprint: str
    metric: str
    scores: dict[str, float]
    resampled: list[float]
    digests: dict[str, str]
    created: str
    models: str
    also: dict[str, float]
    id_type: str = "String"
    metric_key: str = ""
    whole_history: bool = False
    task_now: Task | None = field(default=None, compare=False)
    task_then: Task | None = field(default=None, compare=False)

    @property
    def score(self) -> float:
        return next(iter(self.scores.values()))

    @property
    def seed(self) -> int:
        """Return the seed that the run was made with, which may not be today's."""
        stored = (
            int(path.name.removeprefix("seed-")) for path in self.folder.glob("models/seed-*")
        )
        return int(self.origin.details.get("seed", min(stored, default=0)))

    @property
    def feature_sets(self) -> list[str]:
        """Return the names and files of the feature sets that it was made with."""
        details = self.origin.details
        return list(details.get("recipe", details).get("features", ()))

    def __repr__(self) -> str:
        return f"Run({self.name!r}, score={self.score:.4f})"

    def _repr_html_(self) -> str:
        scores = {f"{output} {self.metric}": f"{s:.4f}" for output, s in self.scores.items()}
        facts = scores | settings_of(self.origin.settings, self.origin.details)
        return display.as_html([("run", self.name), *facts.items()], numbers=False)

    def is_whole(self, models: bool = False) -> bool:
        if models and _models_digest(self.folder) != self.models:
            return False
        files = {self.folder / f"{output}.parquet": kept for output, kept in self.digests.items()}
        return all(file.exists() and digest_file(file) == kept for file, kept in files.items())

    def check_models(self) -> None:
        if not self.is_whole(models=True):
            raise PrimetimeError(
                f"The run in {self.folder} is damaged. The command that made it makes it again."
            )

    def predictions(self, output: str) -> Predictions:
        """Return the predictions of one output: "oof", "test" or "backtest".

        A backtest exists only where the labels come from the events.
        """
        # Where answers come from the log, the backtest is the only validation.
        output = BACKTEST if output == OOF and OOF not in self.digests else output
        if output not in self.digests:
            raise unknown("output", output, self.digests)
        if not self.is_whole():
            raise PrimetimeError(
                f"The run in {self.folder} is damaged. Make it again, or delete it."
            )
        stored = Predictions.load(self.folder / f"{output}.parquet")
        if self.task_now and self.task_then:
            stored = replace(stored, values=self.task_now.converted(stored.values, self.task_then))
        return replace(stored, id_type=self.id_type)


def checked_name(name: str) -> str:
    """Return the name if it is safe as a folder's name, even on a file system that ignores case."""
    if not re.fullmatch(r"\w[\w.+-]{0,79}", name):
        raise PrimetimeError(f'The name "{name}" cannot be used. Use letters, digits, "-" and "_".')
    return name.lower()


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
    return [
        run.name for run in _stored_runs(task) if run.origin.members and run.name in left_out(task)
    ]


def _stored_runs(task: Task) -> list[Run]:
    with locked(_home(task)):
        names = {file.parent.name for home in _homes(task) for file in _records(home)}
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
    everything = _home(task).absolute().parent.glob(f"*/[!.]*/{_RECORD}")
    return sum(file.parent.parent not in _homes(task) for file in everything)


def with_folds_of(task: Task, name: str | None) -> Task:
    """Return the task with the seed and folds of its stored runs, or of the one with this name.

    Saved models predict new data whatever the folds are today, as long as the data is the same.
    """
    if find_run(task, name) if name else all_runs(task):
        return task
    files = _home(task).parent.glob(f"*/{checked_name(name) if name else '[!.]*'}/{_RECORD}")
    for run in sorted((_read(file.parent) for file in files), key=lambda run: run.created)[::-1]:
        if run.folder.parent in _homes(earlier := _with_folds(task, run)):
            return earlier
    return task


def _with_folds(task: Task, run: Run) -> Task:
    folds = {path.name for path in run.folder.glob("models/**/fold-*")}
    return task.with_folds(run.seed, len(folds) or task.spec.folds)


def find_run(task: Task, name: str) -> Run | None:
    """Return the run with this name, or None if there is none."""
    for home, then in _homes(task).items():
        if (home / checked_name(name) / _RECORD).exists():
            run = _read(home / checked_name(name))
            return _scored_again(replace(run, task_now=task, task_then=then), task) if then else run
    return None


def _under_this_metric(task: Task, name: str) -> Run | None:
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
    error = unknown("run", name, (run.name for run in all_runs(task)))
    raise PrimetimeError(f"{error} `primetime oof` makes one.")


def claim(task: Task, name: str, settings: Mapping[str, Any]) -> Run | None:
    """Return the run that has this name, if any. Stop if it was made with other settings."""
    run = _under_this_metric(task, name)
    if run and run.origin.settings != settings:
        raise PrimetimeError(
            f'The run "{run.name}" was made with other settings. Choose another --name, '
            f"or delete {run.folder}."
        )
    return run


def versions(task: Task, name: str, settings: Mapping[str, Any]) -> list[Run]:
    """Return the runs that these settings have made under this name, oldest first.

    The first has the name itself, and later ones have -2, -3 and so on after it.
    """
    later = (
        f.parent.name for home in _homes(task) for f in _records(home, f"{checked_name(name)}-*")
    )
    ends = (other.removeprefix(f"{checked_name(name)}-") for other in later)
    numbers = sorted(int(end) for end in ends if re.fullmatch(r"[1-9]\d{0,3}", end))
    runs = [
        claim(task, name, settings),
        *(_under_this_metric(task, f"{name}-{n}") for n in numbers),
    ]
    return [run for run in runs if run and run.origin.settings == settings]


def place_for(
    task: Task, name: str, settings: Mapping[str, Any], inputs: Mapping[str, str]
) -> tuple[str, Run | None]:
    """Return the name to store a run under, and the run that has that name now, if any.

    A run with other inputs is replaced only if no submission and no blend needs it.
    """
    earlier = versions(task, name, settings)
    if same := [run for run in earlier if run.origin.inputs == inputs]:
        return same[-1].name, same[-1]
    if not earlier:
        return name, None
    if not (needs := needed_by(task, last := earlier[-1])):
        return last.name, last
    spare = next(n for n in numbered(name) if not find_run(task, n))
    progress.say(
        f"Since {last.name} was made, {changed(last.origin.inputs, inputs)}. It is kept for "
        f"{needs[0]}, so the new run is {spare}."
    )
    return spare, None


def numbered(name: str) -> Iterator[str]:
    """Yield the name, and then the name with -2, -3 and so on."""
    return (f"{name}-{number}" if number > 1 else name for number in count(1))


def needed_by(task: Task, run: Run, apart_from: Sequence[str] = ()) -> list[str]:
    """Return, in words, the submissions and the ensembles that were made of this run."""
    files = sorted((task.home / "submissions").glob("[!.]*/submission.json"))
    submissions = [
        f"the submission of {record['created'][:10]}"
        for record in map(read_record, files)
        if record["fingerprint"] == run.fingerprint
        and record["made_by"].get(run.name, {}).get("digests") == run.digests
    ]
    ensembles = (other for other in all_runs(task) if other.name not in apart_from)
    return submissions + [
        f"the ensemble {e.name}" for e in ensembles if run.name in e.origin.members
    ]


def remove_runs(task: Task, names: Sequence[str]) -> list[str]:
    """Delete these runs and return their names. If any of them is needed, delete none."""
    runs = {run.name: run for run in (find_run(task, n) or named_run(task, n) for n in names)}
    for run in runs.values():
        if needs := needed_by(task, run, list(runs)):
            advice = "" if "submission of" in needs[0] else " Name that too, to remove both."
            raise PrimetimeError(f"{run.name} was not removed: {needs[0]} needs it.{advice}")
    with locked(_home(task)):
        for run in runs.values():
            # Without its record a run no longer counts, even if this is interrupted.
            (run.folder / _RECORD).unlink(missing_ok=True)
            shutil.rmtree(run.folder)
    return list(runs)


def save_run(
    task: Task,
    name: str,
    origin: Origin,
    predictions: Mapping[str, Predictions],
    folders: Mapping[str, Path] | None = None,
) -> Run:
    """Score the predictions, and store them with copies of `folders`."""
    ids, folder = task.ids(task.train.rows), _home(task) / checked_name(name)
    record = {
        "origin": asdict(origin),
        "fingerprint": task.fingerprint,
        **_scores(task, predictions.__getitem__),
        "metric_key": task.metric_key,
        "whole_history": True,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    if (keys := task.keys(ids)).width == 1 and keys.dtypes[0].is_integer():
        record["id_type"] = str(keys.dtypes[0])
    with locked(_home(task)):
        # Another command may have just made the same run, and be reading it.
        old = claim(task, name, origin.settings)
        if old and old.origin.inputs == origin.inputs and old.is_whole(models=True):
            return old
        with atomic_folder(folder) as draft:
            for part, source in (folders or {}).items():
                shutil.copytree(
                    source, draft / part, ignore=shutil.ignore_patterns("manifest.json")
                )
            for output, predicted in predictions.items():
                predicted.save(draft / f"{output}.parquet")
            digests = {output: digest_file(draft / f"{output}.parquet") for output in predictions}
            write_record(
                draft / _RECORD,
                record | {"digests": digests, "models": _models_digest(draft)},
                durable=True,
            )
        return _read(folder)


def _scores(task: Task, predictions: Callable[[str], Predictions]) -> dict[str, Any]:
    """Return the fields of a run that hold its scores."""
    ids, truth = task.ids(task.train.rows), task.truth(task.train)
    values = {output: predictions(output).at(ids) for output in task.validations}
    return {
        "metric": task.metric.name,
        "scores": {output: task.metric.finite_score(truth, v) for output, v in values.items()},
        "also": task.side_scores(values[task.validations[0]]),
        "resampled": task.metric.resampled(truth, values[task.validations[0]]).tolist(),
    }


def _scored_again(run: Run, task: Task) -> Run:
    """Return a run that was made under another metric with its scores under today's."""
    inputs = {"the run": run.digests, "the question": task.fingerprint, "the code": task.code}
    folder = task.cache.entry(
        "scores",
        inputs,
        lambda out: write_record(out / _RECORD, _scores(task, run.predictions)),
        explain=False,
    )
    return replace(run, **read_record(folder / _RECORD))


def _models_digest(folder: Path) -> str:
    files = (file for file in folder.glob("*/**/[!.]*") if file.is_file())
    return digest({file.relative_to(folder).as_posix(): digest_file(file) for file in files})


def _home(task: Task) -> Path:
    return task.home / "runs" / task.fingerprint


def _homes(task: Task) -> dict[Path, Task | None]:
    """Return the folders whose runs predict this task's rows and answers, its own first.

    One that was filled under another metric comes with the task as it was then.
    """
    homes: dict[Path, Task | None] = {_home(task).absolute(): None}
    for home in sorted(_home(task).absolute().parent.glob("[!.]*")):
        if home not in homes and home not in task.other_runs and (files := _records(home)):
            task.other_runs[home] = _task_then(task, [_read(file.parent) for file in files])
    found = {home: then for home, then in task.other_runs.items() if then}
    homes |= {home: None for home, then in found.items() if then.metric_key == task.metric_key}
    return homes | {home: then for home, then in found.items() if home not in homes}


def _task_then(task: Task, runs: list[Run]) -> Task | None:
    """Return the task under these runs' metric, if they have its rows, answers and folds."""
    run = min(runs, key=lambda run: "the data" not in run.origin.inputs)
    data = run.origin.inputs.get("the data")
    if data not in (None, digest(task.data_key)):
        return None
    try:
        key = run.metric_key or run.metric
        then = task if key == task.metric_key else task.with_metric(run.metric, key)
        if then.labels.shape != task.labels.shape:
            return None
        if then.fingerprint == run.fingerprint:
            return then
        # A logarithm's last digit differs between processors, and the fingerprint with it.
        is_same = data and then.takes_logs and _scores_the_same(then, run)
    except (PrimetimeError, pl.exceptions.InvalidOperationError):  # Another kind, or other ids.
        return None
    return then if is_same else None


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


def _records(home: Path, pattern: str = "[!.]*") -> list[Path]:
    return sorted(home.glob(f"{pattern}/{_RECORD}"))


def _read(folder: Path) -> Run:
    record = read_record(folder / _RECORD)
    return Run(folder.name, folder.absolute(), Origin(**record.pop("origin")), **record)
