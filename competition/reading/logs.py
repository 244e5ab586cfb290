"""Read one file of events into checked, typed parts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tzdata
from numpy.typing import NDArray

from primetime.competition.column_names import column_key
from primetime.competition.reading import cells
from primetime.competition.reading.events import CODED as CODED
from primetime.competition.reading.events import EventReader
from primetime.competition.reading.events import Part as Part
from primetime.competition.reading.extras import ExtraKind, write_extras
from primetime.competition.reading.formats.parts import part_name
from primetime.competition.reading.formats.streaming import StreamedTable, can_stream
from primetime.competition.reading.opening import open_table, peek, table_name
from primetime.competition.reading.tables import EmptyError, IrregularError, Table
from primetime.competition.reading.values.columns import further_columns
from primetime.competition.spec import READING_KEYS, SPEC_FILE, Spec
from primetime.runtime.arrays import load_arrays, save_arrays
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record

_SETTINGS = {*READING_KEYS, "columns", "timezone", "max_duration", "slot_starts"}
# A list that was saved as text: ["a", "b"], [{"id": 1}] or [1, 2], but not the film [REC].
_LIST = r"""^\[\s*(["'{\[].*["'}\]]|\d+([, ]+\d+)+)\s*\]$|^\{"[^"]*":.*\}$"""


@dataclass(frozen=True, eq=False)
class Log:
    """One file's events. A missing duration is NaN.

    `names` has the header's spelling of each role that the file has, and `extra_names` its other
    columns. If those were read, `extra_columns` says what each holds, and the parts have them
    under "+name": numbers and microseconds as floats with NaN, and text as codes. They then
    have each event's "place" in the file too. `ignored` are the columns that nothing may use.
    `span` is the first and the last time. `repeats` are the rows that `parts` leaves out,
    because another file holds them too. `unmet` counts the rows that `where` left out.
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
    ignored: frozenset[str] = field(default=frozenset(), kw_only=True)
    unmet: int = field(default=0, kw_only=True)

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
            if self.extra_columns:
                part["place"] = np.arange(first, end, dtype=np.uint32)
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

    def texts(self, column: str) -> pl.Series:
        """Return a "+name" as the file spells it, with a cell for each "place"."""
        number = self.extra_names.index(column[1:])
        if self.extra_columns[column[1:]] != "text":
            file = self.extra_folder / f"cells-{number}.parquet"
            return cells.tidy_text(pl.read_parquet(file, glob=False).to_series())
        codes, table = load_arrays(self.extra_folder / f"extra-{number}"), self.codes(column)
        return pl.Series(codes["values"]).replace_strict(table["code"], table["label"])


def read_log(path: Path, spec: Spec, cache: Cache, extras: bool = False) -> Log:
    """Return a file's events, and with `extras` all its further columns, in the same rows."""
    inputs, convert = log_inputs([path], spec, cache), partial(_convert, path, spec)
    folder = cache.entry(f"logs/{path.name}", inputs, convert, explain=False)
    return stored_log(folder, [path], spec, cache, extras)


def log_inputs(paths: Sequence[Path], spec: Spec, cache: Cache) -> dict[str, Any]:
    """Return all that decides which events these files give, for a cache key."""
    settings = spec.model_dump(mode="json", include=_SETTINGS)
    return {
        "the file": [[cache.digest_file(path), part_name(path)] for path in paths],
        SPEC_FILE: [settings, sorted(spec.columns.model_fields_set)],
        "the time zones": tzdata.IANA_VERSION,
        "the code": cache.digest_code(__file__),
    }


def stored_log(folder: Path, paths: Sequence[Path], spec: Spec, cache: Cache, extras: bool) -> Log:
    """Return the events that `write_log` put in a cache entry, from the files at `paths`."""
    record = read_record(folder / "log.json")
    log = Log(
        table_name(paths) if paths[1:] else part_name(paths[0]),
        folder,
        dict(record["names"]),
        tuple(record["extras"]),
        record["bad_rows"],
        record["local_times"],
        (record["first"], record["last"]),
        folder,
        {},
        np.zeros(0, np.uint32),
        ignored=_ignored(record["extras"], spec),
        unmet=record["unmet"],
    )
    if not extras:
        return log

    def write(out: Path) -> None:
        kept = np.unpackbits(load_arrays(folder / "kept")["rows"], count=record["rows"])
        own = spec.model_copy(update={"day_first": record["day_first"]})
        with open_table(paths, expected_columns(spec), out, spec) as table:
            further = further_columns(table, [table.find(name) for name in log.names.values()])
            kinds = write_extras(table, further, kept.view(bool), own, out)
        write_record(out / "extras.json", {"kinds": list(kinds.items())})

    more = cache.entry(f"columns/{paths[0].name}", {"the log": folder.name}, write, explain=False)
    kinds = dict(read_record(more / "extras.json")["kinds"])
    return replace(
        log,
        extra_names=tuple(kinds),
        extra_folder=more,
        extra_columns=kinds,
        ignored=_ignored(kinds, spec),
    )


def _ignored(names: Iterable[str], spec: Spec) -> frozenset[str]:
    """Return the columns that `ignore` names, but for those that the target needs all the same."""
    target = getattr(spec, "target", None) or ""
    needed = {column_key("".join(word)) for word in re.findall(r'"([^"]*)"|(\w+)', target)}
    return frozenset(n for n in names if not spec.is_used(n) and column_key(n) not in needed)


def expected_columns(spec: Spec) -> list[str]:
    """Return the names of the columns that a log must have."""
    named = spec.columns.model_fields_set | {"user", "time"}
    return [name for role, name in spec.columns if role in named]


def _convert(path: Path, spec: Spec, out: Path) -> None:
    if can_stream(path, spec):
        # The usual way says exactly what is wrong with a file.
        with suppress(IrregularError, PrimetimeError, UnicodeError):
            head = peek(path, expected_columns(spec), spec)
            table = StreamedTable(
                head.name, head.header, path, head, separator=head.separator, lists=head.lists
            )
            write_log(EventReader(table, spec), out)
            return
        for file in out.iterdir():
            file.unlink()
    with open_table(
        path, expected_columns(spec), out, spec, rare_columns=bool(spec.where)
    ) as whole:
        write_log(EventReader(whole, spec), out)


def write_log(reader: EventReader, out: Path) -> None:
    """Fill `out` with the events that a reader gives."""
    table, spec, spans = reader.table, reader.spec, []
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
        if role in ("user", "item"):
            _check_ids(table, reader.columns[role], codes["label"])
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
        "unmet": reader.unmet,
        "local_times": reader.local_times,
    }
    write_record(out / "log.json", record)


def _check_ids(table: Table, at: int, ids: pl.Series) -> None:
    """Stop if a cell of the users or the titles is not one whole id."""
    holds = f"{table.name}: {table.header[at].strip()} holds"
    if len(rounded := ids.filter(ids.str.contains(cells.ROUNDED_ID))):
        raise PrimetimeError(
            f'{holds} "{rounded[0]}". A spreadsheet has rounded these ids, so different ones look '
            "alike. Use the original file, or import that column as text and save it again."
        )
    several = rf"{_LIST}|\|" if at in table.lists else _LIST
    if len(lists := ids.filter(ids.str.contains(several))):
        raise PrimetimeError(
            f'{holds} lists, such as "{lists[0][:60]}". Expected one id in each row. Save a row '
            f"for each, as `explode` does, or name another column in {SPEC_FILE}, under [columns]."
        )
