"""Read a log's many small files as one table, where that gives what reading each one would.

Each file that is read alone costs as much as several megabytes of rows. But some checks and guesses
are made for each file, so at the first doubt the files are read one by one after all.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import DAY, SECOND
from primetime.competition.reading import cells
from primetime.competition.reading.events import EventReader, Part, at_midnight
from primetime.competition.reading.formats.parts import joined
from primetime.competition.reading.logs import (
    Log,
    expected_columns,
    log_inputs,
    stored_log,
    write_log,
)
from primetime.competition.reading.opening import open_table, say_skipped, table_name
from primetime.competition.reading.overlap import read_logs
from primetime.competition.reading.tables import POLARS_ERRORS, EmptyError, Table
from primetime.competition.reading.values import times
from primetime.competition.reading.values.coding import recoding
from primetime.competition.spec import Spec
from primetime.runtime import progress
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record

# Larger files stay apart in the cache, so that a new one does not cost a reading of all.
_FEWEST_FILES, _MEAN_BYTES = 5, 2 << 20
# No check of a file's times or durations acts on a smaller share of them.
_COMMON = 0.2
_EMPTY = "empty.json"


def read_together(
    paths: Sequence[Path], spec: Spec, cache: Cache, extras: bool = False
) -> list[Log]:
    """Return the events that `read_logs` does, as one log if the files are many and small."""
    size = sum(path.stat().st_size for path in paths)
    if len(paths) >= _FEWEST_FILES and size <= _MEAN_BYTES * len(paths):
        inputs = log_inputs(paths, spec, cache) | {"the code": cache.digest_code(__file__)}
        write = partial(_write, paths, spec, cache)
        folder = cache.entry("small files", inputs, write, explain=False)
        if (folder / _EMPTY).exists():
            empty = [paths[at] for at in read_record(folder / _EMPTY)["files"]]
            say_skipped(empty)
            progress.advance(len(paths))
            return [stored_log(folder, [p for p in paths if p not in empty], spec, cache, extras)]
    return read_logs(paths, spec, cache, extras)


def _write(paths: Sequence[Path], spec: Spec, cache: Cache, out: Path) -> None:
    """Fill `out` with the files' events, or leave it empty if they must be read one by one."""
    with suppress(PrimetimeError, *POLARS_ERRORS), ExitStack() as held:
        tables: dict[int, Table] = {}
        for at, path in enumerate(paths):
            with suppress(EmptyError):
                tables[at] = held.enter_context(open_table(path, expected_columns(spec), out, spec))
        if rows := _rows_if_alike(list(tables.values())):
            reader = _WaryReader(joined(table_name(paths), list(tables.values())), spec)
            write_log(reader, out)
            kept, log = np.concatenate(reader.kept), stored_log(out, paths, spec, cache, False)
            files = np.repeat(np.array([*tables], np.uint32), rows)[: len(kept)][kept]
            if not (
                reader.has_guessed() or reader.has_odd_file(files) or _share_an_event(log, files)
            ):
                write_record(
                    out / _EMPTY, {"files": sorted({*range(len(paths))} - {*np.unique(files)})}
                )
                return
    for file in out.iterdir():
        file.unlink()


def _rows_if_alike(tables: list[Table]) -> list[int]:
    """Return each table's number of rows, or nothing unless all are whole and of one form."""
    forms = {(t.header, t.separator, t.lists, t.may_group_with_points) for t in tables}
    if len(forms) != 1 or any(table.cut for table in tables):
        return []
    columns = {str(at): at for at in range(len(tables[0].header))}
    scans = [table.scan(columns, {}) for table in tables]
    if len({tuple(scan.collect_schema().dtypes()) for scan in scans}) > 1:
        return []
    # Not `collect_all`, which would start threads for every file at once.
    return [len(scan.select("0").collect()) for scan in scans]


class _WaryReader(EventReader):
    """A reader of many files' rows, which can tell whether any file would be read differently."""

    def __init__(self, table: Table, spec: Spec) -> None:
        super().__init__(table, spec)
        self._odd: list[pl.DataFrame] = []

    def parts(self) -> Iterator[Part]:
        zones = {self.read_times.timezone, "UTC"}
        for part in super().parts():
            time = part["time"]
            seconds = pl.lit(pl.Series(part.get("duration", np.zeros(len(time))))).fill_nan(0)
            odd = pl.select(
                midnight=np.logical_or.reduce([at_midnight(time, zone) for zone in zones]),
                time=(time < times.EARLIEST) | (time > times.LIKE_DIGITS),
                duration=pl.when(seconds > 0).then(~seconds.is_between(1, DAY / SECOND)),
            )
            self._odd.append(odd)
            yield part

    def has_odd_file(self, files: NDArray[np.uint32]) -> bool:
        """Tell whether odd times or durations are common in a file. `files` has each event's."""
        odd = pl.concat(self._odd).drop(["midnight"] if self.dates_zone else [])
        common = odd.group_by(file=pl.Series(files)).agg(pl.all().mean() >= _COMMON).drop("file")
        return any(column.any() for column in common)

    def has_guessed(self) -> bool:
        """Tell whether a row was dropped, or a cell has a meaning that depends on its file."""
        if self.bad_rows or self.day_first != self.spec.day_first:
            return True
        for role in self.coders.keys() & {"user", "item"}:
            ids = self.coders[role].table()["label"].unique()
            if cells.plain_integers(ids).n_unique() < len(ids):
                return True
        if "duration" not in self.columns or not self.table.may_group_with_points:
            return False
        played = self.table.scan({"played": self.columns["duration"]}, {})
        return bool(
            played.select(pl.col("played").str.contains(r"[.,]\d{3}").any()).collect().item()
        )


def _share_an_event(log: Log, files: NDArray[np.uint32]) -> bool:
    """Tell whether two files have the same user at the same time. `files` has each event's."""
    users = log.distinct("user")
    numbers = recoding(log.codes("user"), users, pl.int_range(len(users), eager=True))
    events = pl.concat(
        pl.DataFrame({"user": numbers.take(part["user"]), "time": part["time"]}).hash_rows()
        for part in log.parts()
    )
    return events.n_unique() < pl.DataFrame({"event": events, "file": files}).n_unique()
