"""Number a column's distinct cells, so that text is cleaned and matched once, not in each row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.reading import cells

Codes = NDArray[np.uint32]

# Looking up an integer of so many digits is twice as fast as hashing its text.
SMALL_INTEGER = r"\d{1,6}"
_INTEGERS, _NO_CODE = 10**7, 2**32 - 1


class Coder:
    """Gives each spelling in one column of one file a code. `clean` makes it a label, or null."""

    def __init__(self, clean: Callable[[pl.Series], pl.Series]) -> None:
        self._clean = clean
        self.kind: pl.DataType = pl.Categorical(pl.Categories.random())
        # Polars forgets the codes once no series has this type.
        self._empty = pl.Series([""], dtype=self.kind)
        self._found: list[pl.DataFrame] = []
        self._of_integer = np.zeros(0, np.uint32)
        self._seen = np.zeros(0, bool)
        self._blank = np.zeros(0, bool)
        self._rows = np.zeros(0, np.int64)
        self._latest: tuple[Codes, NDArray[np.int64]] = (np.zeros(0, np.uint32), self._rows)

    def __call__(self, column: pl.Series) -> Codes:
        numbers = _small_integers(column)
        codes = self._codes(column) if numbers is None else self._looked_up(numbers)
        self._latest = codes, np.bincount(codes, minlength=len(self._seen))
        if more := len(self._latest[1]) - len(self._seen):
            self._seen, self._blank, self._rows = (
                np.pad(kept, (0, more)) for kept in (self._seen, self._blank, self._rows)
            )
        if len(new := np.flatnonzero((self._latest[1] > 0) & ~self._seen)):
            code = pl.Series(new.astype(np.uint32))
            label = self._clean(cells.trimmed(code.cat.to(self.kind).cast(pl.String)))
            self._seen[new], self._blank[new] = True, label.is_null().to_numpy()
            self._found.append(pl.DataFrame({"code": code, "label": label}))
        return codes

    def is_blank(self, codes: Codes) -> NDArray[np.bool_]:
        return self._blank.take(codes) if self._blank.any() else np.zeros(len(codes), bool)

    def keep(self, codes: Codes) -> NDArray[np.unsignedinteger]:
        """Count the rows that are kept, and return their codes in the narrowest type."""
        latest, counts = self._latest
        self._rows += counts if codes is latest else np.bincount(codes, minlength=len(self._rows))
        return codes.astype(np.min_scalar_type(len(self._rows)), copy=False)

    def _looked_up(self, numbers: NDArray[Any]) -> Codes:
        """Return the codes of integers, each of which is spelled only the first time."""
        if (more := int(numbers.max()) + 1 - len(self._of_integer)) > 0:
            self._of_integer = np.pad(self._of_integer, (0, more), constant_values=_NO_CODE)
        codes = self._of_integer.take(numbers)
        if codes.max() == _NO_CODE:
            new = pl.Series(numbers[codes == _NO_CODE]).unique().sort()
            self._of_integer[new.to_numpy()] = self._codes(new)
            codes = self._of_integer.take(numbers)
        return codes

    def _codes(self, column: pl.Series) -> Codes:
        coded = column if column.dtype == self.kind else cells.as_text(column).cast(self.kind)
        return (
            (coded.fill_null(self._empty) if coded.has_nulls() else coded).to_physical().to_numpy()
        )

    def table(self) -> pl.DataFrame:
        """Return `code`, `label` and `rows` of the codes that were kept. Two may share a label."""
        found = pl.concat(self._found)
        return found.with_columns(rows=self._rows[found["code"].to_numpy()]).filter(
            pl.col("rows") > 0
        )


def _small_integers(column: pl.Series) -> NDArray[Any] | None:
    """Return a column as integers if they are small, and none is spelled as 007 or +7 is."""
    if column.dtype == pl.String and len(column) and str(column[0]).isdigit():
        if ((column < "1") & (column != "0")).any():
            return None
        column = column.cast(pl.Int32, strict=False)
    if column.dtype not in (pl.UInt8, pl.Int32, pl.Int64) or column.has_nulls() or not len(column):
        return None
    numbers = column.to_numpy()
    return numbers if numbers.min() >= 0 and numbers.max() < _INTEGERS else None


def recoding(table: pl.DataFrame, labels: pl.Series, numbers: pl.Series) -> NDArray[np.int32]:
    """Return the number of each code's label in a `Coder.table`, or -1 for a null label."""
    found = table["label"].replace_strict(labels, numbers, default=-1, return_dtype=pl.Int32)
    lookup = np.full(table["code"].to_numpy().max() + 1, -1, np.int32)
    lookup[table["code"].to_numpy()] = found.to_numpy()
    return lookup
