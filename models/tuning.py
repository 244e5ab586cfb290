"""Optuna studies. Trials are scored on the week before the label week."""

import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.study import StudyDirection
from optuna.trial import TrialState

from primetime.competition.folds import OOF
from primetime.competition.task import Task
from primetime.models.recipe import Recipe
from primetime.models.runner import Runner
from primetime.models.training import reopened
from primetime.runtime import progress
from primetime.runtime.cache import changed, locked
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.executor import OutOfTimeError, in_process
from primetime.runtime.files import FORMAT

_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class Search:
    """`best` is the winning recipe. The scores are the search's own, so they flatter it."""

    best: Recipe
    study: str
    storage: str
    trials: int
    best_score: float
    first_score: float | None


def search(
    task: Task, recipe: Recipe, fixed: list[str], trials: int, seconds: float | None
) -> Search:
    """Go on with this recipe's study until it has `trials` trials, or `seconds` have passed.

    The parameters named in `fixed` keep the recipe's values.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    deadline = None if seconds is None else time.monotonic() + seconds
    start = _starting_point(recipe, fixed)
    inputs = {
        part: digest(value)
        for part, value in Runner(task.a_week_earlier(), recipe, "").inputs.items()
    }
    inputs |= {"the labels or folds": task.fingerprint, "the fixed parameters": digest(fixed)}
    name = f"{recipe.name}-{digest(inputs)[:8]}"
    with locked(task.home / "studies" / name):
        study = _open(task, recipe, name, inputs)
        study.set_user_attr("fixed", {key: recipe.params[key] for key in fixed})
        _requeue(study, start)
        failures = 0
        while _finished(study) < trials:
            try:
                # Without one finished trial there would be nothing to run, so it has no limit.
                cause = _one_trial(task, recipe, study, deadline if _finished(study) else None)
            except OutOfTimeError:
                _requeue(study, start)
                progress.say("The time is up. The same command goes on from here.")
                break
            failures = failures + 1 if cause else 0
            if failures == _FAILURES_IN_A_ROW:
                raise PrimetimeError(f"{failures} trials in a row failed. {cause}")
    done = study.get_trials(states=[TrialState.COMPLETE])
    best = study.best_trial
    first = next((trial.value for trial in done if trial.params == start), None)
    assert best.value is not None
    return Search(
        _with(recipe, best.params), name, _storage(task), _finished(study), best.value, first
    )


def trial_here(folder: str, fingerprint: str, recipe_json: dict[str, Any], name: str) -> None:
    """Run the study's next trial, fold by fold, and give it up if it falls behind."""
    task, recipe = reopened(folder, fingerprint).a_week_earlier(), Recipe(**recipe_json)
    storage, pruner = _storage(task), optuna.pruners.MedianPruner(n_startup_trials=3)
    # Seeded by the trials so far, so that a resumed study draws what an unbroken one does.
    stored = optuna.load_study(study_name=name, storage=storage)
    tried = len({digest(trial.params) for trial in stored.trials if trial.state.is_finished()})
    sampler = optuna.samplers.TPESampler(seed=task.spec.seed + tried)
    study = optuna.load_study(study_name=name, storage=storage, pruner=pruner)
    study.sampler = optuna.samplers.PartialFixedSampler(study.user_attrs["fixed"], sampler)

    def objective(trial: optuna.Trial) -> float:
        recipe.model_class.search_space(trial)
        runner = Runner(task, _with(recipe, trial.params), f"Trial {trial.number}")
        truth, predicted, score = [], [], 0.0
        for number, split in enumerate(progress.counted(task.splits)):
            with progress.muted():
                predicted.append(runner.run([split]).predictions[OOF].values)
            truth.append(task.targets(split.predicts[OOF]))
            if np.ptp(np.concatenate(truth)):
                score = task.metric.score(np.concatenate(truth), np.concatenate(predicted))
                trial.report(score, number)
                if split is not task.splits[-1] and trial.should_prune():
                    raise optuna.TrialPruned
        return score

    with progress.step(f"Trial {_finished(study) + 1}", len(task.splits), quiet=True):
        study.optimize(objective, n_trials=1)


def _starting_point(recipe: Recipe, fixed: list[str]) -> dict[str, Any]:
    """The recipe's own values of the parameters that are searched."""
    trial: Any = optuna.trial.FixedTrial(recipe.params)
    try:
        with warnings.catch_warnings(action="ignore"):
            recipe.model_class.search_space(trial)
    except ValueError as error:
        raise PrimetimeError(
            f"The search space of {recipe.name} does not fit its parameters: {error}"
        ) from None
    if not set(trial.params) - set(fixed):
        raise PrimetimeError(
            f"{recipe.name} has no parameters to tune. Use `primetime oof` for it."
        )
    return dict(trial.params)


def _storage(task: Task) -> str:
    path: Path = (task.home / "studies" / "studies.db").resolve()
    return f"sqlite:///{path.as_posix().replace('%', '%25').replace('?', '%3F')}"


def _open(task: Task, recipe: Recipe, name: str, inputs: dict[str, str]) -> optuna.Study:
    storage = _storage(task)
    with locked(task.home / "studies" / "studies.db"):
        others = [
            other
            for other in optuna.get_all_study_summaries(storage, include_best_trial=False)
            if other.user_attrs.get("recipe") == recipe.name
        ]
        direction = StudyDirection.MAXIMIZE if task.metric.sign > 0 else StudyDirection.MINIMIZE
        study = optuna.create_study(
            storage=storage, study_name=name, direction=direction, load_if_exists=True
        )
    if study.user_attrs.get("format", FORMAT) > FORMAT:
        raise PrimetimeError(
            f"The study {name} has a newer format. Upgrade Primetime to go on with it."
        )
    if _finished(study):
        progress.say(
            f"Resuming the study {name} after {progress.count(_finished(study), 'trial')}."
        )
    elif others and others[-1].study_name != name:
        progress.say(
            f"Starting a new study, since {changed(others[-1].user_attrs['inputs'], inputs)}."
        )
    for key, value in {"format": FORMAT, "inputs": inputs, "recipe": recipe.name}.items():
        study.set_user_attr(key, value)
    return study


def _requeue(study: optuna.Study, start: dict[str, Any]) -> None:
    """Queue the defaults first, and again any trial that was cut short. Needs the study's lock."""
    if not study.trials:
        study.enqueue_trial(start)
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        study.enqueue_trial(trial.system_attrs.get("fixed_params", trial.params))
        study.tell(trial.number, state=TrialState.FAIL)


def _one_trial(
    task: Task, recipe: Recipe, study: optuna.Study, deadline: float | None
) -> str | None:
    """Run and report a trial. Return the cause if it failed."""
    arguments = (str(task.folder.resolve()), task.fingerprint, recipe.as_json(), study.study_name)
    try:
        in_process(
            trial_here,
            *arguments,
            log=task.home / "logs" / f"{study.study_name}.log",
            deadline=deadline,
        )
    except OutOfTimeError:
        raise
    except PrimetimeError as error:
        for trial in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(trial.number, state=TrialState.FAIL)
        progress.say(f"A trial failed. {error}")
        return str(error)
    last = study.trials[-1]
    result = f"{last.value:.4f}"
    if last.state == TrialState.PRUNED:
        result = f"pruned after {progress.count((last.last_step or 0) + 1, 'fold')}"
    progress.say(f"Trial {_finished(study)}: {result} (best {study.best_value:.4f})")
    return None


def _finished(study: optuna.Study) -> int:
    return len(study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED]))


def _with(recipe: Recipe, params: dict[str, Any]) -> Recipe:
    defaults = recipe.model_class.defaults
    changes = {
        key: value for key, value in (params | recipe.changes).items() if value != defaults[key]
    }
    return replace(recipe, changes=changes)
