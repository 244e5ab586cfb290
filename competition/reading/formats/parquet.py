"""Read Parquet files, whatever types their writer chose."""

import json
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from primetime.competition.reading.formats.unpacking import first_bytes, not_text
from primetime.competition.reading.tables import CUT_OFF, POLARS_ERRORS, Kinds, Request, Table
from primetime.runtime.errors import PrimetimeError

_CONTROLS = [bytes([code]) for code in range(32) if code not in b"\t\n\r"]
_PERIOD_SECONDS = {"D": 86_400, "h": 3600, "H": 3600, "min": 60, "T": 60, "s": 1, "S": 1}


@dataclass(frozen=True)
class ParquetTable(Table):
    """A Parquet file. Its numbers and times keep their types."""

    frame: pl.LazyFrame
    encoding: str

    def scan(self, columns: Mapping[str, int], kinds: Kinds) -> pl.LazyFrame:
        chosen = self.frame.select(pl.nth(at).alias(name) for name, at in columns.items())
        schema = chosen.collect_schema()
        return chosen.with_columns(
            self._decoded(chosen, name) for name in schema if schema[name] == pl.Binary
        )

    def _decoded(self, frame: pl.LazyFrame, name: str) -> pl.Expr:
        """Return bytes as text, or in hexadecimal if some of them cannot be part of a text."""
        column = pl.col(name)
        values = frame.select(column.drop_nulls().unique()).collect(engine="streaming").to_series()
        joined = b"".join(raw := values.to_list())
        if any(control in joined for control in _CONTROLS):
            return column.bin.encode("hex")
        try:
            texts = pl.Series([value.decode(self.encoding) for value in raw], dtype=pl.String)
        except UnicodeDecodeError as error:
            rows = frame.select(pl.arg_where(column == error.object)).collect()
            raise not_text(self.where(rows[0, 0]), error.object[:12], self.encoding) from None
        return column.replace_strict(values, texts, default=None, return_dtype=pl.String)


def open_parquet(path: Path, request: Request) -> Table:
    import pyarrow as pa

    try:
        frame = pl.scan_parquet(_for_polars(path, request.scratch), glob=False)
        schema = frame.collect_schema()
    except (*POLARS_ERRORS, pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise PrimetimeError(f"{request.name} is not a whole Parquet file. {CUT_OFF}") from None
    # By position, since Polars takes a name between ^ and $ for a pattern.
    leaves = [
        leaf for at, name in enumerate(schema) for leaf in _leaves(name, pl.nth(at), schema[name])
    ]
    return ParquetTable(
        request.name,
        tuple(name for name, _, _ in leaves),
        frame.select(
            _plain(cell, kind).alias(str(at)) for at, (_, cell, kind) in enumerate(leaves)
        ),
        request.spec.encoding,
        lists=frozenset(at for at, (_, _, kind) in enumerate(leaves) if kind.is_nested()),
    )


def id_types(path: Path) -> dict[str, pl.DataType]:
    """Return the types of a file's columns of integers or text. An empty part has none."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if first_bytes(path, 4) != b"PAR1":
        return {}
    tests = (
        pa.types.is_integer,
        pa.types.is_string,
        pa.types.is_large_string,
        pa.types.is_string_view,
    )
    fields = [
        field
        for field in pq.read_schema(path)
        if any(
            test(field.type.value_type if pa.types.is_dictionary(field.type) else field.type)
            for test in tests
        )
    ]
    return dict(pl.Schema(pa.schema(fields)))


def _leaves(name: str, column: pl.Expr, kind: Any) -> Iterator[tuple[str, pl.Expr, Any]]:
    """Yield a column, or each field of a nested one under the name a.b."""
    if isinstance(kind, pl.Struct):
        for at, field in enumerate(kind.fields):
            yield from _leaves(f"{name}.{field.name}", column.struct[at], field.dtype)
    else:
        yield name, column, kind


def _plain(column: pl.Expr, kind: Any) -> pl.Expr:
    """Return a column as numbers, times, bytes or text."""
    if isinstance(kind, pl.List | pl.Array) and kind.inner == pl.Binary:
        return (
            column.cast(pl.List(pl.Binary)).list.eval(pl.element().bin.encode("hex")).list.join("|")
        )
    if isinstance(kind, pl.List | pl.Array) and not kind.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.join("|")
    if kind.is_nested():
        return pl.struct(value=column).struct.json_encode()
    if isinstance(kind, pl.Extension):
        column = column.ext.storage()
        if kind.ext_name() == "pandas.period":
            unit = _PERIOD_SECONDS.get(json.loads(kind.ext_metadata() or "{}").get("freq"))
            return pl.from_epoch(column * unit) if unit else "period " + column.cast(pl.String)
    return column.cast(pl.String) if kind in (pl.Categorical, pl.Enum, pl.Null) else column


def _for_polars(path: Path, scratch: Path) -> Path:
    """Return the file, or a copy without the types that Polars cannot read or would misread."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        # Spark and Hive store moments in UTC without saying so. Impala stores the clock's time.
        zone = "UTC" if "parquet-mr" in (file.metadata.created_by or "") else None
        stored = {column.path: column for column in file.schema}

        def converted(name: str, values: Any) -> Any:
            kind, column = values.type, stored.get(name)
            if pa.types.is_struct(kind) and kind.num_fields:
                fields = [
                    converted(f"{name}.{f.name}", v)
                    for f, v in zip(kind, values.flatten(), strict=True)
                ]
                return pa.StructArray.from_arrays(fields, [field.name for field in kind])
            if "tz=" in str(kind):
                return values.cast(_in_utc(kind))
            if column and column.physical_type == "INT96":
                return values.cast(pa.timestamp("us", zone))
            if column and str(column.logical_type) in _FROM_BYTES:
                read, target = _FROM_BYTES[str(column.logical_type)]
                cells = getattr(values, "storage", values).to_pylist()
                return pa.array([cell and read(cell) for cell in cells], pa.type_for_alias(target))
            return values.cast(pa.string()) if pa.types.is_decimal256(kind) else values

        def plain(batch: Any) -> Any:
            names = batch.schema.names
            return pa.record_batch(list(map(converted, names, batch.columns)), names)

        empty = pa.RecordBatch.from_pylist([], file.schema_arrow)
        schema = plain(empty).schema
        old_times = any(column.physical_type == "INT96" for column in stored.values())
        if schema.types == empty.schema.types and not old_times:
            return path
        with pq.ParquetWriter(copy := scratch / "plain.parquet", schema) as writer:
            for batch in file.iter_batches(250_000):
                writer.write_batch(plain(batch))
    return copy


def _in_utc(kind: Any) -> Any:
    """Return an Arrow type with UTC for each zone, since Polars refuses one such as +05:30."""
    import pyarrow as pa

    if pa.types.is_timestamp(kind) and kind.tz:
        return pa.timestamp(kind.unit, "UTC")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_utc(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_in_utc(kind.key_type), _in_utc(kind.item_type))
    return pa.large_list(_in_utc(kind.value_type)) if kind.num_fields else kind


def _uuid(cell: bytes) -> str:
    digits = cell.hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def _interval(cell: bytes) -> int:
    months, days, milliseconds = struct.unpack("<iii", cell)
    return int((30 * months + days) * 86_400_000 + milliseconds)


_FROM_BYTES: dict[str, tuple[Callable[[bytes], object], str]] = {
    "UUID": (_uuid, "string"),
    "Interval": (_interval, "duration[ms]"),
}
