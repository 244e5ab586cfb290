"""Write a table as Parquet, or as CSV in which a spreadsheet finds no formula to run."""

from pathlib import Path

import polars as pl

from primetime.submissions.destination import output_file

SUFFIXES = (".csv", ".parquet")


def write_table(
    table: pl.DataFrame,
    path: Path,
    id_column: str,
    digits: int | None = None,
    is_ours: bool = False,
) -> None:
    """Write a table as Parquet or CSV, according to the path's suffix."""
    with output_file(path, is_ours) as draft:
        if path.suffix.lower() == ".parquet":
            table.write_parquet(draft)
            return
        # A spreadsheet would run a title such as =A1. User ids must still join, so they are escaped
        # only if they could call something.
        text, ids = pl.selectors.string(), pl.selectors.by_name(id_column, require_all=False)
        table.with_columns(
            (text - ids).str.replace(r"(?s)^(\s*[=@]|\s*[-+].*[^\d.])", "'${1}"),
            (text & ids).str.replace(r"^(=|[-+@].*[(|!])", "'${1}"),
        ).write_csv(draft, float_precision=digits)
