"""Call a builder, and check what it returns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.log.outages import without_gaps
from primetime.competition.task import Data
from primetime.features.base import Array, Builder, Features, History, State
from primetime.runtime.errors import PrimetimeError


def fitted(builder: Builder[Any], data: Data, name: str) -> State:
    """Call the builder's `fit`, and return its state after checking it."""
    if isinstance(data, History) and not data.is_of_users and builder.learns_across_users:
        data = data.everyone()
    state = builder.fit(data, data.cutoff) or {}
    if not all(isinstance(table, pl.DataFrame) for table in state.values()):
        raise PrimetimeError(f"{name}: fit must return a dict of Polars DataFrames.")
    return state


def transformed(builder: Builder[Any], state: State, block: Data, name: str) -> Features:
    """Call the builder's `transform`, and return checked features in the block's order.

    Where rows have their own cutoffs, a state that is learned across users is learned again at the
    checkpoint before each.
    """
    if not (isinstance(block, History) and block.has_own_cutoffs and builder.learns_across_users):
        return _checked(builder, state, block, name)
    parts = []
    for rows in block.by_checkpoint():
        everyone = rows.everyone()
        key = everyone.log_key, everyone.cutoff
        if key not in builder.states:
            builder.states[key] = fitted(builder, everyone, name)
        parts.append(_checked(builder, builder.states[key], rows, name))
    return stacked(parts, np.concatenate([part.users for part in parts])).of(block.users)


def _checked(builder: Builder[Any], state: State, block: Data, name: str) -> Features:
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


def stacked(parts: Iterable[Features], users: Array) -> Features:
    """Stack the parts' rows. Only one part needs to be in memory at a time."""
    columns: dict[str, Array] = {}
    at, axes = 0, dict[str, str | None]()
    for part in parts:
        if len(part) == len(users):
            return part
        kinds = {name: (v.shape[1:], v.dtype) for name, v in part.columns.items()}
        columns = columns or {n: np.empty((len(users), *s), kind) for n, (s, kind) in kinds.items()}
        if kinds != {name: (v.shape[1:], v.dtype) for name, v in columns.items()}:
            raise PrimetimeError(
                "A builder must give every block of users the same columns and types."
            )
        for name, values in part.columns.items():
            columns[name][at : at + len(part)] = values
        at, axes = at + len(part), dict(part.axes)
    return Features(users, columns, axes)
