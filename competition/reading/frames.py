"""Read any table that has one row an id: side tables, labels, submissions and folds."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from primetime.competition.reading import cells
from primetime.competition.reading.opening import open_table
from primetime.competition.reading.tables import ROW, EmptyError, Table
from primetime.competition.reading.values.columns import further_columns, typed_column
from primetime.competition.spec import Spec


def read_frame(
    path: Path | Sequence[Path], spec: Spec, id_column: str, as_text: bool = False
) -> pl.DataFrame:
    """Return a table with `id_column` first, as text. A missing or repeated id is refused.

    Each other column is Float64, Date, Datetime in UTC, or String, and with `as_text` always
    String. True and false are 1 and 0.
    """
    with open_table(path, [id_column], spec=spec) as table:
        id_at = table.require(id_column, "Expected a column of ids under that name.")
        table.check_ending()
        others = further_columns(table, [id_at])
        batches = list(table.batches({"id": id_at} | {str(at): at for at in others.values()}))
        if not sum(map(len, batches)):
            raise EmptyError(f"{table.name} has a header but no rows. Save it again.")
        rows = pl.concat(batches)
        frame = {
            id_column: checked_ids(table, rows.select(ROW, id=cells.as_text(rows["id"])), id_at)
        }
        for name, at in others.items():
            frame[name] = (
                cells.tidy_text(rows[str(at)])
                if as_text
                else typed_column(table, at, rows.select(ROW, str(at)), spec)
            )
    return pl.DataFrame(frame)


def checked_ids(table: Table, rows: pl.DataFrame, at: int, of: str = "id") -> pl.Series:
    """Return the column `id`, and stop if one is empty, repeated, or a spreadsheet's total."""
    ids = rows["id"]
    if ids.has_nulls():
        expected = "Expected an id." if of == "id" else f"Expected a {of} id."
        raise table.bad_cell(rows.filter(ids.is_null())[0, ROW], at, None, expected)
    if re.fullmatch(r"(grand )?totals?|sum|\W+", ids[-1], re.IGNORECASE):
        raise table.bad_cell(rows[-1, ROW], at, ids[-1], f"That is no {of}. Remove the row.")
    if len(again := rows.filter(~ids.is_first_distinct())):
        row, repeated = again.row(0)
        first = table.where(rows.filter(ids == repeated)[0, ROW]).removeprefix(f"{table.name}, ")
        each = "for each" if of == "id" else f"a {of}"
        raise table.bad_cell(row, at, repeated, f"That id is also on {first}. Keep one row {each}.")
    return ids
