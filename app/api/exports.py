"""Features, folds and predictions as tables."""

import polars as pl

from primetime.api.folders import Location, as_path, opened
from primetime.api.ideas import Idea, feature_sets, is_name
from primetime.competition.folds import BACKTEST, OOF, TEST, Sample
from primetime.competition.task import Task
from primetime.features.base import Features
from primetime.features.engine import building, registry
from primetime.features.engine.store import FeatureSet, joined
from primetime.models.training.finding import named_run
from primetime.models.training.importance import importances
from primetime.models.training.runs import Run
from primetime.models.training.saved import config_of, stale_reason
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.jobs.choice import executor
from primetime.runtime.user_code import plugins
from primetime.submissions.destination import check_destination
from primetime.submissions.tables import SUFFIXES, write_table

_MATRIX, _IMPORTANCE = "matrix", "importance"


def export(folder: Location, what: Idea, *, out: Location | None = None) -> pl.DataFrame:
    """Return events, labels, features, folds, importances or predictions as a table.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    what : str, expression or function
        "events", "labels", "folds" or "answers". For a run, "matrix:RUN", "importance:RUN",
        "oof:RUN", "test:RUN" or "backtest:RUN". Or a feature set, as `oof` takes it in `add`, or
        "SET:TABLE" for a table that its builder learned.
    out : str or path, optional
        A .csv or .parquet file to write the table to as well.

    Returns
    -------
    polars.DataFrame
        The table. A feature set has the train and test users, with features up to the cutoff.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> api.export(folder, "folds").columns
    ['user_id', 'fold']
    """
    with opened(folder, fits=False) as task:
        path = as_path(out) if out else None
        if path:
            check_destination(task, path, SUFFIXES)
        table = _table(task, str(what).strip() if is_name(what) else feature_sets(task, [what])[0])
        if path:
            write_table(table, path, task.id_column)
        return table


def _table(task: Task, what: str) -> pl.DataFrame:
    source, _, part = (
        (what, "", "") if plugins.is_file(what) or ":" not in what else what.rpartition(":")
    )
    if what.lower() == "folds":
        return task.keys(task.ids(task.train.rows)).with_columns(fold=task.folds)
    if what.lower() == "events":
        return task.cleaned_events()
    if what.lower() == "labels":
        return task.label_table()
    if source.lower() in (OOF, TEST, BACKTEST, _MATRIX, _IMPORTANCE):
        if not part:
            raise PrimetimeError(f"Name the run too, as in {source}:xgb.")
        run = named_run(task, part)
        if source.lower() == _MATRIX:
            return _matrix(task, run)
        if source.lower() == _IMPORTANCE:
            return importances(task, run)
        predicted = run.predictions(source.lower())
        return task.for_predictions(predicted).frame(predicted.ids, predicted.values)
    if what.lower() == "answers":
        return task.answers()
    found = FeatureSet(task, plugins.canonical(source))
    if lack := registry.lacking(task, found.reference):
        raise PrimetimeError(f"{found.name} cannot be built: the data has no {lack}.")
    fitted = task.feature_period
    with executor(task.home / "logs" / "features.log") as work:
        building.build([found], work, [(task.test.period, fitted)])
    if part:
        tables = found.builder.tables(found.state(fitted))
        if part not in tables:
            raise unknown(f"table of {found.name}", part, tables)
        return tables[part]()
    one = found.of(Sample(task.test.period, task.test.rows[:1]), fitted)
    rows = task.exported_rows()
    task.require_memory(2 * len(rows) * sum(values.nbytes for values in one.columns.values()))
    built = found.of(Sample(task.test.period, rows), fitted)
    columns = Features(rows, task.exported_columns(built.columns)).flat()
    return pl.DataFrame({**task.keys(task.ids(rows)).to_dict(), **columns}, nan_to_null=True)


def _matrix(task: Task, run: Run) -> pl.DataFrame:
    """Return the train rows' ids, their fold, and the run's features as its models got them."""
    if run.origin.kind != "model":
        raise PrimetimeError(f"{run.name} is not one model's run, so it has no matrix.")
    if changes := stale_reason(task, run):
        progress.say(f"Since {run.name} was made, {changes}. These are today's features.")
    sets = [FeatureSet(task, name) for name in config_of(task, run, unchanged=True).features]
    period, rows = task.train.period, task.train.rows
    with executor(task.home / "logs" / "features.log") as work:
        building.build(sets, work, [(period, period)])

    def features(sample: Sample) -> Features:
        return joined({found.name: found.of(sample, period) for found in sets})

    one = features(Sample(period, rows[:1]))
    task.require_memory(2 * len(rows) * sum(values.nbytes for values in one.columns.values()))
    keys = task.keys(task.ids(rows)).with_columns(fold=task.folds)
    return pl.DataFrame({**keys.to_dict(), **features(task.train).flat()}, nan_to_null=True)
