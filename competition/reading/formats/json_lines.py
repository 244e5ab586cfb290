"""Read JSON Lines: one record a line, with nested fields named a.b."""

import glob
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from primetime.competition.reading.formats.unpacking import first_bytes, holds, undecodable
from primetime.competition.reading.tables import (
    DROP_HINT,
    LONGEST_LINE,
    OVERFLOW,
    POLARS_ERRORS,
    EmptyError,
    IrregularError,
    Kinds,
    Request,
    Table,
)
from primetime.runtime.errors import PrimetimeError

_BOM = b"\xef\xbb\xbf"
# Python writes these, though JSON has no such numbers.
_NOT_A_NUMBER = re.compile(rb'(?<!\\)(": ?)(?:NaN|-?Infinity)(?=\s*[,}])')
# The field of a record that stands in for a broken line.
_BROKEN = "primetime: broken line"
_SAMPLES, _SAMPLE_BYTES = 64, 1 << 14
# An object with more keys than this is a map from data to data, and is kept as text.
_MOST_FIELDS = 200


@dataclass
class _Field:
    """The types of the values that one field was seen to hold, and the fields inside it."""

    types: set[type] = field(default_factory=set)
    inner: dict[str, "_Field"] = field(default_factory=dict)

    def learn(self, record: Mapping[str, Any]) -> None:
        for key, value in record.items():
            own = self.inner.get(key) or self.inner.setdefault(key, _Field())
            kind: type = type(value)
            if kind is dict:
                own.learn(value)
            elif kind is list and any(isinstance(each, dict | list) for each in value):
                kind = object
            if value is not None:
                own.types.add(kind)

    def leaves(self, *path: str) -> Iterator[tuple[tuple[str, ...], set[type]]]:
        for key, own in self.inner.items():
            if own.types == {dict} and 0 < len(own.inner) <= _MOST_FIELDS:
                yield from own.leaves(*path, key)
            elif key != _BROKEN:
                yield (*path, key), own.types

    def keys(self) -> set[str]:
        return {*self.inner, *(key for own in self.inner.values() for key in own.keys())}  # noqa: SIM118


@dataclass(frozen=True)
class LinesTable(Table):
    """JSON Lines in UTF-8. `lines` has each record's line in the file that this is a copy of."""

    path: Path
    fields: tuple[tuple[tuple[str, ...], set[type]], ...]
    lines: Sequence[int] | None = None
    has_broken: bool = False

    def scan(self, columns: Mapping[str, int], kinds: Kinds) -> pl.LazyFrame:
        return self._scan(_literal(self.path), columns, kinds)

    def parse_block(
        self, block: bytes, is_first: bool, columns: Mapping[str, int], kinds: Kinds
    ) -> pl.DataFrame:
        _learn(sampled := _Field(), block[: _SAMPLE_BYTES // 4].split(b"\n")[:-1])
        known = {keys[0] for keys, _ in self.fields} | {keys for keys, _ in self.fields}
        if self.lines is not None or any(
            (keys if types else keys[0]) not in known for keys, types in sampled.leaves()
        ):
            raise IrregularError
        return self._scan(block, columns, kinds).collect()

    def _scan(self, source: str | bytes, columns: Mapping[str, int], kinds: Kinds) -> pl.LazyFrame:
        tree: dict[str, Any] = {_BROKEN: pl.String} if self.has_broken else {}
        chosen = [pl.nth(0).alias(OVERFLOW)] if self.has_broken else []
        for name, at in columns.items():
            (*parents, leaf), types = self.fields[at]
            branch = tree
            for key in parents:
                branch = branch.setdefault(key, {})
            branch[leaf] = _parsed_as(types, kinds.get(name))
            cell = pl.nth(list(tree).index(self.fields[at][0][0]))
            for key in self.fields[at][0][1:]:
                cell = cell.struct.field(key)
            chosen.append((cell.list.join("|") if types == {list} else cell).alias(name))
        return pl.scan_ndjson(source, schema=_schema(tree)).select(chosen)

    def shows_numbers(self, at: int, pattern: str) -> bool:
        types = self.fields[at][1]
        return types == {int} or (bool(re.fullmatch(pattern, "1.5")) and types <= {int, float})

    def where(self, row: int) -> str:
        if self.lines is None:
            return f"{self.name}, line {next(islice(_numbered(self.path), row, None))[0]}"
        if row < len(self.lines):
            return f"{self.name}, line {self.lines[row]}, record {row + 1}"
        return f"{self.name}, record {row + 1}"

    def malformed(self, cause: str) -> PrimetimeError:
        for number, line in _numbered(self.path):
            try:
                text = line.decode()
            except UnicodeDecodeError:
                return undecodable(self.name, self.path, "utf-8")
            if _record(line) is None:
                return PrimetimeError(
                    f"{self.name}, line {number}: {text.strip()[:60]} is no JSON record. "
                    + DROP_HINT
                )
        return PrimetimeError(f"{self.name}: {cause}. Give each field one type in all records.")


def open_lines(path: Path, request: Request) -> LinesTable:
    """Open JSON Lines, from a mended copy where Polars would refuse the file itself."""
    cut, last = None, _last_line(path)
    is_cut = bool(last.strip()) and _record(last.removeprefix(_BOM)) is None
    if is_cut or first_bytes(path, 3) == _BOM or any(holds(path, b"NaN", b"Infinity")):
        path, lines = _mended(path, request.scratch / "mended.jsonl", len(last) * is_cut)
        cut = f"{request.name}, line {lines + 1}: the last record is not whole" if is_cut else None
    has_broken = request.spec.bad_rows == "drop" and not _parses(path)
    if has_broken:
        path = _with_broken_marked(path, request.scratch / "marked.jsonl")
    root = _Field()
    _learn(root, _sample(path))
    sampled = request.fit(".".join(keys) for keys, _ in root.leaves())
    if not _is_small(path) and (request.rare_columns or sampled < len(request.expected)):
        _learn(root, _with_other_keys(path, root.keys()))
    if not (fields := tuple(root.leaves())):
        raise EmptyError(f"{request.name} has no records. Download or save it again.")
    table = LinesTable(request.name, tuple(".".join(keys) for keys, _ in fields), path, fields)
    lists = frozenset(at for at, (_, types) in enumerate(fields) if types == {list})
    return replace(table, cut=cut, lists=lists, has_broken=has_broken)


def _literal(path: Path) -> str:
    """Return a path for `scan_ndjson`, which takes every path for a glob."""
    return glob.escape(str(path.absolute()))


def _parsed_as(types: set[type], wanted: pl.DataType | None) -> pl.DataType:
    if types == {list}:
        return pl.List(pl.String)
    if wanted is not None and types == {int}:
        return pl.Int64()
    return wanted if wanted is not None and wanted.is_float() else pl.String()


def _schema(tree: dict[str, Any]) -> dict[str, Any]:
    return {key: pl.Struct(_schema(v)) if isinstance(v, dict) else v for key, v in tree.items()}


def _record(line: bytes | str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict):
            return record
    return None


def _learn(root: _Field, lines: Iterable[bytes | str]) -> None:
    for line in lines:
        root.learn(_record(line.decode() if isinstance(line, bytes) else line) or {})


def _numbered(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as file:
        yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())


def _last_line(path: Path) -> bytes:
    """Return what follows the last newline, or nothing if that is too long to tell."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - LONGEST_LINE, 0))
        last = file.read().rpartition(b"\n")[2]
    return last if len(last) < LONGEST_LINE else b""


def _is_small(path: Path) -> bool:
    return path.stat().st_size <= _SAMPLES * _SAMPLE_BYTES


def _sample(path: Path) -> Iterator[bytes]:
    """Yield all lines of a small file, and of a large one some from all over it."""
    with path.open("rb") as file:
        if _is_small(path):
            yield from file
            return
        for place in range(_SAMPLES):
            file.seek(path.stat().st_size * place // _SAMPLES)
            if place:
                file.readline()
            yield from file.readlines(_SAMPLE_BYTES // 4)


def _with_other_keys(path: Path, keys: set[str]) -> Iterator[str]:
    """Yield the lines that have another key than these."""
    known = "|".join(
        pl.escape_regex(json.dumps(key, ensure_ascii=False)) for key in sorted(keys)[:500]
    )
    usual = rf'^[^"]*(?:(?:(?:{known})\s*:|"(?:[^"\\]|\\.)*"\s*[,}}\]])[^"]*)*$'
    lines = pl.scan_lines(path, name="line", glob=False).filter(~pl.col("line").str.contains(usual))
    try:
        for batch in lines.collect_batches(chunk_size=1000):
            yield from batch["line"]
    except POLARS_ERRORS as error:
        raise UnicodeError from error


def _mended(path: Path, copy: Path, cut_bytes: int) -> tuple[Path, int]:
    """Copy a file without its last `cut_bytes`, as strict JSON. Also return its whole lines."""
    whole = 0
    with path.open("rb") as file, copy.open("wb") as out:
        file.seek(3 if file.read(3) == _BOM else 0)
        while chunk := file.read(1 << 20) + file.readline():
            chunk = chunk[:-cut_bytes] if cut_bytes and not chunk.endswith(b"\n") else chunk
            out.write(_NOT_A_NUMBER.sub(rb"\1null", chunk))
            whole += chunk.count(b"\n")
    return copy, whole


def _parses(path: Path) -> bool:
    try:
        scan = pl.scan_ndjson(_literal(path), schema={_BROKEN: pl.String})
        scan.select(pl.first().count()).collect(engine="streaming")
    except POLARS_ERRORS:
        return False
    return True


def _with_broken_marked(path: Path, copy: Path) -> Path:
    mark = json.dumps({_BROKEN: "yes"}).encode() + b"\n"
    with path.open("rb") as file, copy.open("wb") as out:
        out.writelines(
            mark if line.strip() and _record(line.decode()) is None else line for line in file
        )
    return copy
