"""Read one file of events into checked, typed Parquet parts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polars as pl

from primetime.competition.reading import cells, times
from primetime.competition.reading.opening import open_table
from primetime.competition.reading.tables import ROW, Table
from primetime.competition.spec import SPEC_FILE, Columns, Spec
from primetime.runtime.cache import Cache
from primetime.runtime.digests import digest_code
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record

_DROP_HINT = f'Correct it, or set bad_rows = "drop" in {SPEC_FILE} to skip such rows.'


@dataclass(frozen=True)
class Log:
    """One file's events: `user` as spelled, `time`, and those other `columns` that it has."""

    name: str
    folder: Path
    columns: tuple[str, ...]
    bad_rows: int
    local_times: bool

    @property
    def parts(self) -> list[Path]:
        return sorted(self.folder.glob("part-*.parquet"))

    def scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.parts, glob=False)

    def distinct(self, column: str) -> pl.Series:
        return self.scan().select(pl.col(column).unique().drop_nulls()).collect().to_series()


def read_log(path: Path, spec: Spec, cache: Cache) -> Log:
    settings = spec.model_dump(
        mode="json", include={"columns", "timezone", "bad_rows", "day_first"}
    )
    inputs = {
        "the file": cache.digest_file(path),
        SPEC_FILE: [settings, sorted(spec.columns.model_fields_set)],
        "the code": digest_code(__file__),
    }
    folder = cache.entry(
        f"logs/{path.name}", inputs, lambda out: _convert(path, spec, out), explain=False
    )
    record = read_record(folder / "log.json")
    return Log(
        path.name, folder, tuple(record["columns"]), record["bad_rows"], record["local_times"]
    )


def _convert(path: Path, spec: Spec, out: Path) -> None:
    expected = [spec.columns.user, spec.columns.time]
    with open_table(path, expected, out) as table:
        columns = _positions(table, spec.columns)
        if spec.bad_rows == "stop":
            table.check_ending({columns["time"]: times.WHOLE})
        day_first = cache(lambda: _day_first(table, columns["time"], spec))
        read_times = times.TimeReader(spec.timezone, table.separator, day_first)
        tally: Counter[str] = Counter()
        for number, events in enumerate(_checked(table, columns, spec, read_times, tally)):
            events.write_parquet(out / f"part-{number:05}.parquet", compression="lz4")
    if not tally["good"]:
        raise PrimetimeError(
            f"{path.name} has a header but no events that can be read. Download or save it again."
        )
    record = {
        "columns": list(columns),
        "bad_rows": tally["bad"],
        "local_times": read_times.saw_local,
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


def _checked(
    table: Table,
    columns: dict[str, int],
    spec: Spec,
    read_times: times.TimeReader,
    tally: Counter[str],
) -> Iterator[pl.DataFrame]:
    dropped = (lambda rows: tally.update(bad=rows)) if spec.bad_rows == "drop" else None
    for batch in table.batches(columns, dropped):
        # Files that were joined end to end repeat their header.
        repeated = batch["time"].dtype == pl.String and table.header[columns["time"]].strip()
        if repeated:
            batch = batch.filter(pl.col("time").ne_missing(repeated))
        texts = (role for role in columns if role not in ("time", "duration"))
        events = batch.with_columns(cells.as_text(batch[role]) for role in texts)
        events = events.with_columns(
            cells.without_nulls(events[role]) for role in columns.keys() & {"user", "item"}
        )
        events = events.with_columns(time=read_times(batch["time"]))
        faults = {
            "user": (events["user"].is_null(), "Expected a user id."),
            "time": (events["time"].is_null(), times.EXPECTED),
        }
        if events["user"].str.contains("\ufffd", literal=True).any():
            raise PrimetimeError(f"{table.name} is not text in UTF-8. Save it as CSV UTF-8.")
        if "duration" in columns:
            seconds, unreadable = _durations(batch["duration"], table.separator)
            events = events.with_columns(duration=seconds)
            faults["duration"] = (unreadable, "Expected a number of seconds.")
        for role, (bad, advice) in faults.items():
            if spec.bad_rows == "stop" and bad.any():
                first = batch.filter(bad).row(0, named=True)
                raise table.bad_cell(
                    first[ROW], columns[role], first[role], f"{advice} {_DROP_HINT}"
                )
        good = events.filter(~pl.any_horizontal(bad for bad, _ in faults.values())).drop(ROW)
        tally.update(good=len(good), bad=len(batch) - len(good))
        yield good


def _durations(column: pl.Series, separator: str | None) -> tuple[pl.Series, pl.Series]:
    """Seconds, null where there are none, and which cells are neither a duration nor missing."""
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    seconds = cells.numbers(column, separator)
    if seconds.null_count() == column.null_count():
        return seconds, pl.repeat(False, len(column), eager=True)
    parts = column.cast(pl.String).str.extract_groups(r"^(\d+):(\d\d):(\d\d(?:\.\d+)?)$")
    hours, minutes, rest = parts.struct.unnest().cast(pl.Float64).iter_columns()
    seconds = seconds.fill_null(hours * 3600 + minutes * 60 + rest)
    return seconds, seconds.is_null() & ~cells.is_missing(column)


def _day_first(table: Table, at: int, spec: Spec) -> bool:
    """What the spec says, or else the only order in which all of the file's dates are dates."""
    if spec.day_first is not None:
        return spec.day_first
    orders, example = set(), None
    for batch in table.batches({"time": at}, dropped=lambda rows: None):
        dates = batch.filter(pl.col("time").str.contains(times.DAY_AND_MONTH))
        groups = dates["time"].str.extract_groups(times.DAY_AND_MONTH)
        first, second = groups.struct.unnest().cast(pl.Int8).iter_columns()
        orders |= {order for order, day in ((True, first), (False, second)) if (day > 12).any()}
        example = example or (dates.row(0, named=True) if len(dates) else None)
    if len(orders) == 1:
        return orders.pop()
    assert example
    advice = f"The day or the month could come first. Set day_first = true or false in {SPEC_FILE}."
    raise table.bad_cell(example[ROW], at, example["time"], advice)
