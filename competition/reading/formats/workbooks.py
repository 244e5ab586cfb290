"""Read the sheet of a spreadsheet that has the wanted columns."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from primetime.competition.reading.formats.delimited import TextTable, open_text
from primetime.competition.reading.tables import CUT_OFF, EmptyError, Request, Table
from primetime.runtime.errors import PrimetimeError

MOST_BYTES, MOST_CELLS = 1_000_000_000, 60_000_000
_DIMENSION = rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"'
# A duration or a time of day is stored as a moment shortly after this one.
_DAY_ZERO, _NEAR_DAY_ZERO = pl.datetime(1899, 12, 31), r"^(1899-12-31|1900-0[12]-\d\d) \d\d:"


def open_workbook(path: Path, request: Request) -> Table:
    """Open a sheet as delimited text, whose lines are numbered as the sheet's rows are."""
    import fastexcel

    _check_size(path, request.name)
    try:
        book = fastexcel.read_excel(path.read_bytes())
        name = _chosen_sheet(book, request)
        sheet = _cells(book, name)
        sheet = sheet.with_columns(_as_shown(book, name, sheet, at) for at in range(sheet.width))
    except fastexcel.FastExcelError:
        raise PrimetimeError(f"{request.name} is not a whole workbook. {CUT_OFF}") from None
    return replace(_as_table(sheet, request), counts_rows=True)


def _check_size(path: Path, name: str) -> None:
    """Refuse a workbook that is too large to hold, from what it says about itself."""
    size, cells = path.stat().st_size, 0
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            for sheet in (n for n in archive.namelist() if n.startswith("xl/worksheets/sheet")):
                with archive.open(sheet) as file:
                    if found := re.search(_DIMENSION, file.read(4096)):
                        letters = enumerate(reversed(found[1]))
                        width = sum((letter - 64) * 26**place for place, letter in letters)
                        cells = max(cells, width * int(found[2]))
    if size > MOST_BYTES or cells > MOST_CELLS:
        raise PrimetimeError(
            f"{name} is too large for a workbook: the limit is {MOST_BYTES // 10**6:,} MB "
            f"unpacked, and {MOST_CELLS:,} cells a sheet. Save the sheet as CSV."
        )


def _cells(book: Any, sheet: str, rows: int | None = None) -> pl.DataFrame:
    return pl.DataFrame(
        book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes="string")
    )


def _as_table(sheet: pl.DataFrame, request: Request) -> TextTable:
    sheet.write_csv(copy := request.scratch / "sheet.csv", include_header=False)
    return open_text(copy, request)


def _chosen_sheet(book: Any, request: Request) -> str:
    if len(book.sheet_names) == 1:
        return str(book.sheet_names[0])
    fits = {}
    for name in book.sheet_names:
        if len(first := _cells(book, name, 60)) > 1:
            try:
                header = _as_table(first, request).header
            except PrimetimeError:
                continue
            fits[name] = request.fit(header), len(first)
    if not fits:
        raise EmptyError(f"{request.name} is empty. Download or save it again.")
    best = max(fits, key=fits.__getitem__)
    if len(same := [name for name in fits if fits[name][0] == fits[best][0] > 0]) > 1:
        raise PrimetimeError(
            f'{request.name}: the sheets "{same[0]}" and "{same[1]}" could each be the table. '
            "Save each sheet that is to be read as a file of its own."
        )
    return str(best)


def _as_shown(book: Any, name: str, sheet: pl.DataFrame, at: int) -> pl.Expr:
    """Return a column with its durations as h:mm:ss, and its rounded numbers as 1.2E+18."""
    column, cell = sheet[:, at], pl.nth(at)
    if column.str.starts_with("1899-12-31 ").any():
        span = cell.str.to_datetime("%F %T%.f", strict=False) - _DAY_ZERO
        clock = pl.format("{}{}", span.dt.total_hours(), cell.str.slice(13))
        return (
            pl.when(cell.str.contains(_NEAR_DAY_ZERO))
            .then(clock)
            .otherwise(cell)
            .alias(column.name)
        )
    is_long = column.str.contains(r"^\d{16,}$").fill_null(False)
    long = column.filter(is_long)
    # A spreadsheet keeps 15 digits of a number, and all those of a text.
    if len(long) and (long.str.ends_with("0") | (long.cast(pl.Float64) > 2**53)).all():
        first = book.load_sheet(name, header_row=None, skip_rows=is_long.arg_max(), n_rows=1)
        if pl.DataFrame(first).dtypes[at].is_numeric():
            distinct = long.unique()
            return cell.replace(distinct, [f"{float(number):.14E}" for number in distinct])
    return cell
