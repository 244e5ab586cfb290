"""Optuna studies. Trials are scored on a period before any that the folds score."""

import shlex
import time
import warnings
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import optuna
from optuna.trial import TrialState

from primetime.competition.folds import Split
from primetime.competition.task import Task
from primetime.models.base import Array, Space, suggest
from primetime.models.training import dispatch, parameters, studies
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import Runner
from primetime.runtime import progress
from primetime.runtime.digests import digest
from primetime.runtime.errors import OutOfTimeError, PrimetimeError
from primetime.runtime.jobs.choice import executor
from primetime.runtime.jobs.executor import Executor
from primetime.runtime.presence import locked
from primetime.runtime.user_code import plugins

_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class Search:
    """A search's result. `best` is the winning config, and the search's scores are optimistic."""

    best: RunConfig
    study: str
    storage: str
    trials: int
    best_score: float
    first_score: float | None

    def describe(self, searched: str) -> list[str]:
        first = self.first_score
        against = "" if first is None else f", against {first:.4f} for the defaults"
        changes = ", ".join(
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in self.best.changes.items()
        )
        return [
            f"Best of {progress.count(self.trials, 'trial')} on {searched}: "
            f"{self.best_score:.4f}{against}.",
            f"Its parameters: {changes or 'the defaults'}.",
            f"To browse the study: optuna-dashboard {shlex.quote(self.storage)}",
        ]


@dataclass
class _Trial:
    """A trial under way, with the truth and its predictions for each fold so far."""

    trial: optuna.Trial
    runner: Runner
    folds: list[tuple[Array, Array]] = field(default_factory=list)
    score: float = 0
    pruned: bool = False
    error: PrimetimeError | None = None


def search(
    task: Task,
    config: RunConfig,
    fixed: list[str],
    trials: int,
    seconds: float | None,
    space: Space | None = None,
) -> Search:
    """Go on with this config's study until it has `trials` trials, or `seconds` have passed.

    The parameters named in `fixed` keep the config's values. `space` replaces the model's own.
    """
    start, for_tuning = _starting_point(config, fixed, space), task.tuning_split()
    inputs = {part: digest(value) for part, value in Runner(for_tuning, config, "").inputs.items()}
    inputs |= {"the labels or folds": task.fingerprint, "the fixed parameters": digest(fixed)}
    inputs |= {"the search space": digest(space)} if space else {}
    name, failures = f"{config.name}-{digest(inputs)[:8]}", 0
    with locked(task.home / "studies" / name, "the same study"):
        deadline = None if seconds is None else time.monotonic() + seconds
        study = studies.open_study(task, config.name, name, inputs)
        study.set_user_attr(
            "fixed", {key: (config.defaults | config.changes)[key] for key in fixed}
        )
        while (done := len(studies.finished(study))) < trials:
            # Without one finished trial there would be nothing to run, so the first has no limit.
            with executor(
                task.home / "logs" / f"{name}.log", deadline if done else None, config.library(task)
            ) as work:
                size = min(work.fits_at_once, trials - done)
                group = [_drawn(study, for_tuning, config, start, space) for _ in range(size)]
                label = f"Trial {done + 1} to {done + size}" if size > 1 else f"Trial {done + 1}"
                try:
                    _try_out(group, work, label)
                except OutOfTimeError:
                    studies.give_up_running(study)
                    progress.say("The time is up. The same command goes on from here.")
                    break
            for tried in group:
                _conclude(study, tried)
                failures = failures + 1 if tried.error else 0
                if failures == _FAILURES_IN_A_ROW:
                    raise PrimetimeError(f"{failures} trials in a row failed. {tried.error}")
    best, complete = study.best_trial, study.get_trials(states=[TrialState.COMPLETE])
    first = next((trial.value for trial in complete if trial.params == start), None)
    assert best.value is not None
    storage, done = studies.storage_address(studies.study_file(task)), len(studies.finished(study))
    return Search(_with(config, best.params, fixed), name, storage, done, best.value, first)


def _drawn(
    study: optuna.Study, task: Task, config: RunConfig, start: dict[str, Any], space: Space | None
) -> _Trial:
    """Draw the next trial. The first has the defaults, and each has its own seed for resuming."""
    number = studies.drawn(study)
    held = study.user_attrs["fixed"] if number else start
    with warnings.catch_warnings(action="ignore"), plugins.running_user_code(config.model):
        sampler = optuna.samplers.TPESampler(seed=task.spec.seed + number)
        study.sampler = optuna.samplers.PartialFixedSampler(held, sampler)
        trial = study.ask()
        if space:
            suggest(trial, space)
        else:
            config.model_class.search_space(trial)
    drawn = _with(config, trial.params, study.user_attrs["fixed"])
    return _Trial(trial, Runner(task, drawn, f"Trial {number + 1}"))


def _try_out(group: list[_Trial], work: Executor, label: str) -> None:
    """Run trials side by side, fold by fold, and give up those that fall behind."""
    splits = group[0].runner.task.splits
    for tried in group:
        dispatch.build_features(tried.runner, splits, work)
    with progress.step(label, len(splits) * len(group), quiet=True):
        for split in splits:
            alive = [tried for tried in group if not tried.pruned and not tried.error]
            errors = dispatch.attempt_split([tried.runner for tried in alive], split, work)
            for tried, error in zip(alive, errors, strict=True):
                tried.error = error
                if not error:
                    _score(tried, split, last=split is splits[-1])


def _score(tried: _Trial, split: Split, last: bool) -> None:
    task = tried.runner.task
    output = task.validations[0]
    predicted = tried.runner.run([split]).predictions[output]
    tried.folds.append((task.truth(split.predicts[output]), predicted.values))
    truth, values = map(np.concatenate, zip(*tried.folds, strict=True))
    if np.ptp(truth):
        try:
            tried.score = task.metric.finite_score(truth, values)
        except PrimetimeError as error:
            tried.error = error if last else None  # More folds may give it a value.
            return
        tried.trial.report(tried.score, len(tried.folds) - 1)
        tried.pruned = not last and tried.trial.should_prune()


def _conclude(study: optuna.Study, tried: _Trial) -> None:
    if tried.error:
        study.tell(tried.trial, state=TrialState.FAIL)
        progress.say(f"A trial failed. {tried.error}")
        return
    if tried.pruned:
        study.tell(tried.trial, state=TrialState.PRUNED)
        result = f"pruned after {progress.count(len(tried.folds), 'fold')}"
    else:
        study.tell(tried.trial, tried.score)
        result = f"{tried.score:.4f}"
    progress.say(f"Trial {len(studies.finished(study))}: {result} (best {study.best_value:.4f})")


def _starting_point(config: RunConfig, fixed: list[str], space: Space | None) -> dict[str, Any]:
    """Return the config's own values of the parameters that are searched.

    Of a user's own space, only those values are returned that lie in it.
    """
    if space:
        own = config.defaults | config.changes
        return {key: own[key] for key in space if key in own and _holds(space[key], own[key])}
    trial: Any = optuna.trial.FixedTrial(config.params)
    try:
        with warnings.catch_warnings(action="ignore"):
            config.model_class.search_space(trial)
    except ValueError as error:
        raise PrimetimeError(
            f"The search space of {config.name} does not fit its parameters: {error}"
        ) from None
    if not set(trial.params) - set(fixed):
        raise PrimetimeError(
            f"{config.name} has no parameters to tune. "
            "Name some with --space, or use `primetime oof`."
        )
    return dict(trial.params)


def _holds(choices: tuple[Any, ...] | list[Any], value: Any) -> bool:
    if isinstance(choices, list):
        return value in choices
    return isinstance(value, int | float) and bool(choices[0] <= value <= choices[1])


def _with(config: RunConfig, params: dict[str, Any], fixed: Collection[str]) -> RunConfig:
    drawn = {key: value for key, value in params.items() if key not in fixed}
    given = config.changes | {key: config.params[key] for key in fixed if key in config.params}
    return replace(config, changes=parameters.changes(config.model_class, given | drawn))
