"""Features, folds and predictions as tables."""

import polars as pl

from primetime.api.folders import Location, as_path, opened
from primetime.competition.folds import BACKTEST, OOF, TEST, Sample
from primetime.competition.task import Task
from primetime.features import building, registry
from primetime.features.base import Features
from primetime.features.store import FeatureSet
from primetime.models.training.runs import named_run
from primetime.runtime import plugins
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.jobs import executor
from primetime.submissions.destination import check_destination
from primetime.submissions.tables import SUFFIXES, write_table


def export(folder: Location, what: str, *, out: Location | None = None) -> pl.DataFrame:
    """Return features, folds, answers or predictions as a table.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    what : str
        A feature set, "SET:TABLE" for a table that its builder learned, "folds", "answers",
        "oof:RUN", "test:RUN" or "backtest:RUN".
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
    what = what.strip()
    with opened(folder) as task:
        path = as_path(out) if out else None
        if path:
            check_destination(task, path, SUFFIXES)
        table = _table(task, what)
        if path:
            write_table(table, path, task.id_column)
        return table


def _table(task: Task, what: str) -> pl.DataFrame:
    source, _, part = (
        (what, "", "") if plugins.is_file(what) or ":" not in what else what.rpartition(":")
    )
    if what.lower() == "folds":
        return task.keys(task.ids(task.train.rows)).with_columns(fold=task.folds)
    if source.lower() in (OOF, TEST, BACKTEST):
        if not part:
            raise PrimetimeError(f"Name the run too, as in {source}:xgb.")
        predicted = named_run(task, part).predictions(source.lower())
        return task.frame(predicted.ids, predicted.values)
    if what.lower() == "answers":
        return task.answers()
    found = FeatureSet(task, plugins.canonical(source))
    if lack := registry.lacking(task, found.reference):
        raise PrimetimeError(f"{found.name} cannot be built: the data has no {lack}.")
    fitted = task.train.period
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
