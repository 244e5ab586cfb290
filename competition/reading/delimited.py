"""Read CSV and its relatives: find the header and the separator, and mend loose quoting."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

from primetime.competition.reading.tables import (
    CUT_OFF,
    DROP_HINT,
    OVERFLOW,
    Kinds,
    Table,
    column_key,
)
from primetime.runtime.errors import PrimetimeError

LONGEST_LINE = 1 << 22
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
# A record that swallows this line after the file's end has a quote that never closed.
_END = "\x03"
# Kaggle's first trending files quote each tag: "a"|"b".
_BETWEEN_TAGS = re.compile(r'(?<!")"\|"(?!")')


@dataclass(frozen=True)
class TextTable(Table):
    """Delimited text in UTF-8. `header_line` counts from 1.

    `mended` is a copy of the records in strict CSV, where Polars would misread the file itself.
    """

    path: Path
    header_line: int
    line_end: str
    mended: Path | None = None
    has_exponents: bool = False

    @property
    def width(self) -> int:
        return max((at for at, name in enumerate(self.header) if name.strip()), default=0) + 1

    def scan(self, columns: Mapping[str, int], kinds: Kinds) -> pl.LazyFrame:
        # One field more than the header has shows rows that are too long, which would shift cells.
        fields = [f"field_{at}" for at in range(len(self.header))] + [OVERFLOW]
        typed = {fields[columns[name]]: kind for name, kind in kinds.items()}
        scan = pl.scan_csv(
            self.mended or self.path,
            has_header=False,
            skip_lines=0 if self.mended else self.header_line,
            extra_columns="ignore",
            raise_if_empty=False,
            schema={field: typed.get(field, pl.String()) for field in fields},
            missing_columns="insert",
            truncate_ragged_lines=True,
            separator=self.separator or ",",
            glob=False,
        )
        return scan.select(*(pl.col(fields[at]).alias(n) for n, at in columns.items()), OVERFLOW)

    def shows_numbers(self, at: int, pattern: str) -> bool:
        rows = (fields for _, fields in islice(self.records(), 50) if any(fields))
        first = "".join(next(rows, [])[at : at + 1])
        # Only its text shows that a spreadsheet has rounded a number.
        return not self.has_exponents and bool(re.fullmatch(pattern, first))

    def where(self, row: int) -> str:
        line, _ = next(islice(self.records(), row, None), (self.header_line + row + 1, None))
        return f"{self.name}, line {line}"

    def check_ending(self, whole: Mapping[int, str] | None = None) -> None:
        super().check_ending()
        pattern = (whole or {}).get(self.width - 1, "")
        before, last = ("".join(row[self.width - 1 : self.width]) for row in self.last_lines())
        if last and re.search(pattern, before) and not re.search(pattern, last):
            line, _ = deque(self.records(), maxlen=1)[0]
            raise PrimetimeError(f'{self.name}, line {line}: the last cell is "{last}". {CUT_OFF}')

    def last_lines(self) -> list[list[str]]:
        """Return the fields of the last two lines. The last has none after a final newline."""
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - LONGEST_LINE, 0))
            lines = [b"", *file.read().rsplit(self.line_end.encode(), 2)][-2:]
        return [_split(line.decode(errors="replace"), self.separator or ",") for line in lines]

    def malformed(self, cause: str) -> PrimetimeError:
        for line, fields in self.records():
            if "".join(fields[len(self.header) :]).strip():
                return PrimetimeError(
                    f"{self.name}, line {line}: {len(fields)} fields, but the header has "
                    f'{self.width}. Put quotes around cells that hold "{self.separator}". '
                    + DROP_HINT
                )
        return PrimetimeError(f"{self.name}: {cause}. Save it again as CSV.")

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each record's first line and its fields, as Python's lenient reader sees them.

        A last record whose quote is still open ends in `_END`.
        """
        csv.field_size_limit(LONGEST_LINE)
        separator, line = self.separator or ",", self.header_line + 1
        with self.path.open(encoding="utf-8-sig", newline=self.line_end) as file:
            lines: Iterator[str] = islice(file, self.header_line, None)
            if separator != "|":
                lines = (_BETWEEN_TAGS.sub("|", text) if '"|"' in text else text for text in lines)
            reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
            try:
                for fields in reader:
                    following = self.header_line + reader.line_num + 1
                    if following > line + 1 and self._swallows_rows(fields):
                        raise csv.Error
                    if fields != [_END]:
                        yield line, fields
                    line = following
            except csv.Error:
                raise PrimetimeError(
                    f"{self.name}, line {line}: a quote is never closed. Close or remove it."
                ) from None

    def _swallows_rows(self, fields: list[str]) -> bool:
        """Tell whether the lines of one record are each a whole row, joined by a stray quote."""
        separator = self.separator or ","
        lines = separator.join(fields).removesuffix(_END).strip().split(self.line_end)
        whole = sum(line.count(separator) >= self.width - 1 for line in lines)
        return len(lines) > 1 and whole > 0.9 * len(lines) and self.width > 1


def open_text(name: str, path: Path, expected: Sequence[str], scratch: Path) -> Table:
    """Open a file whose header is the first line that has most of the `expected` columns."""
    table = _with_header(name, path, expected)
    has_quotes, has_exponents = _holds(path, b'"', b"E+")
    table, last = replace(table, has_exponents=has_exponents), table.last_lines()[1]
    ends_early = "".join(last).strip() and len(last) < table.width
    if ends_early or table.line_end != "\n" or (has_quotes and len(_loose_lines(table))):
        return _mended(table, scratch / "mended.csv")
    return table


def _with_header(name: str, path: Path, expected: Sequence[str]) -> TextTable:
    with path.open(encoding="utf-8-sig", newline="") as file:
        start = "".join(file.readline(LONGEST_LINE) for _ in range(_HEADER_WITHIN_LINES))
    if not start.strip():
        raise PrimetimeError(f"{name} is empty. Download or save it again.")
    # Excel for Mac ends rows in \r, but keeps \n for the line breaks inside cells.
    unquoted = re.sub(r'"[^"]*"?', "", start)
    line_end = "\r" if "\r" in unquoted and "\n" not in unquoted else "\n"
    keys = {column_key(column) for column in expected}

    def fit(table: Table) -> tuple[int, int]:
        return len(keys.intersection(map(column_key, table.header))), len(table.header)

    candidates = (
        TextTable(name, tuple(_split(line, mark)), path, number, line_end, separator=mark)
        for number, line in enumerate(start.split(line_end), 1)
        for mark in _SEPARATORS
        if mark in line or mark == ","
    )
    return max(candidates, key=fit)


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip("\r\n")], delimiter=separator), [])
    except csv.Error:
        return []


def _holds(path: Path, *texts: bytes) -> list[bool]:
    """Tell for each text, of one or two bytes, whether the file has it."""
    found, before = set(), b""
    with path.open("rb") as file:
        while chunk := file.read(1 << 18):
            # Looking for one byte is ten times faster, and most files end the matter there.
            found |= {t for t in {*texts} - found if t[-1:] in chunk and t in before + chunk}
            before = chunk[-1:]
    return [text in found for text in texts]


def _loose_lines(table: TextTable) -> pl.Series:
    """Return the number of separators in each line that is not one row of strict CSV.

    Polars refuses such lines, or joins them without a word if it skips the column with the quote.
    """
    mark, line = re.escape(table.separator or ","), pl.col("line")
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
    strict = rf"^{cell}(?:{mark}{cell})*\r*$"
    lines = pl.scan_lines(table.path, name="line", glob=False).slice(table.header_line)
    loose = lines.filter(line.str.contains('"', literal=True) & ~line.str.contains(strict))
    return loose.select(line.str.count_matches(mark)).collect(engine="streaming").to_series()


def _mended(table: TextTable, copy: Path) -> TextTable:
    """Write the records again in strict CSV, without a last one that is cut off."""
    cut, records = None, table.records()
    with copy.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=table.separator or ",")
        line, fields = next(records, (0, []))
        for following in records:
            writer.writerow(fields)
            line, fields = following
        short = len(fields) < table.width and "".join(table.last_lines()[1]).strip()
        if short or "".join(fields).endswith(_END):
            place = f"field {len(fields)} of {table.width}"
            cut = f"{table.name}, line {line}: the last row stops in {place}"
        else:
            writer.writerow(fields)
    return replace(table, mended=copy, cut=cut)
