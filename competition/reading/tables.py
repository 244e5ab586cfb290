"""Stream a table from CSV, gzip, zip or Parquet, however it was saved."""

import csv
import glob
import gzip
import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from primetime.runtime.errors import PrimetimeError

ROW = "row"
SUBMISSION = "submission.csv"
CUT_OFF = "The file looks cut off: download or save it again."
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_LONGEST_LINE = 1 << 22
_BATCH_CELLS = 6_000_000
_OVERFLOW = "overflow"


def column_key(name: str) -> str:
    """Headers match whatever their case, spaces and punctuation: "User ID" is "user_id"."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Table:
    """An open file. `separator` is None for Parquet, and `header_line` counts from 1."""

    name: str
    path: Path
    header: tuple[str, ...]
    separator: str | None = None
    header_line: int = 0
    line_end: str = "\n"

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
            raise PrimetimeError(f'{self.name}: no column "{column}" among {names}{more}. {fix}')
        return at

    def batches(self, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        """The columns at these positions under these names, and `ROW`, without empty rows.

        Text is trimmed, and an empty cell is null. All of a CSV file is text.
        """
        size = max(_BATCH_CELLS // max(len(columns), 8), 1)
        try:
            for batch in self._scan(columns).collect_batches(chunk_size=size):
                if self.separator:
                    if _trimmed(batch[_OVERFLOW].drop_nulls()).is_not_null().any():
                        raise self._malformed("a row has too many fields")
                    batch = batch.drop(_OVERFLOW)
                texts = (column for column in batch.iter_columns() if column.dtype == pl.String)
                batch = batch.with_columns(_trimmed(column) for column in texts)
                yield batch.filter(pl.any_horizontal(pl.col(list(columns)).is_not_null()))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise self._malformed(str(error).splitlines()[0]) from None

    def where(self, row: int) -> str:
        """The place of a `ROW`, for a message."""
        if not self.separator:
            return f"{self.name}, row {row + 1}"
        line, _ = next(islice(self._records(), row, None), (self.header_line + row + 1, None))
        return f"{self.name}, line {line}"

    def bad_cell(self, row: int, at: int, value: object, advice: str) -> PrimetimeError:
        shown = "empty" if value is None else f'"{str(value)[:60]}"'
        return PrimetimeError(f"{self.where(row)}: {self.header[at].strip()} is {shown}. {advice}")

    def check_ending(self, whole: Mapping[int, str] | None = None) -> None:
        """Refuse a file that stops inside a row. A last row that only lacks its newline is fine.

        `whole` has, for some columns, a pattern that a cell loses when it is cut short.
        """
        if not self.separator:
            return
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - _LONGEST_LINE, 0))
            tail = file.read().decode(errors="replace")
        *_, before, last = ["", *tail.rsplit(self.line_end, 2)]
        if not last.strip(f" \r{self.separator}"):
            return
        named = max(at for at, name in enumerate(self.header) if name.strip()) + 1
        pattern = (whole or {}).get(named - 1, "")
        was_whole = re.search(pattern, "".join(_split(before, self.separator)[named - 1 : named]))

        def is_cut(fields: list[str]) -> bool:
            return len(fields) < named or bool(
                was_whole and not re.search(pattern, fields[named - 1])
            )

        in_quotes = last.count('"') % 2 == 1
        if in_quotes or is_cut(_split(last, self.separator)):
            # The last line may be only the end of a row that has line breaks in it.
            line, fields = deque(self._records(), maxlen=1)[0]
            if is_cut(fields) or (in_quotes and "\n" not in "".join(fields)):
                raise PrimetimeError(
                    f"{self.name}, line {line}: the last row stops in field {len(fields)} of "
                    f"{named}. {CUT_OFF}"
                )

    def _scan(self, columns: Mapping[str, int]) -> pl.LazyFrame:
        if not self.separator:
            chosen = (pl.nth(at).alias(name) for name, at in columns.items())
            scan = pl.scan_parquet(self.path, glob=False).select(chosen)
            coded = pl.selectors.categorical() | pl.selectors.enum()
            return scan.with_columns(coded.cast(pl.String)).with_row_index(ROW)
        # One field more than the header has shows rows that are too long, which would shift cells.
        fields = [f"field_{at}" for at in range(len(self.header))] + [_OVERFLOW]
        scan = pl.scan_csv(
            self.path,
            has_header=False,
            skip_lines=self.header_line - 1,
            schema=dict.fromkeys(fields, pl.String),
            missing_columns="insert",
            truncate_ragged_lines=True,
            separator=self.separator,
            eol_char=self.line_end,
            encoding="utf8-lossy",
            glob=False,
        )
        chosen = (pl.col(fields[at]).alias(name) for name, at in columns.items())
        return scan.select(*chosen, _OVERFLOW).slice(1).with_row_index(ROW)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line and fields. This is slow, and only serves messages."""
        with _text(self.path.open("rb")) as file:
            reader = csv.reader(
                islice(file, self.header_line, None), delimiter=self.separator or ","
            )
            line = self.header_line + 1
            try:
                for fields in reader:
                    yield line, fields
                    line = self.header_line + reader.line_num + 1
            except csv.Error:
                yield line, ['"']

    def _malformed(self, cause: str) -> PrimetimeError:
        if not self.separator:
            return PrimetimeError(f"{self.name}: {cause}. {CUT_OFF}")
        width, stray_quote = len(self.header), None
        for line, fields in self._records():
            if any(field.strip() for field in fields[width:]):
                return PrimetimeError(
                    f"{self.name}, line {line}: {len(fields)} fields, but the header has {width}. "
                    f'Put quotes around cells that hold "{self.separator}".'
                )
            if any(field.count('"') % 2 or field.endswith("\n") for field in fields):
                stray_quote = stray_quote or line
        if stray_quote:
            return PrimetimeError(
                f"{self.name}, line {stray_quote}: a quote is never closed. Close or remove it."
            )
        return PrimetimeError(f"{self.name}: {cause}. Save it again as CSV.")


def find_files(folder: Path, patterns: Sequence[str], key: str) -> list[Path]:
    """The files that the globs of one key of competition.toml name, each once."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        path = folder / Path(pattern).expanduser()
        base = Path(path.anchor) if Path(pattern).expanduser().is_absolute() else folder
        matches = [path] if path.is_file() else _matching(base, path.relative_to(base))
        if not matches:
            raise PrimetimeError(
                f'competition.toml: {key} names "{pattern}", but {folder} has no such file. '
                "Correct the name, or add the file."
            )
        files |= {file.resolve(): file for file in matches}
    # An archive beside its own unpacked copy would count every row twice.
    return [
        file
        for real, file in files.items()
        if not (_packed(real) and real.with_suffix("") in files)
    ]


def _matching(base: Path, pattern: Path) -> list[Path]:
    """A glob takes no hidden file, and nothing that Primetime wrote."""
    names = glob.glob(str(pattern), root_dir=base, recursive=True)  # noqa: PTH207
    return sorted(base / n for n in names if (base / n).is_file() and Path(n).name != SUBMISSION)


@contextmanager
def open_table(path: Path, expected: Sequence[str], scratch: Path | None = None) -> Iterator[Table]:
    """Open a file whose header is the first line that has most of the `expected` columns.

    Archives are unpacked under `scratch` while the table is open.
    """
    if not path.is_file():
        raise PrimetimeError(f"{path} does not exist. Check the path.")
    if not _packed(path):
        yield _table(path.name, path, expected)
        return
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        plain = Path(folder) / "unpacked"
        with _unpacking(path) as packed, plain.open("wb") as out:
            shutil.copyfileobj(packed, out, 1 << 20)
        yield _table(path.name, plain, expected)


def peek(path: Path, expected: Sequence[str]) -> Table:
    """A table that serves for its header alone, without unpacking the rest."""
    if not _packed(path):
        return _table(path.name, path, expected)
    with _unpacking(path) as packed:
        return _csv_table(path.name, path, packed, expected)


def _packed(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".zip")


@contextmanager
def _unpacking(path: Path) -> Iterator[IO[bytes]]:
    try:
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as unzipped:
                yield unzipped  # type: ignore[misc]
            return
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir() and not Path(member.filename).name.startswith(".")
            ]
            if len(members) != 1:
                raise PrimetimeError(
                    f"{path.name} holds {len(members)} files. Unzip it, and name the ones to read."
                )
            with archive.open(members[0]) as member:
                yield member
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile):
        raise PrimetimeError(f"{path.name} cannot be unpacked. {CUT_OFF}") from None


def _table(name: str, path: Path, expected: Sequence[str]) -> Table:
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            file.seek(0)
            return _csv_table(name, path, file, expected)
    try:
        return Table(name, path, tuple(pl.scan_parquet(path, glob=False).collect_schema()))
    except pl.exceptions.PolarsError:
        raise PrimetimeError(f"{name} is not a whole Parquet file. {CUT_OFF}") from None


def _csv_table(name: str, path: Path, file: IO[bytes], expected: Sequence[str]) -> Table:
    text = _text(file)
    lines = [text.readline(_LONGEST_LINE) for _ in range(_HEADER_WITHIN_LINES)]
    if not any(line.strip() for line in lines):
        raise PrimetimeError(f"{name} is empty. Download or save it again.")
    if "\0" in lines[0]:
        raise PrimetimeError(f"{name} is not text in UTF-8. Save it as CSV UTF-8.")
    keys = {column_key(column) for column in expected}

    def fit(table: Table) -> tuple[int, int]:
        found = len(keys.intersection(map(column_key, table.header)))
        return found, len(table.header)

    candidates = (
        Table(name, path, tuple(_split(line, separator)), separator, number, _line_end(line))
        for number, line in enumerate(lines, 1)
        for separator in _SEPARATORS
        if separator in line or separator == ","
    )
    return max(candidates, key=fit)


def _line_end(line: str) -> str:
    return "\r" if line.endswith("\r") else "\n"


def _text(file: IO[bytes]) -> io.TextIOWrapper:
    return io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip("\r\n")], delimiter=separator), [])
    except csv.Error:
        return []


def _trimmed(cells: pl.Series) -> pl.Series:
    # Quotes are left on a cell when a space stands between the separator and them.
    cell = pl.first().str.strip_chars(' \t\r\u00a0"')
    return cells.to_frame().select(pl.when(cell != "").then(cell)).to_series()
