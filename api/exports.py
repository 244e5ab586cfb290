"""Features, folds and predictions as tables."""

from pathlib import Path

import numpy as np
import polars as pl

from primetime.api.folders import Location, as_path, open_task
from primetime.competition.folds import BACKTEST, OOF, TEST
from primetime.competition.task import Task
from primetime.features import registry
from primetime.features.store import FeatureSet
from primetime.models.runs import named_run
from primetime.runtime import plugins
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.files import atomic_file
from primetime.submissions.destination import check_destination


def export(folder: Location, what: str, *, out: Location | None = None) -> pl.DataFrame:
    """A table, also written to `out` (.csv or .parquet) if that is given.

    `what` is a feature set, "SET:TABLE" for a table of its state, "folds", or "oof:RUN",
    "test:RUN" or "backtest:RUN". A feature set has the train and test users, up to the cutoff.
    """
    task = open_task(folder)
    path = as_path(out) if out else None
    if path:
        check_destination(task, path, (".csv", ".parquet"))
    table = _table(task, what.strip())
    if path:
        _write(table, path, task.id_column)
    return table


def _table(task: Task, what: str) -> pl.DataFrame:
    id_column = task.id_column
    source, _, part = (
        (what, "", "") if plugins.is_file(what) or ":" not in what else what.rpartition(":")
    )
    if what.lower() == "folds":
        return pl.DataFrame({id_column: _ids(task.ids(task.train.users)), "fold": task.folds})
    if source.lower() in (OOF, TEST, BACKTEST):
        if not part:
            raise PrimetimeError(f"Name the run too, as in {source}:xgb.")
        frame = named_run(task, part).predictions(source.lower()).frame(id_column)
        return frame.with_columns(_ids(frame[id_column]))
    if what.lower() == "answers":
        raise PrimetimeError(
            "A slots competition does not hold its test answers, so there are none to export."
        )
    found = FeatureSet(task, plugins.canonical(source))
    if lack := registry.lacking(found.reference, task.has):
        raise PrimetimeError(f"{found.name} cannot be built: the data has no {lack}.")
    if part:
        tables = found.builder.tables(found.state(task.train.week))
        if part not in tables:
            raise unknown(f"table of {found.name}", part, tables)
        return tables[part]()
    users = np.union1d(task.train.users, task.test.users)
    features = found.at(0, task.train.week).of(users)
    return pl.DataFrame({id_column: _ids(task.ids(users)), **features.flat()}, nan_to_null=True)


def _ids(ids: pl.Series) -> pl.Series:
    """Integers, where that loses nothing of their spelling."""
    numbers = ids.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).eq_missing(ids).all() else ids


def _write(table: pl.DataFrame, path: Path, id_column: str) -> None:
    with atomic_file(path) as draft:
        if path.suffix.lower() == ".parquet":
            table.write_parquet(draft)
        else:
            # Exports get opened in spreadsheets, which would run a title such as =A1. User ids must
            # still join, so they are escaped only if they could call something.
            text, ids = pl.selectors.string(), pl.selectors.by_name(id_column, require_all=False)
            table.with_columns(
                (text - ids).str.replace(r"^([=@]|[-+].*[^\d.])", "'${1}"),
                (text & ids).str.replace(r"^(=|[-+@].*[(|!])", "'${1}"),
            ).write_csv(draft)
