"""Read a file that lists rows: an id, a user, and perhaps a cutoff, an item and own columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition import limits
from primetime.competition.clocks import to_moments
from primetime.competition.column_names import column_key
from primetime.competition.horizon_spec import HorizonSpec
from primetime.competition.reading import cells
from primetime.competition.reading.answers import Cells
from primetime.competition.reading.frames import checked_ids
from primetime.competition.reading.grids import Grid
from primetime.competition.reading.opening import open_table
from primetime.competition.reading.tables import ROW, EmptyError, Table
from primetime.competition.reading.values.columns import (
    further_columns,
    required_times,
    retyped,
    typed_column,
)
from primetime.competition.scoring.metrics import Array
from primetime.competition.spec import SPEC_FILE
from primetime.runtime.errors import PrimetimeError


@dataclass(frozen=True)
class RowFile:
    """A file's rows, in its order.

    `keys` has `id`, `user`, and where the competition has them `cutoff` and `item`. `columns` are
    the further ones, typed, and `texts` the same as they are spelled. `id_column` is the header's
    name for the ids.
    """

    name: str
    id_column: str
    keys: pl.DataFrame
    columns: pl.DataFrame
    texts: pl.DataFrame
    labels: Grid | None = None

    def with_columns_of(self, schema: pl.Schema, source: str, timezone: str) -> "RowFile":
        """Return the file with exactly these further columns, in these types."""
        own = {column_key(name): name for name in self.columns.columns}
        if missing := [name for name in schema if column_key(name) not in own]:
            raise PrimetimeError(
                f"{self.name} lacks {', '.join(missing)}, which {source} has. A model cannot use "
                f"what the rows to predict lack. Add it, or name it in ignore in {SPEC_FILE}."
            )

        def column(name: str, kind: pl.DataType) -> pl.Series:
            typed, text = (each[own[column_key(name)]] for each in (self.columns, self.texts))
            if kind == pl.String:
                return text
            if typed.dtype == pl.Date and kind == pl.Datetime:
                return to_moments(typed.cast(pl.Datetime("us")), timezone).cast(kind)
            if typed.dtype.is_temporal() == kind.is_temporal() and typed.dtype != pl.String:
                return typed
            held = "time" if kind.is_temporal() else "number"
            return retyped(text, held, f"{self.name}: {name}").cast(kind)

        return replace(
            self, columns=pl.DataFrame({n: column(n, kind) for n, kind in schema.items()})
        )


def header_of(paths: Sequence[Path], spec: HorizonSpec) -> list[str]:
    """Return the names of the files' columns."""
    with open_table(paths, [spec.columns.user], spec=spec) as table:
        return list(further_columns(table, ()))


def read_rows(
    paths: Sequence[Path],
    spec: HorizonSpec,
    answer: tuple[str, Callable[[Cells], Array]] | None = None,
) -> RowFile:
    """Read the rows. For a labels file, `answer` is its column's name and how to parse that."""
    names = {"user": spec.columns.user, "id": spec.rows.id or spec.columns.user}
    names |= {role: name for role in ("cutoff", "item") if (name := getattr(spec.rows, role))}
    names |= {"answer": answer[0]} if answer else {}
    with open_table(paths, list(names.values()), spec=spec) as table:
        places = {role: table.require(name, _fix(role)) for role, name in names.items()}
        table.check_ending()
        further = further_columns(table, list(places.values()))
        further = {name: at for name, at in further.items() if spec.is_used(name)}
        wanted = {str(at): at for at in {*places.values(), *further.values()}}
        if not len(rows := pl.concat([*table.batches(wanted)] or [pl.DataFrame()])):
            raise EmptyError(f"{table.name} has a header but no rows. Save it again.")
        limits.check(len(rows), limits.ROWS, "rows", "Split them over several folders.")

        def cells_of(role: str) -> Cells:
            return Cells(table, at := places[role], rows[ROW], cells.as_text(rows[str(at)]))

        keys: dict[str, pl.Series] = {
            role: _filled(cells_of(role)) for role in ("user", "item") if role in places
        }
        keys["id"] = _ids(table, cells_of("id"), is_user=not spec.rows.id)
        if (at := places.get("cutoff")) is not None:
            keys["cutoff"] = required_times(table, at, rows.select(ROW, str(at)), spec)
        typed = {
            n: typed_column(table, at, rows.select(ROW, str(at)), spec) for n, at in further.items()
        }
        texts = {name: cells.tidy_text(rows[str(at)]) for name, at in further.items()}
        id_column, labels = table.header[places["id"]].strip(), None
        if answer:
            column = cells_of("answer")
            header = ((id_column, -1), (table.header[column.at].strip(), 0))
            labels = Grid(table.name, keys["id"], answer[1](column)[:, None], header, column.names)
    return RowFile(
        table.name, id_column, pl.DataFrame(keys), pl.DataFrame(typed), pl.DataFrame(texts), labels
    )


def _fix(role: str) -> str:
    section = "columns" if role == "user" else "rows"
    return f'Name the right one in {SPEC_FILE}, under [{section}]: {role} = "...".'


def _filled(column: Cells) -> pl.Series:
    column.require(np.asarray(cells.without_nulls(column.texts).is_not_null()), "Expected an id.")
    return column.texts


def _ids(table: Table, column: Cells, is_user: bool) -> pl.Series:
    try:
        return checked_ids(table, pl.DataFrame({ROW: column.rows, "id": column.texts}), column.at)
    except PrimetimeError as error:
        if not (is_user and column.texts.is_duplicated().any()):
            raise
        raise PrimetimeError(
            f"{error} If a user has several rows, name the column that tells them apart in "
            f'{SPEC_FILE}, under [rows]: id = "...".'
        ) from None
