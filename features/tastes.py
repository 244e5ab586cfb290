"""What each user took: their shares of all common titles and categories, in a few directions."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any, ClassVar

import numpy as np
import polars as pl

from primetime.features.base import Array, Builder, Features, History, State
from primetime.features.categories import FEWEST
from primetime.runtime.errors import PrimetimeError

# The directions are learned from about this many events, and this many values of each column.
_EVENTS, _VALUES = 2_000_000, 20_000
_SCHEMA = {"source": pl.String, "column": pl.String, "value": pl.String, "idf": pl.Float64}


class Tastes(Builder):
    """A builder of TF-IDF weights of what each user took, reduced by a truncated SVD.

    A user is read as a text whose words are their titles, those titles' categories, and the
    values of the log's text columns. Rare words weigh more, and each column weighs the same.
    """

    needs = ("item", "one cutoff")
    pretrains = False
    seeded = False
    reads_side_inputs = True

    dimensions: ClassVar[int] = 64

    def fit(self, data: History, cutoff: datetime) -> State:
        from sklearn.utils.extmath import randomized_svd

        data, tables = _each_user(data)[0].thinned(_EVENTS), [pl.DataFrame(schema=_SCHEMA)]
        for source, column in _columns(data):
            values = _words(data, source, column)["value"].unique().sort()
            users = np.bincount(_counts(data, source, column, values).indices, None, len(values))
            idf = 1 + np.log((1 + len(data.users)) / (1 + users))
            common = pl.DataFrame({"value": values, "idf": idf}).filter(users >= FEWEST)
            common = common.sort("idf", "value").head(_VALUES)
            tables.append(
                common.select(
                    pl.lit(source).alias("source"), pl.lit(column).alias("column"), pl.all()
                )
            )
        words = pl.concat(tables)
        directions = np.zeros((len(words), self.dimensions), np.float32)
        if len(words):
            weights = tf_idf(data, words)
            _, sizes, found = randomized_svd(weights, self.dimensions, n_iter=5, random_state=0)
            # With few users or words, the last directions are only rounding errors.
            directions[:, : len(found)] = found.T * (sizes > 1e-6)
        return {"directions": words.hstack(pl.DataFrame(directions, self._names, orient="row"))}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        table, (users, place) = state["directions"], _each_user(data)
        found = np.zeros((len(users.users), self.dimensions), np.float32)
        if len(table):
            found[:] = tf_idf(users, table) @ table.select(self._names).to_numpy()
        return Features(data.users, {n: found[place, at] for at, n in enumerate(self._names)})

    def describe(self, state: State) -> list[str]:
        sizes = state["directions"].group_by("column", maintain_order=True).len()
        return [f"{size:,} common values of {column}." for column, size in sizes.rows()]

    @property
    def _names(self) -> list[str]:
        return [f"taste_{number}" for number in range(self.dimensions)]


def tf_idf(data: History, words: pl.DataFrame) -> Any:
    """Return the sparse (users, words) weights, which have length 1 within each column."""
    from scipy.sparse import hstack
    from sklearn.preprocessing import normalize

    parts = []
    for (source, column), own in words.group_by("source", "column", maintain_order=True):
        counts = _counts(data, str(source), str(column), own["value"])
        counts.data = (1 + np.log(counts.data)) * own["idf"].to_numpy()[counts.indices]
        parts.append(normalize(counts))
    return hstack(parts, format="csr")


def _each_user(data: History) -> tuple[History, Array]:
    """Return the history of one row for each user, and each given row's place in it."""
    _, first, place = np.unique(data.owners, return_index=True, return_inverse=True)
    return replace(data, users=data.users[first]), place


def _columns(data: History) -> Iterator[tuple[str, str]]:
    """Yield the source and the name of each column whose values are words."""
    yield "log", "item"
    for name, kind in data.further_columns.items():
        if kind == "text" and data.spec.is_used(name):
            yield "log", f"+{name}"
    for column in data.title_table() if "title_table" in data.has else ():
        if column.dtype == pl.String and data.spec.is_used(column.name):
            yield "titles", column.name


def _words(data: History, source: str, column: str) -> pl.DataFrame:
    """Return each `code` of the events with its `value`. A title of "Crime|Drama" has both."""
    if source == "log":
        return data.labels(column).to_frame("value").with_row_index("code").drop_nulls()
    if column not in (table := data.title_table()).columns:
        raise PrimetimeError(f'The title_table has lost its column "{column}". Add it.')
    words = table.select(value=table[column].cast(pl.String).str.split("|")).with_row_index("code")
    return words.explode("value").drop_nulls()


def _counts(data: History, source: str, column: str, values: pl.Series) -> Any:
    """Return the sparse (users, values) numbers of events."""
    from scipy.sparse import csr_array

    coded, row = column if source == "log" else "item", data.column("row")
    words = _words(data, source, column).join(values.to_frame().with_row_index("place"), "value")
    codes = len(data.labels(coded))
    events = csr_array((np.ones(len(row)), (row, data.column(coded))), (len(data.users), codes))
    places = words["code"].to_numpy(), words["place"].to_numpy()
    return (
        events @ csr_array((np.ones(len(words)), places), (codes, len(values)))
    ).sorted_indices()
