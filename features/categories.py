"""The common values of text columns, as a builder keeps them in its state."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from primetime.features.base import CATEGORY, Array, State

TABLE = "categories"
# A column of numbers with such a name holds codes.
NAMED_AS_ID = re.compile(r"(^|[\W_])(id|ID|Id)$|[a-z](ID|Id)$")
# A value needs this many users or titles to count, so that an id is never learned by heart.
FEWEST, MOST = 5, 250
_SCHEMA = {"column": pl.String, "value": pl.String, "code": pl.UInt32}


def common_values(column: str, values: pl.Series, counts: Array) -> pl.DataFrame:
    """Return the `column`, `value` and `code` of the common values, from code 0 on."""
    table = pl.DataFrame({"value": values.cast(pl.String), "count": counts}).drop_nulls()
    kept = table.group_by("value").sum().filter(pl.col("count") >= FEWEST)
    ranked = kept.sort("count", "value", descending=[True, False]).head(MOST).with_row_index("code")
    return ranked.select(column=pl.lit(column), value="value", code="code")


def as_state(tables: Iterable[pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Return the tables of `common_values` as a builder's state."""
    return {TABLE: pl.concat([pl.DataFrame(schema=_SCHEMA), *tables])}


def known_values(state: State, column: str) -> pl.Series:
    """Return a column's common values, in the order of their codes."""
    return state[TABLE].filter(column=column)["value"]


def codes_of(values: pl.Series, known: pl.Series) -> Array:
    """Return each value's code. A rare, new or missing value gets NaN."""
    codes = pl.int_range(len(known), eager=True).cast(pl.Float32)
    found = values.cast(pl.String).replace_strict(
        known, codes, default=None, return_dtype=pl.Float32
    )
    return np.asarray(found.to_numpy())


def texts(state: State, feature: str) -> list[str]:
    """Return the text of each code of a built-in category column, and nothing for another."""
    if TABLE not in state or not feature.endswith(CATEGORY):
        return []
    name = feature.removesuffix(CATEGORY)
    columns = (name, name.removeprefix("last_"), name.removesuffix("_last"))
    return next((found.to_list() for c in columns if len(found := known_values(state, c))), [])
