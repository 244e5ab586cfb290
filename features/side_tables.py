"""Features from the side tables: a user's own row, and the rows of the titles they watched."""

from datetime import datetime
from typing import ClassVar

import numpy as np
import polars as pl

from primetime.competition.log.known_ahead import table_at
from primetime.competition.log.side_tables import SideTable
from primetime.competition.reading.values.columns import retyped
from primetime.features import categories
from primetime.features.base import CATEGORY, Array, Builder, Features, History, State
from primetime.features.rates import user_means
from primetime.runtime.errors import PrimetimeError

_SHARES, _HALF_LIFE_WEEKS = 10, 4


class _SideTable(Builder):
    """What the two builders share. A table shows today's values, so neither one pretrains."""

    pretrains = False
    seeded = False
    reads_side_inputs = True
    only_chooses_columns = True

    def table(self, data: History) -> pl.DataFrame:
        return data.user_table()

    def ids(self, data: History) -> pl.Series:
        """Return the id that each row of `table` is for."""
        return data.user_ids

    def source(self, data: History) -> SideTable:
        return data.side_tables[self.needs[0]]

    def whole(self, data: History) -> pl.DataFrame:
        """Return the table as its files have it, with nothing hidden."""
        return self.source(data).frame

    def cutoffs(self, data: History) -> pl.Series:
        """Return the cutoff of each row of `table`."""
        return data.local_cutoffs

    def fit(self, data: History, cutoff: datetime) -> State:
        table = self.table(data)
        used = [name for name in table.columns if data.spec.is_used(name)]
        texts = [name for name in used if table[name].dtype == pl.String]
        common = (categories.common_values(n, table[n], np.ones(len(table))) for n in texts)
        columns = pl.DataFrame({"column": used}, {"column": pl.String})
        is_text = pl.col("column").is_in(pl.Series(texts, dtype=pl.String).implode())
        whole = self.whole(data).select(used)
        filled = [(column.name, _kind(column)) for column in whole if column.count()]
        return {
            "columns": columns.with_columns(is_text=is_text),
            "kinds": pl.DataFrame(filled, {"column": pl.String, "kind": pl.String}, orient="row"),
            **categories.as_state(common),
        }

    def values(self, state: State, data: History) -> dict[str, Array]:
        """Return each column as numbers: codes for text, and days before the cutoff for dates."""
        table, columns = self.table(data), {}
        kinds = dict(state["kinds"].rows()) if "kinds" in state else {}
        for name, is_text in state["columns"].rows():
            if name not in table.columns:
                raise PrimetimeError(f'The {self.needs[0]} has lost its column "{name}". Add it.')
            values = self._as_trained(table[name], "text" if is_text else kinds.get(name), data)
            if is_text and len(known := categories.known_values(state, name)):
                columns[name + CATEGORY] = categories.codes_of(values, known)
            elif values.dtype.is_temporal():
                ago = self.cutoffs(data) - values.cast(pl.Datetime("us"))
                columns[f"{name}_days_ago"] = (ago.dt.total_seconds() / 86400).to_numpy()
            elif not is_text:
                columns[name] = values.cast(pl.Float32, strict=False).to_numpy()
        return columns

    def _as_trained(self, values: pl.Series, kind: str | None, data: History) -> pl.Series:
        """Return a column in its type at training, since a refreshed file may suggest another.

        `kind` is None for a column that was empty then.
        """
        source, name = self.source(data), values.name
        if kind and not source.frame[name].count():
            raise PrimetimeError(
                f"{source.name}: {name} is empty, and the saved models were trained with it. "
                "Fill it, or fit them again."
            )
        if kind in (None, _kind(values)):
            return values
        texts = source.texts[name]
        column = texts if kind == "text" else retyped(texts, str(kind), f"{source.name}: {name}")
        rows = column.gather(source.rows_of(self.ids(data))).to_frame()
        return table_at(f"{source.thing}s", rows, data.spec, data.week, self.cutoffs(data))[name]


def _kind(column: pl.Series) -> str:
    return (
        "text" if column.dtype == pl.String else "time" if column.dtype.is_temporal() else "number"
    )


class UserTable(_SideTable):
    """A builder of each user's row in the table of users."""

    needs: ClassVar[tuple[str, ...]] = ("user_table",)

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        # A set needs a column. Even the gaps in an ignored one could give the label away.
        columns = self.values(state, data) or {"nothing": np.zeros(len(data.users))}
        return Features(data.users, columns)


class RowColumns(UserTable):
    """A builder of the columns that the labels and the test file have for each row."""

    needs = ("row columns",)

    def table(self, data: History) -> pl.DataFrame:
        return data.row_table()

    def whole(self, data: History) -> pl.DataFrame:
        return data.row_table()

    def _as_trained(self, values: pl.Series, kind: str | None, data: History) -> pl.Series:
        return values  # Newer rows are read in the trained types.


class ItemTable(UserTable):
    """A builder of the row's own title's row in the table of titles."""

    needs = ("title_table", "pair")

    def table(self, data: History) -> pl.DataFrame:
        return data.item_table()

    def ids(self, data: History) -> pl.Series:
        return data.items


class TitleTable(_SideTable):
    """A builder of the titles' columns, summed up over what each user watched."""

    needs = ("title_table", "one cutoff")

    def table(self, data: History) -> pl.DataFrame:
        return data.title_table()

    def ids(self, data: History) -> pl.Series:
        return data.labels("item")

    def cutoffs(self, data: History) -> pl.Series:
        return pl.repeat(data.cutoff, len(data.labels("item")), eager=True)

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        row, item, users = data.titles.row, data.titles.item, len(data.users)
        weeks_ago = data.weeks - data.column("slot").take(data.titles.last) / data.slots
        lately = np.exp2(-weeks_ago / _HALF_LIFE_WEEKS)
        latest = np.zeros(users, np.int64)
        latest[data.column("row")] = data.column("item")
        columns = {"titles": np.bincount(row, minlength=users)}
        for name, by_title in self.values(state, data).items():
            values = by_title.take(item)
            if name.endswith(CATEGORY):
                stem = name.removesuffix(CATEGORY)
                for code, value in enumerate(categories.known_values(state, stem)[:_SHARES]):
                    columns[f"{stem}_share_{value}"] = user_means(
                        row, 1.0 * (values == code), users
                    )
            else:
                columns[f"{name}_mean"] = user_means(row, values, users)
                columns[f"{name}_recent_mean"] = user_means(row, values, users, lately)
            columns[f"last_{name}"] = by_title.take(latest)
        return Features(data.users, columns)
