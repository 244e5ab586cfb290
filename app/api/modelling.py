"""Features, models, studies, ensembles and the leaderboard."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

from primetime.api.folders import Location, as_path, opened
from primetime.competition.folds import BACKTEST, Sample
from primetime.competition.spec import parse_duration
from primetime.competition.task import Task
from primetime.ensembles.crossfit import combine
from primetime.features import building, registry
from primetime.features.store import FeatureSet
from primetime.kinds.base import Kind, kind_of_task
from primetime.models.training.config import RunConfig, model_class
from primetime.models.training.runs import (
    Run,
    all_runs,
    count_other_runs,
    find_run,
    outdated_ensembles,
)
from primetime.models.training.train import free_name, train
from primetime.reports.leaderboard import Entry, entries
from primetime.runtime import plugins, progress
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.jobs import executor
from primetime.submissions.outside import add_run

Names = str | Sequence[str] | None


def features(
    folder: Location, sets: Names = None, *, preset: str | None = None, scheduler: str | None = None
) -> dict[str, int]:
    """Build feature sets, by default all that the data allows. Return each one's width."""
    with opened(folder, scheduler, _names_check(None, preset, sets)) as task:
        article = kind_of_task(task).article_features if registry.is_article(preset) else ()
        wanted = registry.checked(
            task.kind, names(sets) or article or registry.usual(task.kind), preset
        )
        chosen = [FeatureSet(task, reference) for reference in registry.possible(task, wanted)]
        fitted, widths = task.train.period, {}
        with executor(task.home / "logs" / "features.log") as work:
            building.build(chosen, work, [(fitted, fitted), (task.test.period, fitted)])
        for found in chosen:
            columns = found.of(Sample(fitted, task.train.rows[:1]), fitted).columns
            widths[found.name] = sum(values.size for values in columns.values())
            for line in found.builder.describe(found.state(fitted)):
                progress.say(f"{found.name}: {line}")
        return widths


def oof(
    folder: Location,
    model: str = "xgb",
    *,
    preset: str | None = None,
    features: Names = None,
    params: Mapping[str, Any] | None = None,
    seeds: int = 1,
    name: str | None = None,
    scheduler: str | None = None,
) -> Run:
    """Out-of-fold and test predictions of a model, by name or from a .py file."""
    with opened(folder, scheduler, _names_check(model, preset, features)) as task:
        config = RunConfig.of(
            task, model, preset=preset, features=names(features), params=params, seeds=seeds
        )
        return train(task, config, name)


def tune(
    folder: Location,
    model: str = "xgb",
    *,
    trials: int = 50,
    budget: str | float | None = None,
    preset: str | None = None,
    features: Names = None,
    params: Mapping[str, Any] | None = None,
    name: str | None = None,
    scheduler: str | None = None,
) -> Run:
    """Search until the study has `trials` trials or `budget` is spent, then run the winner.

    `params` are held fixed. The run's score is on the label week, which the search never sees.
    """
    from primetime.models.training.tuning import search

    limit = seconds(budget)
    if trials < 1:
        raise PrimetimeError(f"trials is {trials}. Expected 1 or more.")
    with opened(folder, scheduler, _names_check(model, preset, features)) as task:
        config = RunConfig.of(task, model, preset=preset, features=names(features), params=params)
        stem = free_name(task, name, f"{config.name}-tuned")
        found = search(task, config, sorted(params or ()), trials, limit)
        for line in found.describe(task.searched):
            progress.say(line)
        # A longer search may find another winner, which must not overwrite the earlier one.
        spare = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        name = next(
            n
            for n in spare
            if not (run := find_run(task, n)) or run.origin.settings == found.best.settings
        )
        return train(task, found.best, name, details={"study": found.study, "trials": found.trials})


def ensemble(
    folder: Location,
    method: str = "weighted",
    *,
    weights: Mapping[str, float] | None = None,
    runs: Names = None,
    features: Names = None,
    preset: str | None = None,
    name: str | None = None,
) -> Run:
    """Blend or stack runs, by default all single ones, and score the result cross-fitted."""
    with opened(folder) as task:
        runs, features = names(runs), names(features)
        if registry.is_article(preset):
            kind, method = kind_of_task(task), plugins.canonical(method)
            if method == "stack_features" and kind.article_stack:
                runs = runs or [_article_run(task, kind.article_stack[0])]
                features = features or [kind.article_stack[1]]
            elif method in ("weighted", "rank") and not (weights or runs):
                weights = {_article_run(task, m): w for m, w in kind.article_weights.items()}
        run = combine(task, method, runs=runs, weights=weights, features=features, name=name)
        progress.say(describe_weights(run))
        return run


def add(folder: Location, name: str, *, oof: Location, test: Location) -> Run:
    """Bring in predictions made elsewhere, on the folds of `export(folder, "folds")`."""
    with opened(folder) as task:
        if BACKTEST in task.validations:
            progress.say(
                f"{as_path(oof).name} is ranked as a forward backtest. That is fair only if its "
                "model saw nothing of the label week."
            )
        return add_run(task, name, as_path(oof), as_path(test))


def leaderboard(folder: Location) -> list[Entry]:
    """Every run on this data and these folds, best first."""
    with opened(folder) as task:
        say_what_is_left_out(task)
        return entries(all_runs(task), task.metric)


def say_what_is_left_out(task: Task) -> None:
    if others := count_other_runs(task):
        progress.say(f"Left out {progress.count(others, 'run')} made on other data or other folds.")
    for name in outdated_ensembles(task):
        progress.say(f"Left out {name}: its runs have changed since `primetime ensemble` made it.")


def describe_weights(run: Run) -> str:
    weights = sorted(run.origin.details["weights"].items(), key=lambda pair: -pair[1])
    listed = ", ".join(f"{member} {weight:.2f}" for member, weight in weights)
    return f"Weights of {run.name}: {listed}."


def names(given: Names) -> list[str]:
    parts = given.split(",") if isinstance(given, str) else map(str, given or ())
    return [part.strip() for part in parts if part.strip()]


def seconds(budget: str | float | None) -> float | None:
    try:
        limit = parse_duration(budget) if isinstance(budget, str) else budget
    except ValueError as error:
        raise PrimetimeError(f'budget is "{budget}". {error}.') from None
    if limit is not None and not limit > 0:
        raise PrimetimeError(f'budget is "{budget}". Expected more than 0, such as 10m.')
    return limit


def _names_check(model: str | None, preset: str | None, features: Names) -> Callable[[Kind], None]:
    def check(kind: Kind) -> None:
        if model:
            model_class(kind, model, preset)
        registry.checked(kind, names(features), preset)

    return check


def _article_run(task: Task, model: str) -> str:
    """The model's article run if there is one, and otherwise its default run."""
    return f"{model}-article" if find_run(task, f"{model}-article") else model
