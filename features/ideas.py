"""The builders behind an idea from a notebook: a Polars aggregate, or a function of the events."""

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
            before = pl.Series([data.cutoff]) - column.cast(pl.Datetime).dt.replace_time_zone(None)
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
        user, used = data.user_column, self.expression.meta.root_names()
        for name in set(used) - set(data.log_columns):
            raise PrimetimeError(f"{self.name}: {unknown('column', name, data.log_columns)}")
        selects = "Selector" in self.expression.meta.serialize(format="json")
        events = data.log() if selects else data.log(*dict.fromkeys([user, *used]))
        key = pl.col(user).alias(_KEY)
        try:
            table = events.group_by(key).agg(self.expression)
        except pl.exceptions.PolarsError as error:
            raise PrimetimeError(f"{self.name} cannot be computed: {error}") from None
        rows = _in_order(table.with_columns(pl.lit(True).alias(_SEEN)), _KEY, data)
        rows = self._with_silent_users(rows, events.clear())
        single = rows.width == 1 and not self.expression.meta.has_multiple_outputs()
        return rows.rename({rows.columns[0]: self.name}) if single else rows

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

    It gets everyone's events, since a user's result may depend on the others'.
    """

    function: ClassVar[Callable[[pl.DataFrame], Any]]
    # The latest result for everyone, which the blocks of one cutoff share.
    _latest: ClassVar[tuple[History, pl.DataFrame] | None] = None

    def table(self, data: History) -> pl.DataFrame:
        latest = self._latest
        if not (latest and data.has_log_of(latest[0]) and data.cutoff == latest[0].cutoff):
            # A history that was never read holds none of its events in memory.
            latest = type(self)._latest = data.everyone(), self._result(data.everyone())
        return _in_order(latest[1], data.user_column, data)

    def _result(self, data: History) -> pl.DataFrame:
        table, user = as_polars(type(self).function(data.log()), self._its_result), data.user_column
        if user not in table.columns or table.width < 2:
            raise PrimetimeError(
                f"{self._its_result} has the columns {table.columns}. Expected {user} and at "
                "least one feature."
            )
        if table[user].is_duplicated().any():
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


def _in_order(table: pl.DataFrame, key: str, data: History) -> pl.DataFrame:
    """Return the table's rows for `data.users`, with nulls for those that it lacks."""
    users = data.ids.to_frame(key)
    table = table.with_columns(pl.col(key).cast(users[key].dtype, strict=False))
    return users.join(table, key, "left", maintain_order="left").drop(key)
