"""Optuna's storage: one SQLite file a competition, which only the command itself opens."""

from pathlib import Path

import optuna
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL

from primetime.competition.task import Task
from primetime.runtime import progress
from primetime.runtime.cache import changed
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import FORMAT, atomic_file
from primetime.runtime.presence import locked

_INTERRUPTED = "interrupted"


def study_file(task: Task) -> Path:
    """Return the path of the competition's Optuna database."""
    return (task.home / "studies" / "studies.db").resolve()


def storage_address(path: Path) -> str:
    """Return the file's address. SQLAlchemy writes it, since 2.0 and 2.1 read a % differently."""
    if "?" in str(path):
        # SQLAlchemy 2.0 cannot escape this one, so it is left to SQLite's own addresses.
        return str(URL.create("sqlite", database=path.as_uri(), query={"uri": "true"}))
    return str(URL.create("sqlite", database=path.as_posix()))


def open_study(task: Task, config: str, name: str, inputs: dict[str, str]) -> optuna.Study:
    """Create the study, or open it as it was left. The caller must hold its lock."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with locked(path := study_file(task)):
        if not path.exists():
            # Optuna makes its tables one by one, and cannot open what a kill leaves of them.
            with atomic_file(path) as draft:
                optuna.storages.RDBStorage(storage_address(draft)).engine.dispose()
        storage = optuna.storages.RDBStorage(
            storage_address(path), engine_kwargs={"connect_args": {"timeout": 60}}
        )
        others = [
            other
            for other in optuna.get_all_study_summaries(storage, include_best_trial=False)
            if other.user_attrs.get("recipe") == config
        ]
        study = optuna.create_study(
            storage=storage,
            study_name=name,
            direction=StudyDirection.MAXIMIZE if task.metric.sign > 0 else StudyDirection.MINIMIZE,
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
            load_if_exists=True,
        )
    if study.user_attrs.get("format", FORMAT) > FORMAT:
        raise PrimetimeError(
            f"The study {name} has a newer format. Upgrade Primetime to go on with it."
        )
    if done := len(finished(study)):
        progress.say(f"Resuming the study {name} after {progress.count(done, 'trial')}.")
    elif others and others[-1].study_name != name:
        progress.say(
            f"Starting a new study, since {changed(others[-1].user_attrs['inputs'], inputs)}."
        )
    for key, value in {"format": FORMAT, "inputs": inputs, "recipe": config}.items():
        study.set_user_attr(key, value)
    give_up_running(study)
    return study


def give_up_running(study: optuna.Study) -> None:
    """Discard the trials that were interrupted, so that they are drawn again."""
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        study.set_user_attr(_INTERRUPTED, [*study.user_attrs.get(_INTERRUPTED, []), trial.number])
        study.tell(trial.number, state=TrialState.FAIL)


def drawn(study: optuna.Study) -> int:
    """Return how many trials count towards the study's total."""
    trials = {t.number for t in study.get_trials(deepcopy=False) if t.state != TrialState.WAITING}
    return len(trials.difference(study.user_attrs.get(_INTERRUPTED, [])))


def finished(study: optuna.Study) -> list[FrozenTrial]:
    """Return the study's completed trials."""
    return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED])


def histories(task: Task) -> dict[str, list[FrozenTrial]]:
    """Return the trials of each study on this data and these folds that has a whole score.

    A pruned trial's value is that of its first folds, and compares with no other.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage, found = optuna.storages.RDBStorage(storage_address(study_file(task))), {}
    for name in optuna.get_all_study_names(storage):
        study = optuna.load_study(study_name=name, storage=storage)
        if study.user_attrs.get("inputs", {}).get("the labels or folds") == task.fingerprint:
            found[name] = finished(study)
    return {
        name: trials
        for name, trials in found.items()
        if any(trial.state == TrialState.COMPLETE for trial in trials)
    }
