"""Store the columns of a log that have no role, in the same rows as its events."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.clocks import to_moments
from primetime.competition.reading.tables import ROW, Table
from primetime.competition.reading.values.coding import Coder
from primetime.competition.reading.values.columns import typed_column
from primetime.competition.spec import Spec
from primetime.runtime.arrays import save_arrays

ExtraKind = Literal["number", "time", "text"]


def write_extras(
    table: Table, columns: Mapping[str, int], kept: NDArray[np.bool_], spec: Spec, out: Path
) -> dict[str, ExtraKind]:
    """Write the `kept` rows of column n to `extra-n`, and return what each column holds.

    Numbers and times also go to `cells-n` as they are, since other files may make them text.
    The file is parsed once, and only one column at a time is in memory.
    """
    kinds: dict[str, ExtraKind] = {}
    if not columns:
        return kinds
    raw = out / "raw.parquet"
    table.scan({str(at): at for at in columns.values()}, {}).with_row_index(ROW).sink_parquet(
        raw, compression="lz4", statistics=False
    )
    for number, (name, at) in enumerate(columns.items()):
        rows = pl.read_parquet(raw, columns=[ROW, str(at)], glob=False)
        column = typed_column(table, at, rows := rows.head(len(kept)).filter(kept), spec)
        if column.dtype != pl.String:
            rows.drop(ROW).write_parquet(out / f"cells-{number}.parquet", compression="lz4")
        values: NDArray[Any]
        if column.dtype == pl.String:
            coder = Coder(lambda labels: labels)
            kinds[name], values = "text", coder.keep(coder(column))
            coder.table().write_parquet(out / f"extra-{number}.parquet")
        elif column.dtype == pl.Float64:
            kinds[name], values = "number", column.to_numpy()
        else:
            zone = spec.timezone if column.dtype == pl.Date else "UTC"
            kinds[name], values = "time", to_moments(column, zone).cast(pl.Float64).to_numpy()
        save_arrays(out / f"extra-{number}", {"values": values})
    raw.unlink()
    return kinds
