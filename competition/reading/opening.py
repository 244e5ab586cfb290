"""Open a file of any format as a table."""

import gzip
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from primetime.competition.reading.delimited import open_text
from primetime.competition.reading.finding import is_packed
from primetime.competition.reading.parquet import open_parquet
from primetime.competition.reading.tables import CUT_OFF, Table
from primetime.competition.spec import Common
from primetime.runtime.errors import PrimetimeError


@contextmanager
def open_table(
    path: Path, expected: Sequence[str], scratch: Path | None = None, spec: Common | None = None
) -> Iterator[Table]:
    """Open a file with the `expected` columns. Archives are unpacked under `scratch`."""
    if not path.is_file():
        raise PrimetimeError(f"{path} does not exist. Check the path.")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        plain = Path(folder) / "unpacked" if is_packed(path) else path
        if is_packed(path):
            with _unpacking(path) as packed, plain.open("wb") as out:
                shutil.copyfileobj(packed, out, 1 << 20)
        with plain.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        try:
            if is_parquet:
                yield open_parquet(path.name, plain)
            else:
                yield open_text(path.name, plain, expected, Path(folder))
        except UnicodeError:
            raise PrimetimeError(f"{path.name} is not UTF-8. Save it as CSV UTF-8.") from None


def peek(path: Path, expected: Sequence[str]) -> Table:
    """Return a table that serves for its header alone."""
    with open_table(path, expected) as table:
        return table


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
