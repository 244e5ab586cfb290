"""Number a column's distinct cells, so that text is cleaned and matched once, not in each row."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.reading import cells

Codes = NDArray[np.uint32]


class Coder:
    """Gives each spelling in one column of one file a code. `clean` makes it a label, or null."""

    def __init__(self, clean: Callable[[pl.Series], pl.Series]) -> None:
        self._clean = clean
        self.kind: pl.DataType = pl.Categorical(pl.Categories.random())
        # Polars forgets the codes once no series has this type.
        self._empty = pl.Series([""], dtype=self.kind)
        self._found: list[pl.DataFrame] = []
        self._seen = np.zeros(0, bool)
        self._blank = np.zeros(0, bool)
        self._rows = np.zeros(0, np.int64)
        self._latest: tuple[Codes, NDArray[np.int64]] = (np.zeros(0, np.uint32), self._rows)

    def __call__(self, column: pl.Series) -> Codes:
        plain = (
            column.to_numpy()
            if column.dtype in (pl.UInt8, pl.Int32, pl.Int64) and not column.has_nulls()
            else None
        )
        # Small integers are spelled once each, and not in every row.
        if (
            plain is not None
            and plain.min(initial=0) >= 0
            and (top := int(plain.max(initial=0))) < max(len(plain), 256)
        ):
            codes = self._codes(pl.int_range(top + 1, eager=True)).take(plain)
        else:
            codes = self._codes(column)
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

    def _codes(self, column: pl.Series) -> Codes:
        coded = column if column.dtype == self.kind else cells.as_text(column).cast(self.kind)
        return (
            (coded.fill_null(self._empty) if coded.has_nulls() else coded).to_physical().to_numpy()
        )

    def table(self) -> pl.DataFrame:
        """`code`, `label` and `rows`, of the codes that were kept. Two may share a label."""
        found = pl.concat(self._found)
        return found.with_columns(rows=self._rows[found["code"].to_numpy()]).filter(
            pl.col("rows") > 0
        )


def recoding(table: pl.DataFrame, labels: pl.Series, numbers: pl.Series) -> NDArray[np.int32]:
    """For each code of a `Coder.table`, its label's number, or -1 for a null label."""
    found = table["label"].replace_strict(labels, numbers, default=-1, return_dtype=pl.Int32)
    lookup = np.full(table["code"].to_numpy().max() + 1, -1, np.int32)
    lookup[table["code"].to_numpy()] = found.to_numpy()
    return lookup
