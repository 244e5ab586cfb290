"""Call a builder, and check what it returns."""

from typing import Any

import numpy as np
import polars as pl

from primetime.competition.log.outages import without_gaps
from primetime.competition.task import Data
from primetime.features.base import Builder, Features, History, State
from primetime.runtime.errors import PrimetimeError


def fitted(builder: Builder[Any], data: Data, name: str) -> State:
    """Call the builder's `fit`, and return its state after checking it."""
    state = builder.fit(data, data.cutoff) or {}
    if not all(isinstance(table, pl.DataFrame) for table in state.values()):
        raise PrimetimeError(f"{name}: fit must return a dict of Polars DataFrames.")
    return state


def transformed(builder: Builder[Any], state: State, block: Data, name: str) -> Features:
    """Call the builder's `transform`, and return features in block order and in the stored
    types.
    """
    features = builder.transform(state, block, block.cutoff)
    if not isinstance(features, Features) or not np.array_equal(
        np.sort(features.users), block.users
    ):
        raise PrimetimeError(f"{name}: transform must return Features for data.users.")
    columns = {}
    for column, given in features.columns.items():
        values = np.asarray(given)
        if not block.allows(values.shape, builder.axis) or values.dtype.kind not in "biuf":
            raise PrimetimeError(
                f'{name}: column "{column}" holds {values.dtype} of shape {values.shape}. '
                f"Expected numbers of the shape {block.shapes}."
            )
        columns[column] = values = values.astype(_kept_as(values.dtype), copy=False)
        if values.ndim == 3 and isinstance(block, History):
            columns[column] = without_gaps(values, block.missing)
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise PrimetimeError(f'{name}: column "{column}" is infinite. Use NaN for no value.')
    checked = builder.named(features.users, columns)
    return checked if np.array_equal(features.users, block.users) else checked.of(block.users)


def _kept_as(kind: np.dtype[Any]) -> str:
    return "u1" if kind in (np.bool_, np.uint8) else "<i4" if kind == np.int32 else "<f4"
