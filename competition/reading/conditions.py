"""Find the rows of a log that meet `where`, an SQL condition on the file's own columns."""

import re
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.clocks import to_clocks
from primetime.competition.reading import cells
from primetime.competition.reading.tables import POLARS_ERRORS, ROW, EmptyError, Table
from primetime.competition.reading.values.columns import typed_column
from primetime.competition.spec import SPEC_FILE, Spec
from primetime.runtime.errors import PrimetimeError

_EXAMPLE = """A condition looks like "event = 'purchase' and price > 0"."""
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
# These would let a row depend on other rows, later ones among them.
_ACROSS_ROWS = r"(?i)\bselect\b|\b(over|avg|count|sum|min|max|median|first|last|quantile\w*)\s*\("
_MOST_TRIALS, _SHOWN_VALUES = 500, 6


def rows_meeting(table: Table, spec: Spec, required: list[int]) -> tuple[NDArray[np.bool_], int]:
    """Return a mask, by `ROW`, of the rows that meet `where`, and how many do not.

    `required` are the positions of the user and the time, which tell events from empty rows.
    """
    condition = spec.where or ""
    columns = _named_columns(table, condition)
    used = {str(at): at for at in (*required, *columns.values())}
    own = [pl.col(str(at)).alias(f"+{name}") for name, at in columns.items()]
    batches = [batch.select(ROW, *own) for batch in table.batches(used, dropped=lambda rows: None)]
    if not sum(map(len, batches)):
        return np.zeros(0, bool), 0
    rows = pl.concat(batches)
    readings = [
        _readings(name, table, at, rows.select(ROW, f"+{name}"), spec)
        for name, at in columns.items()
    ]
    meets = _evaluated(table, condition, readings)
    if not meets.any():
        found = " ".join(_commonest(column) for column, *_ in readings)
        raise EmptyError(f"{_heading(table, condition)} No row meets it. {found}")
    mask = np.zeros(rows[-1, ROW] + 1, bool)
    mask[rows[ROW].filter(meets).to_numpy()] = True
    return mask, int((~meets).sum())


def _named_columns(table: Table, condition: str) -> dict[str, int]:
    """Return the position of each column in the condition, under the name that it has there."""
    if re.search(_ACROSS_ROWS, re.sub(_QUOTED, "", condition)):
        raise _refusal(table, condition, "It may only look at the row's own cells.")
    try:
        names = pl.sql_expr(condition).meta.root_names()
    except POLARS_ERRORS as error:
        raise _refusal(table, condition, _cause(error)) from None
    if not names:
        raise _refusal(table, condition, "It names no column.")
    fix = (
        f'{SPEC_FILE} has where = "{condition}". There, text stands in single quotes, and a '
        "column's name with a space or a dot in double quotes."
    )
    return {name: table.require(name, fix) for name in names}


def _readings(name: str, table: Table, at: int, rows: pl.DataFrame, spec: Spec) -> list[pl.Series]:
    """Return the column in each type that the condition may mean, the plainest first.

    Digits may be a code, as in `invoice like 'C%'`, and must work in a file that has no letter.
    """
    condition, column = spec.where or "", typed_column(table, at, rows, spec).alias(name)
    compared = rf"""(?i)\b{re.escape(name)}["`]?\s*(<=?|>=?|(not\s+)?between)\s*"""
    if column.null_count() == len(column):
        return [pl.repeat(None, len(column), eager=True).alias(name)]
    if column.dtype.is_temporal():
        if re.search(rf"{compared}\d", condition):
            cause = f"{name} holds times. Compare it with one such as '2024-03-25 13:30'."
            raise _refusal(table, condition, cause)
        if column.dtype == pl.Date:
            return [column.cast(pl.Datetime("us"))]
        return [to_clocks(column.dt.epoch("us"), spec.timezone).alias(name)]
    if column.dtype == pl.String:
        return [column]
    found = [column, column.cast(pl.Boolean)] if column.is_in([0.0, 1.0]).all() else [column]
    # As text, 9 would come after '10'.
    if "'" in condition and not re.search(f"{compared}'", condition):
        found.append(cells.tidy_text(rows[f"+{name}"]).alias(name))
    return found


def _evaluated(table: Table, condition: str, readings: list[list[pl.Series]]) -> pl.Series:
    """Return the condition's value for each row, under the first types with which it has one."""
    causes = []
    for _, columns in zip(range(_MOST_TRIALS), product(*readings), strict=False):
        try:
            meets = pl.DataFrame(columns).sql(f"select ({condition}\n) from self").to_series()
        except POLARS_ERRORS as error:
            causes.append(_cause(error))
            continue
        if meets.dtype in (pl.Boolean, pl.Null):
            return meets.cast(pl.Boolean).fill_null(False)
        causes.append("That is not true or false for each row.")
    odd_cells = (_odd_cell(column) for column, *_ in readings if column.dtype == pl.String)
    raise _refusal(table, condition, " ".join([causes[0], *filter(None, odd_cells)]))


def _odd_cell(texts: pl.Series) -> str | None:
    """Return a sentence on the cell that makes text of a column that is mostly numbers."""
    given = texts.filter(~cells.is_missing(texts))
    odd = given.filter(cells.numbers(given, None).is_null())
    if 0 < len(odd) < len(given) / 2:
        return f'{texts.name} is text, since a cell of it is "{odd[0][:60]}".'
    return None


def _commonest(column: pl.Series) -> str:
    counts = column.drop_nulls().alias("value").value_counts()
    values = counts.sort("count", "value", descending=[True, False])["value"].head(_SHOWN_VALUES)
    shown = [f"'{value[:40]}'" if isinstance(value, str) else str(value) for value in values]
    end = ", ..." if len(counts) > len(shown) else "."
    return f"{column.name} holds {', '.join(shown) or 'nothing'}{end}"


def _cause(error: BaseException) -> str:
    return f"That cannot be computed: {str(error).splitlines()[0].rstrip('.')}."


def _heading(table: Table, condition: str) -> str:
    return f'{table.name}: where is "{condition}" in {SPEC_FILE}.'


def _refusal(table: Table, condition: str, cause: str) -> PrimetimeError:
    return PrimetimeError(f"{_heading(table, condition)} {cause} {_EXAMPLE}")
