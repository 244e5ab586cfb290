"""Open a file of any format, or a folder of parts, as a table."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from primetime.competition.reading.finding import given_files
from primetime.competition.reading.formats import documents, unpacking
from primetime.competition.reading.formats.delimited import open_text
from primetime.competition.reading.formats.json_lines import open_lines
from primetime.competition.reading.formats.parquet import open_parquet
from primetime.competition.reading.formats.parts import joined, part_name, with_partitions
from primetime.competition.reading.formats.workbooks import open_workbook
from primetime.competition.reading.tables import LONGEST_LINE, EmptyError, Request, Table
from primetime.competition.spec import Common
from primetime.runtime import progress

T = TypeVar("T")

_HEAD_LETTERS = 1 << 20
_LAYERS = 3


@contextmanager
def open_table(
    path: Path | Sequence[Path],
    expected: Sequence[str],
    scratch: Path | None = None,
    spec: Common | None = None,
    *,
    head: bool = False,
    rare_columns: bool = True,
) -> Iterator[Table]:
    """Open one or more files as a table with the `expected` columns.

    Copies are kept under `scratch`.
    With `head`, it may hold only the first rows. Without `rare_columns`, a large JSON Lines file
    is not searched for fields that few of its records have.
    """
    paths = [path] if isinstance(path, Path) else path
    with ExitStack() as held:

        def opened(file: Path) -> Table:
            folder = Path(held.enter_context(tempfile.TemporaryDirectory(dir=scratch)))
            request = Request(
                part_name(file), expected, spec or Common.model_construct(), folder, rare_columns
            )
            return with_partitions(_open_file(file, request, head), file)

        yield joined(table_name(paths), each_with_rows(opened, given_files(paths)))


def table_name(paths: Sequence[Path]) -> str:
    """Return what messages call the table in these files."""
    return " + ".join([*(path.name for path in paths[:2]), *(["..."] if paths[2:] else [])])


def peek(path: Path, expected: Sequence[str], spec: Common | None = None) -> Table:
    """Return a table that serves for its header alone."""
    with open_table(path, expected, spec=spec, head=True) as table:
        return table


def each_with_rows(read: Callable[[Path], T], paths: Iterable[Path]) -> list[T]:
    """Read each file, and skip the empty ones, as jobs leave them, unless all are empty."""
    found, empty = [], []
    for path in paths:
        try:
            found.append(read(path))
        except EmptyError as error:
            empty.append((path, error))
    if empty and not found:
        raise empty[0][1]
    say_skipped([path for path, _ in empty])
    return found


def say_skipped(empty: Sequence[Path]) -> None:
    """Tell the user of the files without rows, if there are any."""
    if empty:
        progress.say(f"Skipped {progress.count(len(empty), 'empty file')}: {empty[0].name}.")


def _open_file(path: Path, request: Request, head: bool) -> Table:
    name, encoding = request.name, request.spec.encoding

    def enough(start: bytes) -> int | None:
        if start.startswith(b"PAR1") or unpacking.is_packed(start):
            return None
        return documents.size_limit(start, request) or (2 * LONGEST_LINE if head else None)

    for layer in range(_LAYERS):
        if unpacking.is_workbook(path):
            return open_workbook(path, request)
        if unpacking.is_packed(unpacking.first_bytes(path)):
            path = unpacking.unpack(name, path, request.scratch / f"unpacked-{layer}", enough)
    start = unpacking.first_bytes(path, LONGEST_LINE)
    if start.startswith(b"PAR1"):
        return open_parquet(path, request)
    try:
        if documents.size_limit(start, request):
            return documents.open_document(path, request)
        text = path
        if head or encoding != "utf-8":
            copy = request.scratch / "decoded"
            text = unpacking.decode(path, encoding, copy, _HEAD_LETTERS if head else None)
        return (open_lines if documents.is_json(start, request) else open_text)(text, request)
    except UnicodeError:
        raise unpacking.undecodable(name, path, encoding) from None
