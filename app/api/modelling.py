"""Features, models, studies, ensembles and the leaderboard."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from primetime.api.experiments import Experiment, say_how_it_did
from primetime.api.folders import Location, opened
from primetime.api.frames import Table, as_files
from primetime.api.ideas import Ideas
from primetime.competition.folds import BACKTEST
from primetime.competition.spans import parse_duration
from primetime.competition.task import Task
from primetime.ensembles.crossfit import combine
from primetime.features.engine import building, registry
from primetime.features.engine.store import FeatureSet
from primetime.kinds.base import kind_of_task
from primetime.models.base import Space
from primetime.models.training import parameters
from primetime.models.training.finding import all_runs, count_other_runs, find_run, left_out
from primetime.models.training.runs import Run
from primetime.models.training.storing import numbered
from primetime.models.training.train import free_name, train
from primetime.reports.leaderboard import Leaderboard, entries
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.jobs.choice import executor
from primetime.runtime.user_code import plugins
from primetime.submissions.outside import add_run

Names = str | Run | Sequence[str | Run] | None


def features(
    folder: Location, sets: Names = None, *, preset: str | None = None, scheduler: str | None = None
) -> dict[str, int]:
    """Build feature sets and cache them. Models also build the sets that they lack.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    sets : str or list of str, optional
        The sets to build, as names or paths of your own .py files. By default, all that the data
        allows.
    preset : str, optional
        "article" follows the published write-up instead of Primetime's defaults.
    scheduler : str, optional
        The address of a Dask scheduler to do the work on. By default this machine does it.

    Returns
    -------
    dict of str to int
        Each set's number of columns.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> api.features(folder, "totals")
    {'totals': 3}
    """
    with opened(
        folder, scheduler, lambda kind: registry.checked(kind, names(sets), preset), fits=False
    ) as task:
        article = kind_of_task(task).article_features if registry.is_article(preset) else ()
        wanted = registry.checked(
            task.kind, names(sets) or article or registry.usual_for(task), preset
        )
        chosen = [FeatureSet(task, reference) for reference in registry.possible(task, wanted)]
        fitted, widths = task.feature_period, {}
        with executor(task.home / "logs" / "features.log") as work:
            building.build_train_and_test(chosen, work, task)
        built = task.train if task.tests_in_parts and len(task.train.rows) else task.test
        for found in chosen:
            columns = found.of(replace(built, rows=built.rows[:1]), fitted).columns
            widths[found.name] = sum(values.size for values in columns.values())
            for line in found.builder.describe(found.state(fitted)):
                progress.say(f"{found.name}: {line}")
        return widths


def oof(
    folder: Location,
    model: Any = None,
    *,
    preset: str | None = None,
    features: Ideas = None,
    add: Ideas = None,
    drop: Ideas = None,
    like: str | Run | None = None,
    params: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    refit: bool | None = None,
    name: str | None = None,
    scheduler: str | None = None,
    debug: bool = False,
) -> Run:
    """Cross-validate a model, and store its out-of-fold and test predictions as a run.

    It ends by saying how the run did against the one that it started from, if that is stored.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    model : str or estimator, optional
        A built-in model's name, the path of your own .py file, or any scikit-learn estimator or
        pipeline. By default "xgb", or the model of `like`.
    preset : str, optional
        "article" follows the published write-up instead of Primetime's defaults.
    features : str, expression, function or list of them, optional
        The feature sets to use instead of the model's defaults. Each is as in `add`.
    add : str, expression, function, or a list or dict of them, optional
        Feature sets to use as well. Each is a name, a .py file, a Polars aggregate of one user's
        events, or a function from the events to a frame with the user column. The events have the
        log's own columns and `days_ago`. A dict's keys name its expressions and functions.
    drop : str or list of str, optional
        The names of feature sets to leave out.
    like : str or Run, optional
        A run whose model, features and parameters to start from. It may be of earlier data.
    params : dict, optional
        Parameters that replace the model's defaults, such as {"max_depth": 3}. XGBoost's,
        LightGBM's and an estimator's own names work too.
    seeds : int, optional
        The number of seeds to fit with, by default 1. Their predictions are averaged.
    refit : bool, optional
        Whether one fit on all training rows predicts the test set, instead of the folds' mean.
    name : str, optional
        A name for the run. By default, one is made from the settings.
    scheduler : str, optional
        The address of a Dask scheduler to do the work on. By default this machine does it.
    debug : bool, default False
        Whether to do all work in this process, so that `breakpoint()` works in your own code.

    Returns
    -------
    Run
        The run, with its validation `score` and its `predictions`.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> run.name, run.score > 0.5
    ('decay', True)
    >>> import polars as pl
    >>> recent = (pl.col("days_ago") < 3).sum().alias("recent")
    >>> api.oof(folder, "decay", add=recent).name.startswith("decay+recent")
    True
    """
    experiment = Experiment(model, preset, features, add, drop, params, like, seeds, refit)
    with experiment.opened(folder, scheduler, debug) as task:
        start = experiment.starting_point(task, config := experiment.config(task))
        name = experiment.kept_name(task, config) if name is None else name
        run = train(task, config, name, details={"started_from": start and start.name})
        say_how_it_did(task, run, start)
        return run


def tune(
    folder: Location,
    model: Any = None,
    *,
    trials: int = 50,
    budget: str | float | None = None,
    space: Space | None = None,
    preset: str | None = None,
    features: Ideas = None,
    add: Ideas = None,
    drop: Ideas = None,
    like: str | Run | None = None,
    params: Mapping[str, Any] | None = None,
    name: str | None = None,
    scheduler: str | None = None,
    debug: bool = False,
) -> Run:
    """Search for a model's best parameters with Optuna, and run the winner.

    The search never sees the rows that the winner's validation score is measured on.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    model : str or estimator, optional
        A built-in model's name, the path of your own .py file, or any scikit-learn estimator or
        pipeline. By default "xgb", or the model of `like`.
    trials : int, default 50
        The number of trials that the study should have. Those of an earlier call count.
    budget : str or float, optional
        A time limit for the search, such as "10m", or in seconds.
    space : dict, optional
        The parameters to search instead of the model's usual ones. Each has (low, high),
        (low, high, "log"), (low, high, step) or a list of choices.
    preset : str, optional
        "article" follows the published write-up instead of Primetime's defaults.
    features : str, expression, function or list of them, optional
        The feature sets to use instead of the model's defaults. Each is as in `add`.
    add : str, expression, function, or a list or dict of them, optional
        Feature sets to use as well. Each is a name, a .py file, a Polars aggregate of one user's
        events, or a function from the events to a frame with the user column. The events have the
        log's own columns and `days_ago`. A dict's keys name its expressions and functions.
    drop : str or list of str, optional
        The names of feature sets to leave out.
    like : str or Run, optional
        A run whose model, features and parameters to start from. It may be of earlier data.
    params : dict, optional
        Parameters to hold fixed.
    name : str, optional
        A name for the run. By default, the model's name with "-tuned" after it.
    scheduler : str, optional
        The address of a Dask scheduler to do the work on. By default this machine does it.
    debug : bool, default False
        Whether to do all work in this process, so that `breakpoint()` works in your own code.

    Returns
    -------
    Run
        The run with the best parameters.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> api.tune(folder, "decay", trials=2).name
    'decay-tuned'
    """
    from primetime.models.training.tuning import search

    limit = seconds(budget)
    if trials < 1:
        raise PrimetimeError(f"trials is {trials}. Expected 1 or more.")
    experiment = Experiment(model, preset, features, add, drop, params, like)
    with experiment.opened(folder, scheduler, debug) as task:
        config = experiment.config(task)
        stem = free_name(task, name, f"{config.name}-tuned")
        fixed = sorted(parameters.checked(config.model_class, params or {}))
        own = parameters.checked_space(config.model_class, space or {})
        if both := own.keys() & fixed:
            raise PrimetimeError(f"{min(both)} is both held fixed and searched. Choose one.")
        found = search(task, config, fixed, trials, limit, own)
        for line in found.describe(task.searched):
            progress.say(line)
        # A longer search may find another winner, which must not overwrite the earlier one.
        name = next(
            n
            for n in numbered(stem)
            if not (run := find_run(task, n)) or run.origin.settings == found.best.settings
        )
        start = experiment.starting_point(task, found.best)
        details = {"study": found.study, "trials": found.trials}
        run = train(
            task, found.best, name, details=details | {"started_from": start and start.name}
        )
        say_how_it_did(task, run, start)
        return run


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
    """Blend or stack runs into a new run.

    Its score is cross-fitted: each fold is scored with weights that were learned on the others.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    method : str, default "weighted"
        "weighted", "rank", "greedy", "stack", "stack_features", or the path of your own .py file.
    weights : dict of str to float, optional
        Fixed weights, by the runs' names. By default the weights are learned.
    runs : str, or list of str or Run, optional
        The runs to combine. By default, all that are not ensembles themselves.
    features : str or list of str, optional
        For "stack_features", the feature sets that the stacker sees beside the predictions.
    preset : str, optional
        "article" follows the published write-up instead of Primetime's defaults.
    name : str, optional
        A name for the run. By default, one is made from the settings.

    Returns
    -------
    Run
        The ensemble's run.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> runs = [api.oof(folder, model).name for model in ("decay", "last_week")]
    >>> sorted(api.ensemble(folder, runs=runs).origin.members)
    ['decay', 'last_week']
    """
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


def add(folder: Location, name: str, *, oof: Table, test: Table) -> Run:
    """Store predictions that were made elsewhere as a run, to rank and blend with the others.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    name : str
        A name for the run.
    oof : frame, str or path
        A table of out-of-fold predictions, made on the folds of `export(folder, "folds")`.
    test : frame, str or path
        A table of predictions for the test set.

    Returns
    -------
    Run
        The new run.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> held_out, test = api.export(folder, "oof:decay"), api.export(folder, "test:decay")
    >>> api.add(folder, "theirs", oof=held_out, test=test).name
    'theirs'
    """
    with opened(folder) as task, as_files(oof=oof, test=test) as files:
        if BACKTEST in task.validations:
            progress.say(
                f"{files[0].name} is ranked as a forward backtest. That is fair only if its "
                "model saw nothing of the label week."
            )
        return add_run(task, name, *files)


def leaderboard(folder: Location) -> Leaderboard:
    """Rank the runs that were made on the current data and folds.

    Parameters
    ----------
    folder : str or path
        The competition's folder.

    Returns
    -------
    Leaderboard
        A list with one entry for each run, best first. Its `frame()` has the same as a table.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> "decay" in [entry.name for entry in api.leaderboard(folder)]
    True
    """
    with opened(folder, fits=False) as task:
        say_what_is_left_out(task)
        return entries(all_runs(task), task.metric)


def say_what_is_left_out(task: Task) -> None:
    if others := count_other_runs(task):
        progress.say(f"Left out {progress.count(others, 'run')} made on other data or other folds.")
    for name, reason in left_out(task).items():
        progress.say(f"Left out {name}: {reason}")


def describe_weights(run: Run) -> str:
    weights = sorted(run.origin.details["weights"].items(), key=lambda pair: -pair[1])
    listed = ", ".join(f"{member} {weight:.2f}" for member, weight in weights)
    return f"Weights of {run.name}: {listed}."


def names(given: Names) -> list[str]:
    listed = [given] if isinstance(given, Run) else given or ()
    parts = (
        listed.split(",")
        if isinstance(listed, str)
        else (part.name if isinstance(part, Run) else str(part) for part in listed)
    )
    return [part.strip() for part in parts if part.strip()]


def run_name(run: str | Run | None) -> str | None:
    """Return the name of a run that is given either way."""
    return run.name if isinstance(run, Run) else run


def seconds(budget: str | float | None) -> float | None:
    try:
        limit = parse_duration(budget) if isinstance(budget, str) else budget
    except ValueError as error:
        raise PrimetimeError(f'budget is "{budget}". {error}.') from None
    if limit is not None and not limit > 0:
        raise PrimetimeError(f'budget is "{budget}". Expected more than 0, such as 10m.')
    return limit


def _article_run(task: Task, model: str) -> str:
    """Return the name of the model's article run if there is one, or else of its default run."""
    return f"{model}-article" if find_run(task, f"{model}-article") else model
