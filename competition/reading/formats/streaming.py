"""Read a large, regular log in blocks, straight from its compressed file.

An unpacked copy takes longer to write than to parse, and Polars maps all of a JSON Lines file into
memory. Whatever needs the whole file raises `IrregularError`, and is then read the usual way.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from primetime.competition.reading.formats.unpacking import (
    first_bytes,
    is_packed,
    is_workbook,
    opened,
)
from primetime.competition.reading.tables import LONGEST_LINE, ROW, IrregularError, Kinds, Table
from primetime.competition.spec import Common
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.prefetch import map_in_threads, prefetched

_SMALLEST_BYTES = 1 << 22
_BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class StreamedTable(Table):
    """The file at `path`, which is laid out as its first lines in `head` are."""

    path: Path
    head: Table

    def scan(self, columns: Mapping[str, int], kinds: Kinds) -> pl.LazyFrame:
        raise IrregularError

    def where(self, row: int) -> str:
        raise IrregularError

    def malformed(self, cause: str) -> PrimetimeError:
        raise IrregularError

    def shows_numbers(self, at: int, pattern: str) -> bool:
        return self.head.shows_numbers(at, pattern)

    def chunks(
        self, columns: Mapping[str, int], kinds: Kinds, size: int, first_row: int
    ) -> Iterator[pl.DataFrame]:
        # Untyped rows are only asked for after a fault, or to search the whole file.
        if first_row or not kinds:
            raise IrregularError

        def parsed(numbered: tuple[int, bytes]) -> pl.DataFrame:
            return self.head.parse_block(numbered[1], not numbered[0], columns, kinds)

        done, held = 0, []
        for frame in map_in_threads(parsed, enumerate(prefetched(self._blocks()))):
            held.append(frame)
            if (rows := sum(map(len, held))) >= size:
                yield pl.concat(held, rechunk=True).with_row_index(ROW, done)
                done, held = done + rows, []
        if held:
            yield pl.concat(held, rechunk=True).with_row_index(ROW, done)

    def _blocks(self) -> Iterator[bytes]:
        with opened(self.name, self.path) as file:
            while block := file.read(_BLOCK_BYTES):
                block += file.readline(LONGEST_LINE)
                if not block.endswith(b"\n" if self.separator else (b"\n", b"}")):
                    raise IrregularError
                yield block


def can_stream(path: Path, spec: Common) -> bool:
    """Tell whether a file is large, and is JSON Lines or compressed lines of text in UTF-8."""
    if spec.separator or spec.encoding != "utf-8":
        return False
    if path.stat().st_size < _SMALLEST_BYTES or is_workbook(path):
        return False
    with opened(path.name, path) as file:
        first, rest = file.readline(LONGEST_LINE), file.read(512)
    if first.startswith(b"{"):
        return bool(first.rstrip().endswith(b"}") and rest.startswith(b"{"))
    is_text = not re.match(rb"PAR1|(\xef\xbb\xbf)?\s*[\[{]", first + rest) and not is_packed(
        first + rest
    )
    return is_text and is_packed(first_bytes(path))
