"""Stream an open table's cells, and say where a fault in them lies."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from primetime.competition.column_names import column_key
from primetime.competition.reading.cells import trim, trimmed
from primetime.competition.spec import SPEC_FILE, Common
from primetime.runtime.errors import PrimetimeError

ROW = "row"
# Holds a row's first field past the header's last.
OVERFLOW = "overflow"
CUT_OFF = "The file looks cut off: download or save it again."
LONGEST_LINE = 1 << 22
DROP_HINT = f'Correct it, or set bad_rows = "drop" in {SPEC_FILE} to skip such rows.'
SEPARATOR_HINT = (
    f'If other marks split the cells, set separator = "::", or " " for spaces, in {SPEC_FILE}.'
)
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_BATCH_CELLS = 4_000_000

Kinds = Mapping[str, pl.DataType]


class EmptyError(PrimetimeError):
    """The error for a file without rows, which is skipped where it is one part among others."""


class IrregularError(Exception):
    """The signal that a file cannot be read block by block, and must be opened whole."""


@dataclass(frozen=True)
class Request:
    """What a file is opened for: its name in messages, and the columns that it should have.

    `scratch` is a folder for copies of it. `rare_columns` is as in `open_table`.
    """

    name: str
    expected: Sequence[str]
    spec: Common
    scratch: Path
    rare_columns: bool = True

    def fit(self, header: Iterable[str]) -> int:
        """Return how many of the expected columns a header has."""
        return len({*map(column_key, self.expected)}.intersection(map(column_key, header)))


@dataclass(frozen=True)
class Table(ABC):
    """An open file of any format.

    `separator` is None unless the file is delimited text. `cut` says where the file stops inside
    its last row, if it does. That row is left out. `lists` are the columns whose cells are lists,
    which are joined with "|".
    """

    name: str
    header: tuple[str, ...]
    separator: str | None = field(default=None, kw_only=True)
    cut: str | None = field(default=None, kw_only=True)
    lists: frozenset[int] = field(default=frozenset(), kw_only=True)

    @abstractmethod
    def scan(self, columns: Mapping[str, int], kinds: Kinds) -> pl.LazyFrame:
        """Return the columns at these positions. A format may parse them straight into `kinds`."""

    def parse_block(
        self, block: bytes, is_first: bool, columns: Mapping[str, int], kinds: Kinds
    ) -> pl.DataFrame:
        """Return what `scan` does, for a block of whole lines of a file that begins as this one."""
        raise IrregularError

    def chunks(
        self, columns: Mapping[str, int], kinds: Kinds, size: int, first_row: int
    ) -> Iterator[pl.DataFrame]:
        """Yield `ROW` and what `scan` gives, about `size` rows at a time."""
        scan = self.scan(columns, kinds).with_row_index(ROW)
        return (scan.slice(first_row) if first_row else scan).collect_batches(chunk_size=size)

    def where(self, row: int) -> str:
        """Return the place of a `ROW`, for a message."""
        return f"{self.name}, row {row + 1}"

    def malformed(self, cause: str) -> PrimetimeError:
        """Return the error for a file that Polars could not parse."""
        return PrimetimeError(f"{self.name}: {cause}. {CUT_OFF}")

    @property
    def may_group_with_points(self) -> bool:
        """Tell whether 1.283 could be over a thousand, as where commas are decimal marks."""
        return self.separator not in (",", None)

    def shows_numbers(self, at: int, pattern: str) -> bool:
        """Tell whether a column begins with such a number, and may be parsed without its text."""
        return False

    def check_ending(self, whole: Mapping[int, str] | None = None) -> None:
        """Refuse a file that stops inside a row. A last row that only lacks its newline is fine.

        `whole` has, for some columns, a pattern that a cell loses when it is cut short.
        """
        if self.cut:
            raise PrimetimeError(f"{self.cut}. {CUT_OFF}")

    def find(self, column: str) -> int | None:
        found = [
            at for at, name in enumerate(self.header) if column_key(name) == column_key(column)
        ]
        if len(found) > 1:
            found = [at for at in found if self.header[at].strip() == column] or found
        if len(found) > 1:
            raise PrimetimeError(f'{self.name}: two columns are named "{column}". Remove one.')
        return found[0] if found else None

    def require(self, column: str, fix: str) -> int:
        if (at := self.find(column)) is None:
            names = ", ".join(name[:40] for name in self.header[:12])
            more = ", ..." if len(self.header) > 12 else ""
            if self.separator and any(re.search(r"\d{4}", name) for name in self.header):
                fix += f' If the file has no header, set header = ["...", "..."] in {SPEC_FILE}.'
            if self.separator and (len(self.header) == 1 or "::" in names):
                fix += f" {SEPARATOR_HINT}"
            raise PrimetimeError(f'{self.name}: no column "{column}" among {names}{more}. {fix}')
        return at

    def batches(
        self,
        columns: Mapping[str, int],
        dropped: Callable[[int], None] | None = None,
        first_row: int = 0,
    ) -> Iterator[pl.DataFrame]:
        """Yield `ROW` and the columns at these positions, without empty rows and repeated headers.

        Text is trimmed, and an empty cell is null. All of a CSV file is text. Rows with too
        many fields are refused, or else left out and reported to `dropped`.
        """
        try:
            for batch in self._collected(columns, {}, first_row):
                if (too_long := _overflowing(batch)).any():
                    if not dropped:
                        raise self.malformed("a row has too many fields")
                    dropped(int(too_long.sum()))
                    batch = batch.filter(~too_long)
                batch = batch.drop(OVERFLOW, strict=False).with_columns(trim(pl.selectors.string()))
                yield self._without_headers(without_empty_rows(batch, *columns), columns)
        except POLARS_ERRORS as error:
            raise self.malformed(str(error).splitlines()[0]) from None

    def typed_batches(
        self, columns: Mapping[str, int], kinds: Kinds
    ) -> Iterator[pl.DataFrame | None]:
        """Yield what `batches` does, but untidied, and with these columns parsed in these types.

        That is several times faster. It yields None and ends where the file does not allow it.
        """
        try:
            for batch in self._collected(columns, kinds):
                if _overflowing(batch).any():
                    yield None
                    return
                yield pl.DataFrame([column for column in batch if column.name != OVERFLOW])
        except POLARS_ERRORS:
            yield None

    def bad_cell(self, row: int, at: int, value: object, advice: str) -> PrimetimeError:
        shown = "empty" if value is None else f'"{str(value)[:60]}"'
        return PrimetimeError(f"{self.where(row)}: {self.header[at].strip()} is {shown}. {advice}")

    def _collected(
        self, columns: Mapping[str, int], kinds: Kinds, first_row: int = 0
    ) -> Iterator[pl.DataFrame]:
        size = max(_BATCH_CELLS // max(len(columns) + 2, 8), 1)
        return self.chunks(columns, kinds, size, first_row)

    def _without_headers(self, batch: pl.DataFrame, columns: Mapping[str, int]) -> pl.DataFrame:
        """Leave out the headers that files joined end to end repeat."""
        if not self.separator or len(columns) < 2:
            return batch
        names = {name: self.header[at].strip() for name, at in list(columns.items())[:2]}
        is_header = pl.all_horizontal(
            pl.col(name).str.strip_prefix("\ufeff").eq_missing(own) for name, own in names.items()
        )
        return batch.filter(~is_header)


def without_empty_rows(batch: pl.DataFrame, *names: str) -> pl.DataFrame:
    """Return the rows that have a value in any of these columns."""
    if not all(batch[name].has_nulls() for name in names):
        return batch
    return batch.filter(pl.any_horizontal(pl.col(names).is_not_null()))


def _overflowing(batch: pl.DataFrame) -> pl.Series:
    if OVERFLOW not in batch.columns or batch[OVERFLOW].null_count() == len(batch):
        return pl.Series([False])
    return trimmed(batch[OVERFLOW]).is_not_null()
