"""Numbers and ids, from cells as people save them."""

import re
from collections.abc import Sequence

import polars as pl

MISSING: tuple[str, ...] = ("na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "--", "nat")
# MySQL writes these for no date.
MISSING += ("0000-00-00", "0000-00-00 00:00:00")
# How a spreadsheet saves a number of twelve digits or more, without its last ones.
ROUNDED_ID = r"^\d([.,]\d+)?E\+0?(1[1-9]|[2-9]\d)$"
_NOBODY = ("NULL", "null", "\\N", "NaN", "N/A", "n/a", "#N/A")
_INTEGER = r"^\+?(-?)0*(\d+?)(?:[.,]0*)?$"
_THOUSANDS_FIRST = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_POINTS_FIRST = r"^[-+]?[1-9]\d{0,2}((\.\d{3}){2,}(,\d*)?|(\.\d{3})+,\d*)$"


def trim(cells: pl.Expr) -> pl.Expr:
    cell = cells.str.strip_chars()
    return pl.when(cell != "").then(cell)


def trimmed(cells: pl.Series) -> pl.Series:
    return cells.to_frame().select(trim(pl.first())).to_series()


def composed(texts: pl.Expr) -> pl.Expr:
    """Join the accents and Hangul that macOS spells in pieces, and make no-break spaces plain."""
    return texts.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def numbers(cells: pl.Series, separator: str | None) -> pl.Series:
    """Return finite floats, or null. In a file separated by commas, "1,234" is 1234."""
    values = cells.cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and values.null_count() > cells.null_count():
        cell = pl.first().str.replace_all("[ \u00a0\u202f']", "").str.replace("\u2212", "-")
        clearly = pl.lit(separator == ",") | cell.str.contains(r",.*[,.]")
        plain = (
            pl.when(cell.str.contains(_THOUSANDS_FIRST) & clearly)
            .then(cell.str.replace_all(",", ""))
            .when(cell.str.contains(_POINTS_FIRST))
            .then(cell.str.replace_all(".", "", literal=True).str.replace(",", "."))
            .otherwise(cell.str.replace(",", "."))
        )
        values = cells.to_frame().select(plain.cast(pl.Float64, strict=False)).to_series()
    finite = values.is_finite()
    return values if finite.all() else values.set(~finite.fill_null(True), None)


def thousands_mark(cells: pl.Series) -> str | None:
    """Return the point or comma that, in a column of 972 and 1.283, can only mark thousands.

    Three digits always follow it, while ten or more cells lack it, and all of those are under 1000.
    """
    for mark, decimal in (".,", ",."):
        marked = cells.str.contains(mark, literal=True)
        grouped = rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{decimal}]\d*)?$"
        if marked.any() and cells.filter(marked).str.contains(grouped).all():
            others = numbers(cells.filter(~marked), None).drop_nulls()
            if len(others) >= 10 and (others.abs() < 1000).all():
                return mark
    return None


def ungrouped(cells: pl.Series) -> pl.Series:
    """Return a whole column of text without its `thousands_mark`."""
    mark = thousands_mark(cells)
    return cells.str.replace_all(mark, "", literal=True) if mark else cells


def whole_numbers(columns: Sequence[pl.Series], separator: str | None) -> list[pl.Series]:
    """Read a file's columns of counts. A cell that could be 622 or 622,000 becomes null.

    The other counts show whether a mark groups thousands (12.345, 1.000.000) or not (1234.000).
    """
    every = pl.concat(columns).drop_nulls()
    for mark in ".,":
        marked = every.filter(every.str.contains(mark, literal=True))
        either = rf"^[1-9]\d{{0,2}}[{mark}]\d{{3}}$"
        if not len(open_to_both := marked.filter(marked.str.contains(either))):
            continue
        grouped = marked.str.contains(rf"[{mark}]\d{{3}}[.,]\d").any()
        decimal = marked.str.contains(
            rf"^((0|\d{{4,}})[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))$"
        ).any()
        if not grouped and not decimal:
            fractions = not open_to_both.str.ends_with("000").all()
            # JSON and Parquet hold real fractions. Text has none in a count.
            decimal = fractions and mark == "." and separator is None
            few = mark == separator and len(open_to_both) < 10
            grouped = not decimal and (fractions or few or len(open_to_both) < len(every) / 10)
        cell = pl.first()
        meant = (
            None
            if grouped == decimal
            else cell.str.replace(mark, "" if grouped else ".", literal=True)
        )
        plain = pl.when(cell.str.contains(either)).then(meant).otherwise(cell)
        columns = [column.to_frame().select(plain).to_series() for column in columns]
    return [numbers(column, separator) for column in columns]


def two_meanings(cell: object) -> str | None:
    """Return the advice for a count that `whole_numbers` left open, and None for other cells."""
    if not (found := re.fullmatch(r"(\d+)[.,](\d{3})", str(cell))):
        return None
    return (
        f"That could be {found[1]} or {found[1]}{found[2]}, and the other counts do not show "
        "which. Save the counts without decimals and without marks for thousands."
    )


def is_missing(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.to_lowercase().is_in(MISSING).fill_null(True)


def as_text(cells: pl.Series) -> pl.Series:
    """Return ids as text, whatever type a Parquet file gave them."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Decimal:
        return cells.cast(pl.String).str.replace(r"\.0*$|(\.\d*[1-9])0+$", "$1")
    return cells.cast(pl.String)


def tidy_text(cells: pl.Series) -> pl.Series:
    """Return cells of any type as a column of text holds them."""
    return as_text(cells).to_frame().select(trim(composed(pl.first()))).to_series()


def without_nulls(ids: pl.Series) -> pl.Series:
    """Turn the ways to spell "nobody" into null, so that they do not become one very busy user."""
    spelled = ids.is_in(_NOBODY).fill_null(False)
    return ids.set(spelled, None) if spelled.any() else ids


def plain_integers(labels: pl.Series) -> pl.Series:
    """Turn 7, 007 and 7.0 all into 7, and leave other text as it is."""
    return labels.str.replace(_INTEGER, "${1}${2}")


def id_numbers(ids: pl.Series) -> pl.Series:
    """Return integers that are equal where the ids are, for ids too many to list. Missing is 0."""
    ids = ids if ids.dtype.is_integer() else as_text(ids)
    values = ids.cast(pl.Int64, strict=False)
    if values.null_count() > ids.null_count():
        ids = trimmed(ids.cast(pl.String))
        values = plain_integers(ids).cast(pl.Int64, strict=False)
        hashes = pl.select(pl.when(ids.is_not_null()).then(ids.hash().reinterpret(signed=True)))
        values = values.fill_null(hashes.to_series())
    return (values + 1).fill_null(0)


def id_keys(files: Sequence[pl.Series]) -> list[pl.Series]:
    """Return what each file's ids are matched by.

    7, 007 and 7.0 are one id only if all ids are integers and no two in one file would merge.
    """
    if all(_are_plain(ids) for ids in files):
        return list(files)
    if all(ids.str.contains(_INTEGER).all() for ids in files):
        keys = [plain_integers(ids) for ids in files]
        if all(key.n_unique() == ids.n_unique() for key, ids in zip(keys, files, strict=True)):
            return keys
    return list(files)


def _are_plain(ids: pl.Series) -> bool:
    return ids.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(ids).all()


def in_id_order(keys: pl.Series) -> pl.Series:
    """Return the distinct ids, shortest first, which puts integers in the order of their values."""
    frame = keys.unique().to_frame("key")
    return frame.sort(pl.col("key").str.len_bytes(), "key").to_series()


def plain_ids(ids: pl.Series) -> pl.Series:
    """Return the ids as integers, where that loses nothing of their spelling."""
    return ids.cast(pl.Int64) if _are_plain(ids) else ids


def typed_ids(ids: pl.Series, kind: pl.DataType | None) -> pl.Series:
    """Return text ids in the type that they came in, or else as `plain_ids` does."""
    if kind is not None and (typed := ids.cast(kind, strict=False)).cast(pl.String).equals(ids):
        return typed
    return plain_ids(ids)
