"""Read several files of events, counting once each row that more than one of them holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.column_names import column_key
from primetime.competition.reading import cells
from primetime.competition.reading.coding import recoding
from primetime.competition.reading.logs import CODED, Log, Part, read_log
from primetime.competition.reading.opening import each_with_rows
from primetime.competition.spec import Spec
from primetime.runtime import progress
from primetime.runtime.arrays import load_arrays, save_arrays
from primetime.runtime.cache import Cache

Lookup = NDArray[np.int32]


def read_logs(paths: Sequence[Path], spec: Spec, cache: Cache, extras: bool = False) -> list[Log]:
    """Return the files' logs. A row is kept as often as the one file with most copies has it.

    Rows are compared in every column that all the files have, whether or not `extras` are read.
    """
    read = each_with_rows(lambda p: (p, read_log(p, spec, cache, extras)), progress.counted(paths))
    logs = [log for _, log in read]
    if len(logs) < 2:
        return logs

    def write(out: Path) -> None:
        repeats = _repeats(logs, ["user", "time"])
        if len(repeats):
            whole = [read_log(path, spec, cache, extras=True) for path, _ in read]
            repeats = _repeats(whole, _shared_columns(whole))
        rows = {str(n): repeats.filter(file=n)["row"].sort().to_numpy() for n in range(len(logs))}
        save_arrays(out / "repeats", rows)

    inputs = {
        "the files": [log.folder.name for log in logs],
        "the code": cache.digest_code(__file__),
    }
    found = load_arrays(cache.entry("overlap", inputs, write, explain=False) / "repeats")
    return [replace(log, repeats=np.array(found[str(n)])) for n, log in enumerate(logs)]


def _shared_columns(logs: list[Log]) -> list[str]:
    roles = [role for role in logs[0].columns if all(role in log.columns for log in logs)]
    return roles + [
        f"+{name}"
        for name, kind in logs[0].extra_columns.items()
        if column_key(name) != "index" and all(log.extra_columns.get(name) == kind for log in logs)
    ]


def _repeats(logs: list[Log], columns: list[str]) -> pl.DataFrame:
    """Return the `file` and `row` of each row that an earlier file holds too."""
    coded = [c for c in columns if c in CODED or logs[0].extra_columns.get(c[1:]) == "text"]
    lookups = {column: _lookups(logs, column) for column in coded}
    files = np.bincount(np.concatenate([np.unique(own[own >= 0]) for own in lookups["user"]]))
    firsts, lasts = np.sort([log.span for log in logs], axis=0).T

    def hashed(file: int) -> Iterator[pl.DataFrame]:
        """Yield the hashes of the rows whose user and time another file may have."""
        log, done, users = logs[file], 0, lookups["user"][file]
        shared = (files[users] > 1) & (users >= 0)
        for part in log.parts() if shared.any() else ():
            covered = (
                firsts.searchsorted(part["time"], "right") - lasts.searchsorted(part["time"]) > 1
            )
            rows = np.flatnonzero(covered & shared.take(part["user"]))
            own: Part = {name: part[name][rows] for name in columns}
            own |= {name: lookups[name][file].take(own[name]) for name in coded}
            values = pl.DataFrame(own).cast({pl.Float32: pl.Float64, pl.Int32: pl.Int64})
            yield pl.DataFrame({"hash": values.hash_rows(), "row": rows + done}).with_columns(
                pl.col("row").cast(pl.UInt32), file=pl.lit(file, pl.UInt32)
            )
            done += len(covered)

    none = pl.DataFrame(schema={"hash": pl.UInt64, "row": pl.UInt32, "file": pl.UInt32})
    rows = pl.concat([none, *(part for file in range(len(logs)) for part in hashed(file))])
    ordered = np.sort(rows["hash"].to_numpy())
    twice = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    rows = rows.filter(pl.col("hash").is_in(twice.implode())).sort("hash", "file", "row")
    # The second copy inside one file only repeats the second copy inside another.
    place, run = pl.int_range(pl.len()), pl.struct("hash", "file").rle_id()
    copy = place - pl.when(run.ne_missing(run.shift())).then(place).forward_fill()
    return rows.filter(~pl.struct("hash", copy.alias("copy")).is_first_distinct())


def _lookups(logs: list[Log], column: str) -> list[Lookup]:
    """Return for each file a table from its codes of a column to numbers that all files share."""
    spelled = [log.distinct(column) for log in logs]
    keys = cells.id_keys(spelled)
    known = pl.concat(keys).unique().sort()
    return [
        recoding(log.codes(column), labels, known.search_sorted(own))
        for log, labels, own in zip(logs, spelled, keys, strict=True)
    ]
