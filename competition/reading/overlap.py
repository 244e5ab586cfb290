"""Read several files as one log. A stretch of time that two of them hold counts once."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache as remembered
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.column_names import column_key
from primetime.competition.reading import cells
from primetime.competition.reading.logs import CODED, Log, read_log
from primetime.competition.reading.opening import each_with_rows
from primetime.competition.reading.values.coding import recoding
from primetime.competition.spec import SPEC_FILE, Spec
from primetime.runtime import progress
from primetime.runtime.arrays import load_arrays, save_arrays
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError

Lookup = NDArray[np.int32]

# Fewer different rows than this may be in two files by chance.
_EVIDENCE = 20
# Files that share this much of a stretch, but not all, could be copies or parts.
_NEARLY_ALL = 0.8


def read_logs(paths: Sequence[Path], spec: Spec, cache: Cache, extras: bool = False) -> list[Log]:
    """Return the files' logs, without the stretches of time that an earlier file holds too.

    Rows are compared in all their columns, whether or not `extras` are read.
    """
    read = each_with_rows(lambda p: (p, read_log(p, spec, cache, extras)), progress.counted(paths))
    logs = [log for _, log in read]
    if len(logs) < 2:
        return logs

    def whole() -> list[Log]:
        return [read_log(path, spec, cache, extras=True) for path, _ in read]

    # Only the whole of a JSON file shows its rare fields.
    if _unlike_columns(logs) and (error := _unlike_columns(whole())):
        raise error
    exports = np.unique([_export(path) for path, _ in read], return_inverse=True)[1]
    if not exports.any():
        return logs

    def write(out: Path) -> None:
        rows = _alike_rows(logs, exports, ["user", "time"], [])
        if len(rows):
            alike = _alike_rows(wide := whole(), exports, logs[0].columns, _compared(wide))
            rows = _repeats(logs, exports, alike)
        own = {str(n): rows.filter(file=n)["row"].sort().to_numpy() for n in range(len(logs))}
        save_arrays(out / "repeats", own)

    inputs = {
        "the files": [[log.folder.name for log in logs], exports.tolist()],
        "the ignored columns": spec.ignore,
        "the code": cache.digest_code(__file__),
    }
    found = load_arrays(cache.entry("overlap", inputs, write, explain=False) / "repeats")
    return [replace(log, repeats=np.array(found[str(n)])) for n, log in enumerate(logs)]


def _export(path: Path) -> str:
    """Return a name that the parts of one Spark or Hadoop job share. Those never overlap."""
    return str(path.with_name(re.sub(r"^(part-([mr]-)?)\d{5}\b", r"\1", path.name)))


def _unlike_columns(logs: list[Log]) -> PrimetimeError | None:
    """Return the error for a column that one file has and another lacks, if there is one."""
    keys = [{*log.names, *(f"+{column_key(name)}" for name in log.extra_names)} for log in logs]
    shared = set.intersection(*keys) | {"+index"}
    for log in logs:
        further = {f"+{column_key(n)}": n for n in log.extra_names if n not in log.ignored}
        for key, name in (log.names | further).items():
            if key not in shared:
                other = next(o for o, own in zip(logs, keys, strict=True) if key not in own)
                ignore = f', or unless the target needs it, set ignore = ["{name}"] in {SPEC_FILE}'
                return PrimetimeError(
                    f'{other.name} lacks the column "{name}", which {log.name} has, so they are '
                    f"not one log. Give them the same columns, or name only the files of one log"
                    f"{ignore if key in further else ''}."
                )
    return None


def _compared(logs: list[Log]) -> list[list[str]]:
    """Return each further column that all files have and use, as each one spells its name."""
    names = [
        {column_key(name): name for name in log.extra_columns if name not in log.ignored}
        for log in logs
    ]
    shared = (key for key in names[0] if key != "index" and all(key in own for own in names))
    return [[own[key] for own in names] for key in shared]


def _alike_rows(
    logs: list[Log], exports: NDArray[np.intp], roles: Sequence[str], further: list[list[str]]
) -> pl.DataFrame:
    """Return `file`, `row`, `time` and `hash` of the rows that more than one export holds.

    `copy` counts a row's copies inside its file, from 0.
    """
    lookups = {column: _lookups(logs, column) for column in roles if column in CODED}
    kinds = [
        {log.extra_columns[n] for log, n in zip(logs, names, strict=True)} for names in further
    ]
    files = np.bincount(np.concatenate([np.unique(own[own >= 0]) for own in lookups["user"]]))
    firsts, lasts = np.sort([log.span for log in logs], axis=0).T

    def hashed(file: int) -> Iterator[pl.DataFrame]:
        """Yield the hashes of the rows whose user and time another file may have."""
        log, done, users = logs[file], 0, lookups["user"][file]
        shared = (files[users] > 1) & (users >= 0)
        columns = [f"+{names[file]}" for names in further]
        # A column that the files give different types is compared as they spell it.
        texts = {
            column: log.texts(column).hash().to_numpy()
            for column, held in zip(columns, kinds, strict=True)
            if held not in ({"number"}, {"time"})
        }
        for part in log.parts() if shared.any() else ():
            covered = (
                firsts.searchsorted(part["time"], "right") - lasts.searchsorted(part["time"]) > 1
            )
            rows = np.flatnonzero(covered & shared.take(part["user"]))
            own = {name: values[rows] for name, values in part.items()}
            own |= {name: lookups[name][file].take(own[name]) for name in lookups}
            own |= {name: hashes.take(own["place"]) for name, hashes in texts.items()}
            values = pl.DataFrame({name: own[name] for name in (*roles, *columns)})
            values = values.cast({pl.Float32: pl.Float64, pl.Int32: pl.Int64})
            found = {"hash": values.hash_rows(), "time": own["time"], "row": rows + done}
            yield pl.DataFrame(found).with_columns(
                pl.col("row").cast(pl.UInt32), file=pl.lit(file, pl.UInt32)
            )
            done += len(covered)

    schema = {"hash": pl.UInt64, "time": pl.Int64, "row": pl.UInt32, "file": pl.UInt32}
    parts = (part for file in range(len(logs)) for part in hashed(file))
    rows = pl.concat([pl.DataFrame(schema=schema), *parts])
    ordered = np.sort(rows["hash"].to_numpy())
    twice = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    rows = rows.filter(pl.col("hash").is_in(twice.implode())).sort("hash", "file", "row")
    place, run = pl.int_range(pl.len()), pl.struct("hash", "file").rle_id()
    copy = place - pl.when(run.ne_missing(run.shift())).then(place).forward_fill()
    export = pl.lit(pl.Series(exports)).gather(pl.col("file"))
    rows = rows.with_columns(copy=copy, export=export)
    return rows.filter(pl.col("export").min().over("hash") < pl.col("export").max().over("hash"))


def _repeats(logs: list[Log], exports: NDArray[np.intp], alike: pl.DataFrame) -> pl.DataFrame:
    """Return the `file` and `row` of each row in a stretch that an earlier file holds too."""

    @remembered
    def times(file: int) -> NDArray[np.int64]:
        return np.sort(np.concatenate([part["time"] for part in logs[file].parts()]))

    found, chance = [alike.clear()], 0
    for file in alike["file"].unique().sort():
        earlier = alike.filter(pl.col("file") < file, pl.col("export") != exports[file])
        # The second copy inside one file only repeats the second copy inside another.
        pairs = alike.filter(file=file).join(
            earlier.select("hash", "copy", other="file"), on=["hash", "copy"]
        )
        repeated = [alike.clear()]
        for (other,), rows in pairs.sort("other").group_by("other", maintain_order=True):
            names = f"{logs[other].name} and {logs[file].name}"
            if _is_one_stretch(rows, times(other), times(file), names):
                repeated.append(rows.drop("other"))
        found.append(pl.concat(repeated).unique("row"))
        chance += pairs["row"].n_unique() - len(found[-1])
    if chance:
        progress.say(
            f"Kept {progress.count(chance, 'row')} with a double in another file, since the "
            "files' other rows of that time differ."
        )
    return pl.concat(found)


def _is_one_stretch(
    rows: pl.DataFrame, one: NDArray[np.int64], other: NDArray[np.int64], names: str
) -> bool:
    """Return whether two files hold nothing but their shared `rows` in those rows' stretch of time.

    `one` and `other` are the sorted times of all their events. Stop where they nearly do.
    """
    shared, different = np.sort(rows["time"].to_numpy()), rows["hash"].n_unique()
    first, last = shared[[0, -1]]
    spans_overlap = (first, last) == (max(one[0], other[0]), min(one[-1], other[-1]))
    if different < (2 if spans_overlap else _EVIDENCE):
        return False
    # The rows at the first time, between the two, and at the last.
    edges = [first, first + 1, max(last, first + 1), last + 1]
    both, *held = (np.diff(times.searchsorted(edges)) for times in (shared, one, other))
    more = np.array(held) - both
    # An export may begin or end inside a day, of which the other one then has more.
    if not more.any() or (both[1] and not more[:, 1].any() and not more.all(axis=0).any()):
        return True
    if different >= _EVIDENCE and len(rows) >= _NEARLY_ALL * min(map(sum, held)):
        raise PrimetimeError(
            f"{names} overlap, but not exactly. In the stretch of time where they share "
            f"{len(rows):,} rows, they hold {sum(held[0]):,} and {sum(held[1]):,}. If these are "
            "the same events, cut that stretch from one file. If a row in another file is another "
            "event, join the files into one."
        )
    return False


def _lookups(logs: list[Log], column: str) -> list[Lookup]:
    """Return for each file a table from its codes of a column to numbers that all files share."""
    spelled = [log.distinct(column) for log in logs]
    keys = cells.id_keys(spelled)
    known = pl.concat(keys).unique().sort()
    return [
        recoding(log.codes(column), labels, known.search_sorted(own))
        for log, labels, own in zip(logs, spelled, keys, strict=True)
    ]
