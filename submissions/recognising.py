"""Recognise a table that Primetime wrote, after a person has worked on it in a spreadsheet."""

from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.reading import cells
from primetime.competition.reading.opening import open_table
from primetime.competition.reading.tables import ROW


def rows_kept(written: pl.DataFrame, file: Path) -> pl.Series | None:
    """Return whether the file still has each written row, or None if it has rows of another table.

    The first written column holds the ids. The file needs that and one more, and may have others.
    """
    found = _read(file, written.columns)
    ids, *answers = written.columns
    if ids not in found.columns or found.width < 2 or found.is_empty():
        return None
    own, theirs = _plain(written[ids]), _plain(found[ids])
    if cells.plain_integers(own).n_unique() == own.n_unique():
        own, theirs = cells.plain_integers(own), cells.plain_integers(theirs)
    pairs = own.to_frame().with_row_index("own").join(theirs.to_frame().with_row_index("at"), ids)
    for name in filter(found.columns.__contains__, answers):
        pairs = pairs.filter(_are_same(written[name][pairs["own"]], found[name][pairs["at"]]))
    if pairs["at"].n_unique() < len(found):
        return None
    return pl.int_range(len(written), eager=True).is_in(pairs["own"].cast(pl.Int64).implode())


def _read(file: Path, names: list[str]) -> pl.DataFrame:
    """Return those of the named columns that the file has, as text."""
    with open_table(file, names) as table:
        places = {name: at for name in names if (at := table.find(name)) is not None}
        batches = list(table.batches({str(at): at for at in places.values()})) if places else []
    if not batches:
        return pl.DataFrame()
    rows = pl.concat(batches).drop(ROW)
    return pl.DataFrame({name: cells.as_text(rows[str(at)]) for name, at in places.items()})


def _plain(column: pl.Series) -> pl.Series:
    """Return cells as text, without the apostrophe that keeps a spreadsheet from running one."""
    return cells.tidy_text(column).str.strip_prefix("'").fill_null("")


def _are_same(written: pl.Series, found: pl.Series) -> pl.Series:
    """Return whether each cell is the same, but for the zeros and decimals that may be dropped."""
    if not written.dtype.is_float():
        own, theirs = (cells.plain_integers(_plain(c)).str.to_lowercase() for c in (written, found))
        return own == theirs
    values = cells.numbers(found.str.strip_suffix("%"), None).to_numpy()
    values = np.where(found.str.ends_with("%").fill_null(False), values / 100, values)
    # Amounts may be rounded to whole numbers. Chances that are could be anyone's.
    fewest = 0 if np.abs(values).max(initial=0) > 1 else 2
    decimals = next(
        (n for n in range(fewest, 5) if np.allclose(values, values.round(n), 0, 1e-7)), 5
    )
    return pl.Series(np.isclose(written.to_numpy(), values, rtol=1e-6, atol=0.6 / 10**decimals))
