"""Read CSV and its relatives: find the header and the separator, and mend loose quoting."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Literal

import polars as pl

from primetime.competition.reading.formats.separators import (
    SPACES,
    UNIT,
    copy_with_units,
    with_units,
)
from primetime.competition.reading.formats.unpacking import holds, undecodable
from primetime.competition.reading.tables import (
    CUT_OFF,
    DROP_HINT,
    LONGEST_LINE,
    OVERFLOW,
    POLARS_ERRORS,
    SEPARATOR_HINT,
    EmptyError,
    IrregularError,
    Kinds,
    Request,
    Table,
)
from primetime.competition.spec import SPEC_FILE
from primetime.runtime.errors import PrimetimeError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
# A record that swallows this line after the file's end has a quote that never closed.
_END = "\x03"
_QUOTED, _BACKSLASHED = r'"(?:[^"]|"")*"', r'"(?:[^"\\]|\\.)*"'
_PADDING = re.compile(r";+(?=[\r\n]*$)")
_ESCAPED = re.compile(r'\\(["\\])')
# Kaggle's first trending files quote each tag: "a"|"b".
_BETWEEN_TAGS = re.compile(r'(?<!")"\|"(?!")')


@dataclass(frozen=True)
class TextTable(Table):
    """Delimited text in UTF-8. `header_line` counts from 1.

    `mended` is a copy of the records in strict CSV, where Polars would misread the file itself.
    `quoting` is "backslash" where a quote inside quotes is \\", and "none" where quotes never
    hide a separator. With `counts_rows` it is a copy of a sheet, whose rows messages name.
    `is_padded` lines end in semicolons, from a spreadsheet that took each line for one cell.
    Where the file has a `given_separator`, `path` is a copy with `UNIT` in its place.
    """

    path: Path
    header_line: int
    line_end: str
    first_row: Sequence[str] = ()
    mended: Path | None = None
    has_exponents: bool = False
    quoting: Literal["usual", "backslash", "none"] = "usual"
    counts_rows: bool = False
    is_padded: bool = False
    given_separator: str | None = None

    @property
    def width(self) -> int:
        return max((at for at, name in enumerate(self.header) if name.strip()), default=0) + 1

    @property
    def may_group_with_points(self) -> bool:
        return self.counts_rows or super().may_group_with_points

    def scan(self, columns: Mapping[str, int], kinds: Kinds) -> pl.LazyFrame:
        return self._scan(
            self.mended or self.path, 0 if self.mended else self.header_line, columns, kinds
        )

    def parse_block(
        self, block: bytes, is_first: bool, columns: Mapping[str, int], kinds: Kinds
    ) -> pl.DataFrame:
        # Polars would skip an empty line at the start, and the rows' numbers would shift.
        if (
            self.mended
            or b'"' in block
            or (b"+" in block and b"E+" in block)
            or block[0] in b"\r\n"
        ):
            raise IrregularError
        return self._scan(block, self.header_line * is_first, columns, kinds).collect()

    def _scan(
        self, source: Path | bytes, skipped: int, columns: Mapping[str, int], kinds: Kinds
    ) -> pl.LazyFrame:
        # One field more than the header has shows rows that are too long, which would shift cells.
        fields = [f"field_{at}" for at in range(len(self.header))] + [OVERFLOW]
        unquoted = self.quoting == "none" and not self.mended
        typed = {
            fields[columns[n]]: kind
            for n, kind in kinds.items()
            if not unquoted or kind.is_numeric()
        }
        scan = pl.scan_csv(
            source,
            has_header=False,
            skip_lines=skipped,
            extra_columns="ignore",
            raise_if_empty=False,
            schema={field: typed.get(field, pl.String()) for field in fields},
            missing_columns="insert",
            truncate_ragged_lines=True,
            separator=self.separator or ",",
            quote_char=None if unquoted else '"',
            glob=False,
        )
        if self.given_separator == SPACES:
            # Spaces cannot show which cell is empty, so a short row would shift cells too.
            is_short = pl.col(fields[0]).is_not_null() & pl.col(fields[self.width - 1]).is_null()
            scan = scan.with_columns(
                pl.when(is_short).then(pl.lit("short")).otherwise(OVERFLOW).alias(OVERFLOW)
            )
        scan = scan.select(*(pl.col(fields[at]).alias(n) for n, at in columns.items()), OVERFLOW)
        if not unquoted:
            return scan
        # A cell that is quoted whole means the same as in any other file.
        cell = pl.col(pl.String).str.strip_chars()
        inside = cell.str.slice(1).str.head(-1).str.replace_all('""', '"', literal=True)
        return scan.with_columns(
            pl.when(cell.str.contains(f"^{_QUOTED}$")).then(inside).otherwise(cell)
        )

    def shows_numbers(self, at: int, pattern: str) -> bool:
        first = "".join(self.first_row[at : at + 1])
        # Only its text shows that a spreadsheet has rounded a number.
        return not self.has_exponents and bool(re.fullmatch(pattern, first))

    def where(self, row: int) -> str:
        if self.counts_rows:
            return super().where(self.header_line + row)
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
        texts, separator = (line.decode(errors="replace") for line in lines), self.separator or ","
        if self.quoting == "none":
            return [text.split(separator) for text in texts]
        return [_unwrapped(_split(text, separator), separator, self.width) for text in texts]

    def malformed(self, cause: str) -> PrimetimeError:
        if "utf-8" in cause.lower():
            return undecodable(self.name, self.path, "utf-8")
        for line, fields in self.records():
            if "".join(fields[len(self.header) :]).strip():
                fix = (
                    f'Put quotes around cells that hold "{self.given_separator or self.separator}".'
                )
            elif self.given_separator == SPACES and any(fields) and len(fields) < self.width:
                fix = "Write NA for an empty cell."
            else:
                continue
            return PrimetimeError(
                f"{self.name}, line {line}: {len(fields)} fields, but the header has "
                f"{self.width}. {fix} {DROP_HINT}"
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
            if self.is_padded:
                lines = (_PADDING.sub("", text) for text in lines)
            if self.quoting == "none":
                rows = (text.rstrip("\r\n").split(separator) for text in lines)
                yield from enumerate(([_unquoted(cell) for cell in row] for row in rows), line)
                return
            if self.quoting == "backslash":
                lines = (_ESCAPED.sub(_doubled, text) if "\\" in text else text for text in lines)
            elif separator != "|":
                lines = (_BETWEEN_TAGS.sub("|", text) if '"|"' in text else text for text in lines)
            reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
            try:
                for fields in reader:
                    following = self.header_line + reader.line_num + 1
                    if following > line + 1 and self._swallows_rows(fields):
                        raise csv.Error
                    if fields != [_END]:
                        yield line, _unwrapped(fields, separator, self.width)
                    line = following
            except UnicodeDecodeError:
                raise undecodable(self.name, self.path, "utf-8") from None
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


def open_text(path: Path, request: Request) -> TextTable:
    """Open a file whose header is the first line that has most of the expected columns."""
    table = _with_header(path, request)
    if table.given_separator:
        path = copy_with_units(path, table.given_separator, request.scratch / "separated")
        table = replace(table, path=path)
    has_quotes, has_exponents = holds(path, b'"', b"E+")
    table, is_loose = replace(table, has_exponents=has_exponents), False
    if has_quotes:
        table, is_loose = _with_quoting(table)
    last = table.last_lines()[1]
    ends_early = "".join(last).strip() and len(last) < table.width
    if ends_early or is_loose or table.is_padded or table.line_end != "\n":
        return _mended(table, request.scratch / "mended.csv")
    return table


def _with_header(path: Path, request: Request) -> TextTable:
    name, given = request.name, request.spec.header
    with path.open(encoding="utf-8-sig", newline="") as file:
        start = "".join(file.readline(LONGEST_LINE) for _ in range(_HEADER_WITHIN_LINES))
    if not start.strip():
        raise EmptyError(f"{name} is empty. Download or save it again.")
    if "\0" in start.partition("\n")[0]:
        raise UnicodeError
    # Excel for Mac ends rows in \r, but keeps \n for the line breaks inside cells.
    unquoted = re.sub(r'"[^"]*"', "", start)
    line_end = "\r" if "\r" in unquoted and "\n" not in unquoted.partition('"')[0] else "\n"
    # The key is for the files that it fits: a sample beside such a log still has commas.
    texts, separator = dict.fromkeys(_SEPARATORS, start), request.spec.separator
    if separator and separator not in texts:
        texts[UNIT] = with_units(start, separator)
    split = {mark: text.split(line_end) for mark, text in texts.items()}
    lines = {
        (at + 1, mark): _unwrapped(_split(line, mark), mark, 2)
        for at in range(start.count(line_end) + 1)
        for mark in texts
        for line in [split[mark][at]]
        if line.strip() and (mark in line or mark == ",")
    }
    alike = Counter((mark, len(fields)) for (_, mark), fields in lines.items() if len(fields) > 1)

    def fit(place: tuple[int, str]) -> tuple[int, bool, int, int]:
        fields = lines[place]
        is_full = 2 * sum(bool(field.strip()) for field in fields) > len(fields) > 1
        return request.fit(fields), is_full, alike[place[1], len(fields)], len(fields)

    number, mark = max(lines, key=fit)
    header = lines[number, mark]
    if is_padded := mark == "," and header[-1].endswith(";"):
        header = [*header[:-1], header[-1].rstrip(";")]
    if given and request.fit(given) > request.fit(header):
        number, mark = _first_row(lines, given, name, (separator, UNIT))
        number, header = number - 1, list(given)
    rows = (row for (at, own), row in lines.items() if at > number and own == mark and any(row))
    return TextTable(
        name,
        tuple(header),
        path,
        number,
        line_end,
        next(rows, []),
        is_padded=is_padded,
        given_separator=separator if mark == UNIT else None,
        separator=mark,
    )


def _first_row(
    lines: Mapping[tuple[int, str], list[str]],
    header: Sequence[str],
    name: str,
    preferred: Sequence[str | None],
) -> tuple[int, str]:
    """Return the first line of a file without a header, and the separator that fits `header`."""
    first = {place: fields for place, fields in lines.items() if place[0] == min(lines)[0]}
    first = {place: fields for place, fields in first.items() if place[1] in preferred} | first
    for place, fields in first.items():
        if len(fields) >= len(header) and not "".join(fields[len(header) :]).strip():
            return place
    raise PrimetimeError(
        f"{name}, line {min(lines)[0]}: {max(map(len, first.values()))} fields, but header in "
        f"{SPEC_FILE} names {len(header)} columns. Name each column, in the file's order. "
        + SEPARATOR_HINT
    )


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(
            csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True), []
        )
    except csv.Error:
        return []


def _unwrapped(fields: list[str], separator: str, width: int) -> list[str]:
    """Return the fields of a line, which a spreadsheet may have taken for one cell and quoted."""
    if width > 1 and fields and separator in fields[0] and not any(fields[1:]):
        inner = (
            next(csv.reader([fields[0]], delimiter=separator))
            if "\n" not in fields[0] and "\r" not in fields[0]
            else []
        )
        return inner if len(inner) >= width else fields
    return fields


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, cell) else cell


def _doubled(escaped: re.Match[str]) -> str:
    return '""' if escaped[1] == '"' else escaped[1]


def _with_quoting(table: TextTable) -> tuple[TextTable, bool]:
    """Return the table with its way of quoting, and whether Polars needs a mended copy of it.

    Polars refuses lines that are not strict CSV, or joins them without a word.
    """
    if table.line_end != "\n":
        return table, True
    separator, line = table.separator or ",", pl.col("line")
    mark, fewest = re.escape(separator), min(table.width - 1, 20)

    def is_row(quoted: str) -> pl.Expr:
        cell = rf'(?:{quoted}|[^"{mark}]*)'
        return line.str.contains(rf"^{cell}(?:{mark}{cell}){{{fewest},}}\r*$")

    lines = pl.scan_lines(table.path, name="line", glob=False).slice(table.header_line)
    lines = lines.filter(line.str.contains('"', literal=True))
    loose, is_whole = ~is_row(_QUOTED), line.str.count_matches(mark) == len(table.header) - 1
    try:
        if not lines.select(loose.sum()).collect(engine="streaming").item():
            return table, False
        counts = lines.select(
            loose=loose.sum(),
            escaped=(loose & line.str.contains(r"\"", literal=True) & is_row(_BACKSLASHED)).sum(),
            whole=(loose & is_whole).sum(),
            unclosed=(loose & line.str.contains(rf'(?:^|{mark}) *"[^"{mark}]*(?:{mark}|$)')).sum(),
            opening=line.str.contains(rf'(?:^|{mark}) *"').sum(),
            hiding=((~loose & ~is_whole) | (loose & line.str.contains(f"^{_QUOTED}\r*$"))).sum(),
        )
        found = counts.collect(engine="streaming").row(0, named=True)
    except POLARS_ERRORS as error:
        raise UnicodeError from error
    if found["escaped"] > found["loose"] / 2 and found["opening"]:
        return replace(table, quoting="backslash"), True
    # Programs that write commas do quote, so there a quote that never closes is a fault.
    is_free = separator in ("\t", "|", UNIT) or (
        found["whole"] == found["loose"] and not found["unclosed"]
    )
    never = is_free and found["whole"] > 0.9 * found["loose"] and not found["hiding"]
    return (
        (replace(table, quoting="none"), False) if never or not found["opening"] else (table, True)
    )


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
