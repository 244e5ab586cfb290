"""Read one file of events into checked, typed parts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tzdata
from numpy.typing import NDArray

from primetime.competition.reading import cells, durations, times
from primetime.competition.reading.coding import Coder
from primetime.competition.reading.columns import further_columns
from primetime.competition.reading.extras import ExtraKind, write_extras
from primetime.competition.reading.opening import open_table
from primetime.competition.reading.tables import DROP_HINT, ROW, Table
from primetime.competition.spec import SPEC_FILE, Columns, Spec
from primetime.runtime.arrays import load_arrays, narrowed, save_arrays
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record

Part = dict[str, NDArray[Any]]

CODED = ("user", "item", "platform", "connection", "simulcast")
_ADVICE = {
    "user": "Expected a user id.",
    "time": times.EXPECTED,
    "duration": "Expected a number of seconds.",
}


@dataclass(frozen=True, eq=False)
class Log:
    """One file's events. A missing duration is NaN.

    `names` has the header's spelling of each role that the file has, and `extra_names` its other
    columns. If those were read, `extra_columns` says what each holds, and the parts have them
    under "+name": numbers and microseconds as floats with NaN, and text as codes.
    `span` is the first and the last time. `repeats` are the rows that `parts` leaves out,
    because another file holds them too.
    """

    name: str
    folder: Path
    names: dict[str, str]
    extra_names: tuple[str, ...]
    bad_rows: int
    local_times: bool
    span: tuple[int, int]
    extra_folder: Path
    extra_columns: dict[str, ExtraKind]
    repeats: NDArray[np.uint32]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.names)

    def parts(self) -> Iterator[Part]:
        end = 0
        for part in map(load_arrays, sorted(self.folder.glob("part-*"))):
            first, end = end, end + len(part["time"])
            for number, name in enumerate(self.extra_columns):
                whole = load_arrays(self.extra_folder / f"extra-{number}")["values"]
                part[f"+{name}"] = whole[first:end]
            repeats = self.repeats[slice(*self.repeats.searchsorted([first, end]))] - first
            if not len(repeats):
                yield part
            elif len(repeats) < end - first:
                yield {name: np.delete(values, repeats) for name, values in part.items()}

    def codes(self, column: str) -> pl.DataFrame:
        """Return the `Coder.table` of a column in `CODED`, or of a "+name" that holds text."""
        file = self.folder / f"{column}.parquet"
        if column.startswith("+"):
            file = self.extra_folder / f"extra-{self.extra_names.index(column[1:])}.parquet"
        return pl.read_parquet(file, glob=False)

    def distinct(self, column: str) -> pl.Series:
        return self.codes(column)["label"].drop_nulls().unique()


def read_log(path: Path, spec: Spec, cache: Cache, extras: bool = False) -> Log:
    """Return a file's events, and with `extras` all its further columns, in the same rows."""
    settings = spec.model_dump(
        mode="json", include={"columns", "timezone", "bad_rows", "day_first"}
    )
    inputs = {
        "the file": cache.digest_file(path),
        SPEC_FILE: [settings, sorted(spec.columns.model_fields_set)],
        "the time zones": tzdata.IANA_VERSION,
        "the code": cache.digest_code(__file__),
    }
    folder = cache.entry(f"logs/{path.name}", inputs, partial(_convert, path, spec), explain=False)
    record = read_record(folder / "log.json")
    log = Log(
        path.name,
        folder,
        dict(record["names"]),
        tuple(name for name, _ in record["extras"]),
        record["bad_rows"],
        record["local_times"],
        (record["first"], record["last"]),
        folder,
        {},
        np.zeros(0, np.uint32),
    )
    if not extras or not log.extra_names:
        return log

    def write(out: Path) -> None:
        kept = np.unpackbits(load_arrays(folder / "kept")["rows"], count=record["rows"])
        own = spec.model_copy(update={"day_first": record["day_first"]})
        with open_table(path, [spec.columns.user, spec.columns.time], out, spec) as table:
            kinds = write_extras(table, dict(record["extras"]), kept.view(bool), own, out)
        write_record(out / "extras.json", {"kinds": list(kinds.items())})

    more = cache.entry(f"columns/{path.name}", inputs, write, explain=False)
    kinds = dict(read_record(more / "extras.json")["kinds"])
    return replace(log, extra_folder=more, extra_columns=kinds)


def _convert(path: Path, spec: Spec, out: Path) -> None:
    with open_table(path, [spec.columns.user, spec.columns.time], out, spec) as table:
        columns = _positions(table, spec.columns)
        if spec.bad_rows == "stop":
            table.check_ending({columns["time"]: times.WHOLE})
        reader = _Reader(table, columns, spec)
        for number, part in enumerate(reader.parts()):
            save_arrays(out / f"part-{number:06}", part)
    if not any(out.glob("part-*")):
        raise PrimetimeError(
            f"{path.name} has a header but no events that can be read. Download or save it again."
        )
    codes = {role: coder.table() for role, coder in reader.coders.items()}
    for role, found in codes.items():
        found.write_parquet(out / f"{role}.parquet")
    for role in sorted({"user", "item"} & codes.keys()):
        ids = codes[role]["label"]
        if len(rounded := ids.filter(ids.str.contains(cells.ROUNDED_ID))):
            raise PrimetimeError(
                f'{table.name}: {table.header[columns[role]].strip()} holds "{rounded[0]}". A '
                "spreadsheet has rounded these ids, so different ones look alike. Use the "
                "original file, or import that column as text and save it again."
            )
    kept = np.concatenate(reader.kept)
    save_arrays(out / "kept", {"rows": np.packbits(kept)})
    record = {
        "names": [(role, table.header[at].strip()) for role, at in columns.items()],
        "extras": list(further_columns(table, columns.values()).items()),
        "rows": len(kept),
        "first": reader.first,
        "last": reader.last,
        "day_first": reader.day_first,
        "bad_rows": reader.bad_rows,
        "local_times": reader.read_times.saw_local,
    }
    write_record(out / "log.json", record)


def _positions(table: Table, names: Columns) -> dict[str, int]:
    positions = {}
    for role, name in names:
        if role in ("user", "time") or (
            role in names.model_fields_set and name != getattr(Columns(), role)
        ):
            fix = f'Name the right one in {SPEC_FILE}, under [columns]: {role} = "...".'
            positions[role] = table.require(name, fix)
        elif (at := table.find(name)) is not None:
            positions[role] = at
    return positions


class _Reader:
    def __init__(self, table: Table, columns: dict[str, int], spec: Spec) -> None:
        self.table, self.columns, self.drops = table, columns, spec.bad_rows == "drop"
        self.day_first = spec.day_first
        self.read_times = times.TimeReader(spec.timezone, table.separator, self._day_first)
        self.coders = {
            role: Coder(cells.without_nulls if role in ("user", "item") else cells.plain_integers)
            for role in CODED
            if role in columns
        }
        self.bad_rows = 0
        # For each of the file's rows so far, whether it became an event.
        self.kept: list[NDArray[np.bool_]] = []
        self.first, self.last = 2**62, -(2**62)
        self._thousands: str | None = None

    def parts(self) -> Iterator[Part]:
        """Clean rows are parsed straight into their types. From the first fault on, all is text."""
        done = 0
        for typed in self.table.typed_batches(self.columns, self._kinds()):
            part, faults = ({}, {}) if typed is None else self._parsed(typed)
            if typed is None or faults:
                yield from self._from_text(done)
                return
            if len(typed):
                done = typed[-1, ROW] + 1
                yield self._finished(typed, part)

    def _kinds(self) -> dict[str, pl.DataType]:
        numbers: dict[str, tuple[str, pl.DataType]] = {
            "time": (r"\d+(\.\d+)?", pl.Float64()),
            "duration": (r"-?[\d.]*", pl.Float64()),
            "session": (r"-?\d{0,18}", pl.Int64()),
            **dict.fromkeys(("platform", "connection", "simulcast"), (r"\d\d?", pl.UInt8())),
        }
        kinds = {role: coder.kind for role, coder in self.coders.items()} | {
            role: kind
            for role, (pattern, kind) in numbers.items()
            if role in self.columns and self.table.shows_numbers(self.columns[role], pattern)
        }
        # Only its text shows that a point marks thousands, as it does beside other separators.
        if self.table.separator != ",":
            kinds.pop("duration", None)
        return kinds if len(set(self.columns.values())) == len(self.columns) else {}

    def _from_text(self, first_row: int) -> Iterator[Part]:
        dropped = self._drop if self.drops else None
        for batch in self.table.batches(self.columns, dropped, first_row):
            part, faults = self._parsed(batch)
            if faults:
                good = self._good(batch, faults)
                batch, part = batch.filter(good), {role: v[good] for role, v in part.items()}
            if len(batch):
                yield self._finished(batch, part)

    def _parsed(self, batch: pl.DataFrame) -> tuple[Part, Part]:
        """Return the user, the time and the duration, and the rows in which each is at fault."""
        user, time = self.coders["user"](batch["user"]), self.read_times(batch["time"])
        part: Part = {"user": user, "time": time.fill_null(0).to_numpy()}
        faults = {"user": pl.Series(self.coders["user"].is_blank(user)), "time": time.is_null()}
        if "duration" in self.columns:
            played = self._ungrouped(batch["duration"])
            seconds = durations.seconds(played, self.table.separator)
            if seconds.null_count() > played.null_count():
                faults["duration"] = seconds.is_null() & ~cells.is_missing(played)
            part["duration"] = narrowed(seconds.to_numpy())
        return part, {role: bad.to_numpy() for role, bad in faults.items() if bad.any()}

    def _ungrouped(self, column: pl.Series) -> pl.Series:
        if self.table.separator in (",", None):
            return column
        self._thousands = self._thousands or cells.thousands_mark(column)
        if not self._thousands:
            return column
        return column.str.replace_all(self._thousands, "", literal=True)

    def _finished(self, batch: pl.DataFrame, part: Part) -> Part:
        """Note which rows these are, and return the part with its other columns."""
        done = sum(map(len, self.kept))
        self.kept.append(kept := np.ones(batch[-1, ROW] + 1 - done, bool))
        if len(kept) > len(batch):
            kept[:] = False
            kept[batch[ROW].to_numpy() - done] = True
        self.first = min(self.first, int(part["time"].min()))
        self.last = max(self.last, int(part["time"].max()))
        part = part | {
            role: coder.keep(part["user"] if role == "user" else coder(batch[role]))
            for role, coder in self.coders.items()
        }
        if "session" in self.columns:
            part["session"] = narrowed(cells.id_numbers(batch["session"]).to_numpy())
        return part

    def _good(self, batch: pl.DataFrame, faults: Part) -> NDArray[np.bool_]:
        bad: NDArray[np.bool_] = np.logical_or.reduce(list(faults.values()))
        if not self.drops:
            at = int(bad.argmax())
            role = next(role for role in faults if faults[role][at])
            advice = f"{_ADVICE[role]} {DROP_HINT}"
            raise self.table.bad_cell(batch[at, ROW], self.columns[role], batch[at, role], advice)
        self._drop(int(bad.sum()))
        return ~bad

    def _drop(self, rows: int) -> None:
        self.bad_rows += rows

    def _day_first(self) -> bool:
        """Return what the spec says, or the only order in which all the file's dates are dates."""
        if self.day_first is None:
            at = self.columns["time"]
            batches = self.table.batches({"time": at}, dropped=lambda rows: None)
            cells = ((batch[ROW], batch["time"]) for batch in batches)
            self.day_first = times.settled_order(self.table, at, cells)
        return self.day_first
