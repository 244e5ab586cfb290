"""Features from each further column of the log, such as a price or the device."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.competition.calendar import DAY
from primetime.competition.log.history import changes
from primetime.features import categories
from primetime.features.base import CATEGORY, Array, Builder, Features, History, State
from primetime.features.rates import ratio, user_counts, user_means, user_sums

# The windows in weeks, besides the whole history.
WINDOWS = (1, 4)
_SHARES, _FEW_NUMBERS = 6, 12


class Columns(Builder):
    """A builder of sums, means and last values of numbers, and shares of text's common values.

    Numbers with only a few different values may be codes, so they get shares too. A column of ids,
    such as devices, gives how many different ones a user has.
    """

    needs = ("columns",)
    pretrains = False
    seeded = False
    reads_side_inputs = True
    only_chooses_columns = True

    def fit(self, data: History, cutoff: datetime) -> State:
        kinds = {n: kind for n, kind in data.further_columns.items() if data.spec.is_used(n)}
        # A few blocks of users are enough to show which values are common.
        blocks = [block.latest(26) for block in data.blocks()]
        blocks = blocks[:: -(-len(blocks) // 4)]
        uses, common = {}, []
        for name, kind in kinds.items():
            values, users = _distinct(blocks, name, kind) if kind != "time" else (pl.Series(), [])
            few = kind == "number" and 2 < len(values) <= _FEW_NUMBERS
            is_id = kind == "number" and not few and bool(categories.NAMED_AS_ID.search(name))
            uses[name] = "id" if is_id else kind
            if few or kind == "text" or is_id:
                common.append(categories.common_values(name, values, np.asarray(users)))
        table = pl.DataFrame({"column": list(uses), "use": list(uses.values())})
        return {"columns": table, **categories.as_state(common)}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        row, users = data.column("row"), len(data.users)
        ago = data.slots_ago(data.column("slot"))
        windows: dict[str, Array | slice] = {
            f"_{weeks}w": np.flatnonzero(ago <= weeks * data.slots) for weeks in WINDOWS
        }
        windows[""] = slice(None)
        columns: dict[str, Array] = {}
        for name, use in state["columns"].rows():
            values = data.column(f"+{name}")
            if use == "time":
                days = (data.cutoffs.take(row) - values) / DAY
                columns[f"{name}_last_days_ago"] = _last(row, days, users)
            if use == "number":
                for window, rows in windows.items():
                    own, some = row[rows], values[rows]
                    columns[f"{name}_sum{window}"] = user_sums(own, np.nan_to_num(some), users)
                    columns[f"{name}_mean{window}"] = user_means(own, some, users)
                columns[f"{name}_last"] = _last(row, values, users)
            if use in ("text", "id"):
                known = values > 0 if use == "text" else ~np.isnan(values)
                runs = known & (changes(row) | changes(values))
                pairs = pl.DataFrame({"row": row[runs], "value": values[runs]}).unique()
                columns[f"{name}_different"] = np.bincount(pairs["row"], minlength=users)
            if len(known_values := categories.known_values(state, name)):
                codes = _codes(data, name, use, known_values)
                columns |= _shares(name, known_values, row, codes, windows, users)
                columns |= (
                    {f"{name}_last{CATEGORY}": _last(row, codes, users)} if use != "number" else {}
                )
        return Features(data.users, columns)


def _distinct(blocks: list[History], name: str, kind: str) -> tuple[pl.Series, Array]:
    """Return a column's distinct values, and how many users have each."""
    pairs = pl.concat(
        pl.DataFrame({"row": block.column("row"), "value": block.column(f"+{name}").astype(float)})
        .unique()
        .drop_nans()
        for block in blocks
    )
    counts = pairs.group_by("value").len()
    values = counts["value"]
    if kind == "text":
        values = blocks[0].text(f"+{name}", values.cast(pl.Int64))
    return values, counts["len"].to_numpy()


def _codes(data: History, name: str, use: str, known: pl.Series) -> Array:
    """Return each event's code among the `known` values, or NaN."""
    values = data.column(f"+{name}")
    if use == "text":
        return categories.codes_of(data.labels(f"+{name}"), known).take(values)
    numbers = known.cast(pl.Float64).to_numpy()
    order = numbers.argsort()
    place = order.take(numbers[order].searchsorted(values), mode="clip")
    return np.where(numbers.take(place) == values, place, np.nan)


def _shares(
    name: str,
    known: pl.Series,
    row: Array,
    codes: Array,
    windows: dict[str, Array | slice],
    users: int,
) -> dict[str, Array]:
    """Return the share of each user's events that have each of the most common values."""
    columns, place = {}, np.fmin(codes, _SHARES).astype(np.int64)
    for window in list(windows)[1:]:
        own = row[windows[window]]
        cells = own.astype(np.int64) * (_SHARES + 1) + place[windows[window]]
        counts = np.bincount(cells, minlength=users * (_SHARES + 1)).reshape(users, -1)
        for code, value in enumerate(known[:_SHARES]):
            share = ratio(counts[:, code], user_counts(own, users))
            columns[f"{name}_share_{value.removesuffix('.0')}{window}"] = share
    return columns


def _last(row: Array, values: Array, users: int) -> Array:
    """Return each user's latest value that is not missing."""
    last, known = np.full(users, np.nan), ~np.isnan(values)
    row, values = (row, values) if known.all() else (row[known], values[known])
    ends = np.roll(changes(row), -1)
    last[row[ends]] = values[ends]
    return last
