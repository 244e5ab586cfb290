"""What the table of titles says about a candidate, and how well that suits the user."""

from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.log.known_ahead import snapshot_columns, table_at
from primetime.competition.log.offer import releases
from primetime.competition.log.side_tables import TITLE_TABLE
from primetime.features.base import Array, History, State
from primetime.features.candidates.base import Audience, cells
from primetime.features.categories import NAMED_AS_ID

# A cell such as "Drama|Crime" has several values, of which this many count.
_MOST_VALUES = 4
# Numbers match if they lie in the same of this many equally full ranges.
_RANGES = 8


def learn_attributes(data: History, titles: pl.DataFrame) -> State:
    """Return the tables `attributes`, with each title's own features, and `values`.

    `values` has for each column of the table a title's codes. Titles that share one are alike.
    """
    if not (source := data.side_tables.get(TITLE_TABLE)):
        return {}
    table, released = source.aligned(titles["item"]), source.column("released")
    table = table.drop(snapshot_columns("titles", table.columns, data.spec))
    table = table_at("titles", table, data.spec, data.week, data.cutoff)
    own: dict[str, Any] = {}
    values = {}
    if released:
        own["days_since_release"] = _days_ago(
            releases(data.side_tables, titles["item"]), data.cutoff
        )
    for column in table:
        name = column.name
        if name == released or not data.spec.is_used(name):
            continue
        if column.dtype == pl.String or NAMED_AS_ID.search(name):
            values[name] = codes = _codes(column.cast(pl.String).str.extract_all(r"[^|,;]+"))
            own[f"title_{name}_popularity"] = _mean_of_alike(codes, titles["popularity_7d"])
        else:
            numbers = _days_ago(column, data.cutoff) if column.dtype.is_temporal() else column
            ranges = (numbers.rank("min") - 1) * _RANGES // max(numbers.count(), 1)
            values[name] = _codes(ranges.cast(pl.String).str.split("|"))
            own[f"title_{name}{'_days_ago' if column.dtype.is_temporal() else ''}"] = numbers
    tables = {"attributes": pl.DataFrame(own).cast(pl.Float32), "values": pl.DataFrame(values)}
    return {name: found for name, found in tables.items() if found.width}


def matches(audience: Audience, chosen: Array) -> dict[str, Array]:
    """Return for each column the share of a user's taste that has the chosen titles' values.

    The shares are (users, candidates). For a title with several values, they are the mean.
    """
    from scipy.sparse import csr_array

    found = {}
    for column in audience.state.get("values", ()):
        codes = np.pad(column.to_numpy(), ((0, 1), (0, 0)))
        title, place = np.nonzero(codes)
        shape = len(codes), codes.max() + 1
        has = csr_array((np.ones(len(title), np.float32), (title, codes[title, place])), shape)
        liked = (audience.taste @ has).sorted_indices()
        total = sum(cells(liked, one.take(chosen)) for one in codes.T)
        counts = np.count_nonzero(codes, axis=1).take(chosen)
        found[f"match_{column.name}"] = np.where(counts, total / counts.clip(1), np.nan)
    return found


def _days_ago(dates: pl.Series, cutoff: datetime) -> pl.Series:
    return (cutoff - dates.cast(pl.Datetime("us"))).dt.total_seconds() / 86400


def _codes(lists: pl.Series) -> Array:
    """Return (titles, values) codes of each title's texts, from 1. The code 0 is no value."""
    texts = pl.DataFrame({"text": lists.list.head(_MOST_VALUES)}).with_row_index("title")
    texts = texts.explode("text").with_columns(pl.col("text").str.strip_chars().str.to_lowercase())
    title, place, code = (
        texts.filter(pl.col("text") != "")
        .unique(maintain_order=True)
        .select(
            "title", place=pl.int_range(pl.len()).over("title"), code=pl.col("text").rank("dense")
        )
        .to_numpy()
        .T
    )
    codes = np.zeros((len(lists), place.max(initial=0) + 1), np.int32)
    codes[title, place] = code
    return codes


def _mean_of_alike(codes: Array, popularity: pl.Series) -> Array:
    """Return the mean popularity of the titles that share each title's values, against all's.

    Unlike a code, it means the same at every cutoff, and after the table has been refreshed.
    """
    title, place = np.nonzero(codes)
    code, relative = codes[title, place], popularity.to_numpy() / popularity.mean()
    of_value = (np.bincount(code, relative[title]) + 1) / (np.bincount(code) + 1)
    total, counts = (np.bincount(title, w, len(codes)) for w in (of_value[code], None))
    return np.where(counts, total / counts.clip(1), np.nan)
