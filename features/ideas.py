"""The builders behind an idea from a notebook: a Polars aggregate, or a function of the events."""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar

import numpy as np
import polars as pl

from primetime.features import categories
from primetime.features.base import CATEGORY, Array, Builder, Features, History, State
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.frames import as_polars

# Names that no feature has.
_KEY, _SEEN = " user", " seen"
_TEXT = pl.selectors.by_dtype(pl.String, pl.Categorical, pl.Enum)


class Idea(Builder):
    """A builder whose features are the columns of a table with a row for each user."""

    name: ClassVar[str]
    seeded = False
    only_chooses_columns = True

    @abstractmethod
    def table(self, data: History) -> pl.DataFrame:
        """Return a row for each of `data.users`, in their order, without the user column."""

    def gives_text(self, data: History) -> bool:
        """Try the idea, and return whether any of its columns is text."""
        table = self.table(next(data.blocks()))
        for column in table:
            if not _is_text(column):
                self._numbers(column, data)
        return any(map(_is_text, table))

    def fit(self, data: History, cutoff: datetime) -> State:
        """Learn the codes of text. They differ between cutoffs, so text is not pretrained on."""
        if self.pretrains:
            return {}
        texts = pl.concat(
            (self.table(block).select(_TEXT.cast(pl.String)) for block in data.blocks()),
            how="diagonal",
        )
        common = (categories.common_values(c.name, c, np.ones(len(c))) for c in texts)
        return categories.as_state(common)

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        columns: dict[str, Array] = {}
        for column in self.table(data):
            if _is_text(column) and not self.pretrains:
                known = categories.known_values(state, column.name)
                columns[column.name + CATEGORY] = categories.codes_of(column, known)
            else:
                columns[column.name] = self._numbers(column, data).to_numpy()
        return Features(data.users, columns)

    def _numbers(self, column: pl.Series, data: History) -> pl.Series:
        """Return a column as numbers. A time becomes days before the cutoff, and a span days."""
        kind = column.dtype
        if kind in (pl.Date, pl.Datetime):
            before = data.local_cutoffs - column.cast(pl.Datetime).dt.replace_time_zone(None)
            column, kind = before, before.dtype
        if kind == pl.Duration:
            column = column.dt.total_microseconds() / 86400e6
        elif not (kind.is_numeric() or kind in (pl.Boolean, pl.Null)):
            raise PrimetimeError(
                f'{self.name}: the column "{column.name}" holds {kind}. Expected one value for '
                "each user, as from .sum(), .mean() or .last()."
            )
        numbers = column.cast(pl.Float32)
        # A division by zero gives no value.
        return numbers.set(numbers.is_infinite().fill_null(False), None)


class Aggregate(Idea):
    """A Polars expression that aggregates each user's events. Even `.over` stays within a user."""

    expression: ClassVar[pl.Expr]

    def table(self, data: History) -> pl.DataFrame:
        events = self._events(data)
        try:
            table = events.group_by(_KEY).agg(self.expression)
        except pl.exceptions.PolarsError as error:
            raise PrimetimeError(f"{self.name} cannot be computed: {error}") from None
        places = pl.int_range(len(data.users), dtype=pl.Int32, eager=True).to_frame(_KEY)
        rows = _in_order(table.with_columns(pl.lit(True).alias(_SEEN)), places)
        rows = self._with_silent_users(rows, events.drop(_KEY).clear())
        single = rows.width == 1 and not self.expression.meta.has_multiple_outputs()
        return rows.rename({rows.columns[0]: self.name}) if single else rows

    def _events(self, data: History) -> pl.DataFrame:
        """Return the events with the columns that the expression names, and each one's row.

        "payments.amount" is a further log's column. A name that the log lacks is looked up among
        the row's own columns and its user's.
        """
        used = list(dict.fromkeys(self.expression.meta.root_names()))
        names = {name: name for name in data.log_columns}
        for prefix, log in data.logs.items():
            if any(name.startswith(f"{prefix}.") and name not in names for name in used):
                data, names = log, {f"{prefix}.{name}": name for name in log.log_columns}
                break
        beside = {c.name: c for table in _tables(data, set(used) - set(names)) for c in table}
        for name in set(used) - {*names, *beside}:
            others = [f"{p}.{n}" for p, log in data.logs.items() for n in log.log_columns]
            raise PrimetimeError(
                f"{self.name}: {unknown('column', name, [*names, *beside, *others])}"
            )
        selects = "Selector" in self.expression.meta.serialize(format="json")
        row = pl.Series(_KEY, data.column("row"))
        columns = [
            data.log(own).to_series().alias(n) for n, own in names.items() if selects or n in used
        ]
        return pl.DataFrame(
            [row, *columns, *(beside[n].gather(row) for n in used if n not in names)]
        )

    def _with_silent_users(self, rows: pl.DataFrame, nothing: pl.DataFrame) -> pl.DataFrame:
        """Give users without events the aggregate of no rows: 0 for a count, null for a mean."""
        try:
            empty = nothing.select(self.expression)
        except pl.exceptions.PolarsError:
            empty = pl.DataFrame()
        known = [column for column in empty if len(column) == 1 and column.dtype.is_numeric()]
        return rows.with_columns(
            pl.when(_SEEN).then(column.name).otherwise(column.item()).alias(column.name)
            for column in known
            if column.name in rows.columns and rows[column.name].dtype.is_numeric()
        ).drop(_SEEN)


class Function(Idea):
    """A function from the visible events to a frame with the user column.

    It gets everyone's events, since a user's result may depend on the others'. A further parameter
    that is named `users`, `titles` or after a further log gets that table.
    """

    function: ClassVar[Callable[..., Any]]
    # The results for everyone at the latest cutoffs, which the blocks of one period share.
    _latest: ClassVar[tuple[object, dict[datetime, pl.DataFrame]]] = (None, {})

    def table(self, data: History) -> pl.DataFrame:
        if self._latest[0] != (period := (data.log_key, data.week)):
            type(self)._latest = period, {}
        results, parts, groups = self._latest[1], [], list(data.by_checkpoint())
        for rows in groups:
            if (everyone := rows.everyone()).cutoff not in results:
                results[everyone.cutoff] = self._result(everyone, data)
            result, keys = results[everyone.cutoff], rows.user_ids.to_frame(data.user_column)
            if (item := _item_column(data)) in result.columns:
                keys = keys.with_columns(rows.items.alias(item))
            parts.append(_in_order(result, keys))
        order = np.concatenate([rows.users for rows in groups]).argsort()
        return pl.concat(parts, how="diagonal_relaxed")[order]

    def _result(self, data: History, asking: History) -> pl.DataFrame:
        function, user = type(self).function, data.user_column
        tables: dict[str, Callable[[], pl.DataFrame]] = {n: log.log for n, log in data.logs.items()}
        if "user_table" in data.has:
            tables["users"] = lambda: data.ids.to_frame(user).hstack(data.user_table())
        if "title_table" in data.has:
            titles = data.own_labels("item")
            tables["titles"] = lambda: titles.to_frame().hstack(data.title_table())[1:]
        parameters = list(inspect.signature(function).parameters.values())[1:]
        more = {
            p.name: tables[p.name]()
            for p in parameters
            if p.name in tables and p.default is p.empty
        }
        table = as_polars(function(data.log(), **more), self._its_result)
        keys = [name for name in (user, _item_column(asking)) if name in table.columns]
        if user not in table.columns or table.width <= len(keys):
            raise PrimetimeError(
                f"{self._its_result} has the columns {table.columns}. Expected {user} and at "
                "least one feature."
            )
        if table[keys].is_duplicated().any():
            raise PrimetimeError(
                f"{self._its_result} has several rows for one user. Expected one, as from "
                f'`events.group_by("{user}").agg(...)`.'
            )
        return table

    @property
    def _its_result(self) -> str:
        return f"The result of {self.name}"


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _tables(data: History, wanted: set[str]) -> list[pl.DataFrame]:
    """Return the tables with a row for each of the history's, if any column is wanted of them."""
    if not wanted:
        return []
    return [*([data.user_table()] if "user_table" in data.has else []), data.row_table()]


def _item_column(data: History) -> str:
    """Return the log's name for its titles where rows are pairs, and otherwise nothing."""
    return data.own_labels("item").name if data.is_of_pairs and "item" in data.has else ""


def _in_order(table: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """Return the table's rows for these keys, with nulls for those that it lacks."""
    keys = keys.cast(table[keys.columns].schema, strict=False) if keys.width > 1 else keys
    table = table.cast(keys.schema, strict=False)
    return keys.join(table, keys.columns, "left", maintain_order="left").drop(keys.columns)
