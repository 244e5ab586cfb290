"""Read one file of events into checked, typed parts."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import tzdata
from numpy.typing import NDArray

from primetime.competition.reading import cells
from primetime.competition.reading.columns import further_columns
from primetime.competition.reading.events import CODED as CODED
from primetime.competition.reading.events import EventReader
from primetime.competition.reading.events import Part as Part
from primetime.competition.reading.extras import ExtraKind, write_extras
from primetime.competition.reading.opening import open_table, peek
from primetime.competition.reading.parts import part_name
from primetime.competition.reading.streaming import StreamedTable, can_stream
from primetime.competition.reading.tables import EmptyError, IrregularError, Table
from primetime.competition.spec import READING_KEYS, SPEC_FILE, Spec
from primetime.runtime.arrays import load_arrays, save_arrays
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record

_SETTINGS = {*READING_KEYS, "columns", "timezone", "max_duration", "slot_starts"}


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
    settings = spec.model_dump(mode="json", include=_SETTINGS)
    inputs = {
        "the file": [cache.digest_file(path), part_name(path)],
        SPEC_FILE: [settings, sorted(spec.columns.model_fields_set)],
        "the time zones": tzdata.IANA_VERSION,
        "the code": cache.digest_code(__file__),
    }
    folder = cache.entry(f"logs/{path.name}", inputs, partial(_convert, path, spec), explain=False)
    record = read_record(folder / "log.json")
    log = Log(
        part_name(path),
        folder,
        dict(record["names"]),
        tuple(record["extras"]),
        record["bad_rows"],
        record["local_times"],
        (record["first"], record["last"]),
        folder,
        {},
        np.zeros(0, np.uint32),
    )
    if not extras:
        return log

    def write(out: Path) -> None:
        kept = np.unpackbits(load_arrays(folder / "kept")["rows"], count=record["rows"])
        own = spec.model_copy(update={"day_first": record["day_first"]})
        with open_table(path, _expected(spec), out, spec) as table:
            further = further_columns(table, [table.find(name) for name in log.names.values()])
            kinds = write_extras(table, further, kept.view(bool), own, out)
        write_record(out / "extras.json", {"kinds": list(kinds.items())})

    more = cache.entry(f"columns/{path.name}", inputs, write, explain=False)
    kinds = dict(read_record(more / "extras.json")["kinds"])
    return replace(log, extra_names=tuple(kinds), extra_folder=more, extra_columns=kinds)


def _expected(spec: Spec) -> list[str]:
    named = spec.columns.model_fields_set | {"user", "time"}
    return [name for role, name in spec.columns if role in named]


def _convert(path: Path, spec: Spec, out: Path) -> None:
    if can_stream(path, spec):
        # The usual way says exactly what is wrong with a file.
        with suppress(IrregularError, PrimetimeError, UnicodeError):
            head = peek(path, _expected(spec), spec)
            table = StreamedTable(head.name, head.header, path, head, separator=head.separator)
            _write(table, spec, out)
            return
        for file in out.iterdir():
            file.unlink()
    with open_table(path, _expected(spec), out, spec, rare_columns=False) as whole:
        _write(whole, spec, out)


def _write(table: Table, spec: Spec, out: Path) -> None:
    reader, spans = EventReader(table, spec), []
    for number, part in enumerate(reader.parts()):
        save_arrays(out / f"part-{number:06}", part)
        spans += [part["time"].min(), part["time"].max()]
    if not reader.rows:
        raise (PrimetimeError if reader.bad_rows else EmptyError)(
            f"{table.name} has a header but no events that can be read. Download or save it again."
        )
    # Only the whole file shows that its times are dates.
    if reader.dates_zone or spec.time_is == "start":
        spans = []
        for file in sorted(out.glob("part-*")):
            part = {name: values.copy() for name, values in load_arrays(file).items()}
            save_arrays(file, part | {"time": (ends := reader.ends(part))})
            spans += [ends.min(), ends.max()]
    names = {role: table.header[at].strip() for role, at in reader.columns.items()}
    for role, coder in reader.coders.items():
        (codes := coder.table()).write_parquet(out / f"{role}.parquet")
        ids = codes["label"]
        if role in ("user", "item") and len(
            rounded := ids.filter(ids.str.contains(cells.ROUNDED_ID))
        ):
            raise PrimetimeError(
                f'{table.name}: {names[role]} holds "{rounded[0]}". A '
                "spreadsheet has rounded these ids, so different ones look alike. Use the "
                "original file, or import that column as text and save it again."
            )
    kept = np.concatenate(reader.kept)
    save_arrays(out / "kept", {"rows": np.packbits(kept)})
    record = {
        "names": list(names.items()),
        "extras": list(further_columns(table, reader.columns.values())),
        "rows": len(kept),
        "first": int(min(spans)),
        "last": int(max(spans)),
        "day_first": reader.day_first,
        "bad_rows": reader.bad_rows,
        "local_times": reader.read_times.saw_local,
    }
    write_record(out / "log.json", record)
