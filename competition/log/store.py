"""Store the history in blocks of users, sorted so that the input's row order does not matter."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition import limits
from primetime.competition.calendar import slot_of
from primetime.competition.log.event_counts import kept_events
from primetime.competition.log.extra_columns import ExtraColumns, is_extra, own_names
from primetime.competition.log.outages import Outage
from primetime.competition.log.side_tables import SideTable
from primetime.competition.log.sources import Sources
from primetime.competition.log.spilling import by_block
from primetime.competition.reading import cells
from primetime.competition.reading.extras import ExtraKind
from primetime.competition.reading.logs import CODED, Log, Part
from primetime.competition.reading.values.coding import recoding
from primetime.competition.rows import Rows
from primetime.competition.spec import SPEC_FILE, Columns, Spec
from primetime.runtime import machine, progress
from primetime.runtime.arrays import load_arrays, narrowed, save_arrays
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record
from primetime.runtime.prefetch import prefetched

BLOCK_EVENTS = 750_000
BLOCK_CELLS = 4_000_000
# A log is one of dates if this share of its events have no time of day.
_DATED = 0.1
OPTIONAL = tuple(role for role in Columns.model_fields if role not in ("user", "time"))


@dataclass(frozen=True)
class Store:
    """The stored events of all users, from the start of `first_week` on.

    If `shown` is given, only those columns are visible. Reading one that is `lacking` in any of the
    files is an error. The log's further columns are named "+name". They are slow to read and often
    unused, so they may lie in a second store with the same rows, which `wide` builds on demand.
    `logs` are the stores of the further logs, whose users have the same numbers.
    """

    folder: Path
    spec: Spec
    first_week: int
    shown: frozenset[str] | None = None
    lacking: frozenset[str] = frozenset()
    tables: Mapping[str, SideTable] = field(default_factory=dict)
    wide: "Callable[[], Store] | None" = None
    own_names: Mapping[str, str] | None = None
    id_types: Mapping[str, pl.DataType] = field(default_factory=dict)
    logs: "Mapping[str, Store]" = field(default_factory=dict)
    note: str = ""

    @cached_property
    def _record(self) -> dict[str, Any]:
        return read_record(self.folder / "store.json")

    @cached_property
    def bounds(self) -> list[int]:
        """Return the first user of each block, and then the number of all users."""
        return list(self._record["bounds"])

    @property
    def has(self) -> frozenset[str]:
        return self.held if self.shown is None else self.shown

    @cached_property
    def held(self) -> frozenset[str]:
        """Return the optional columns that have values, and "clock" unless this is light data."""
        return frozenset(self._record["has"])

    @property
    def names(self) -> dict[str, str]:
        """Return the stored column behind each of the log's own column names."""
        return dict(self.own_names or self._record["names"])

    @cached_property
    def extras(self) -> "Store":
        """Return the store that holds the log's further columns."""
        return self.wide() if self.wide else self

    @property
    def kinds(self) -> dict[str, ExtraKind]:
        """Return whether each further column holds numbers, times or text."""
        has_any = any(map(is_extra, self.names.values()))
        return dict(self.extras._record["kinds"]) if has_any else {}

    def side_table(self, name: str) -> pl.DataFrame:
        """Return a side table with a row for each user, or for each code of the titles."""
        if name not in self.tables:
            raise PrimetimeError(f"There is no {name}. Name it under [tables] in {SPEC_FILE}.")
        if name not in self._aligned:
            ids = self.ids if self.tables[name].thing == "user" else self.labels("item")
            self._aligned[name] = self.tables[name].aligned(ids)
        return self._aligned[name]

    @cached_property
    def _aligned(self) -> dict[str, pl.DataFrame]:
        return {}

    @cached_property
    def ids(self) -> pl.Series:
        """Return the users' own ids, indexed by their row numbers."""
        ids = pl.read_parquet(self.folder / "ids.parquet", glob=False).to_series().alias("id")
        kind = self.id_types.get("user", ids.dtype)
        return ids if kind == ids.dtype else cells.typed_ids(ids.cast(pl.String), kind)

    @cached_property
    def rows(self) -> Rows:
        """Return one row for each user."""
        return Rows.of_users(self.ids, self.bounds)

    @cached_property
    def outages(self) -> list[Outage]:
        return [Outage(*span) for span in self._record["outages"]]

    @cached_property
    def last_before(self) -> NDArray[np.float64]:
        """Return the slot of each user's latest event before the stored ones, or NaN."""
        return load_arrays(self.folder / "users")["last_before"]

    def block(self, number: int) -> Part:
        """Return a block's events, sorted by user and time.

        `starts` has the index of each user's first event, and then the end.
        """
        return load_arrays(self.folder / f"block-{number}")

    def require(self, column: str) -> None:
        held = self.kinds if is_extra(column) else self.held
        if (column in OPTIONAL or is_extra(column)) and column not in {*held} - self.lacking:
            raise PrimetimeError(
                f"The files have no {column.removeprefix('+')} column, or only an empty one, "
                "and the saved models were trained with it. Add it, under the name that the "
                "competition's log uses."
            )

    def labels(self, column: str) -> pl.Series:
        """Return the sorted text values of a coded column. Code 0 is null."""
        if column not in self._labels:
            self.require(column)
            file = _labels_file((self.extras if is_extra(column) else self).folder, column)
            self._labels[column] = pl.read_parquet(file, glob=False).to_series()
        return self._labels[column]

    def dates_among(self, column: str) -> NDArray[np.float64] | None:
        """Return the time of each of a text column's codes that is a date, if most of them are."""
        if column not in self._dates:
            days = self.labels(column).str.extract(r"^(\d{4}-\d\d-\d\d)").str.to_date(strict=False)
            times = days.dt.epoch("us").cast(pl.Float64).to_numpy()
            self._dates[column] = times if days.count() >= len(days) / 2 else None
        return self._dates[column]

    @cached_property
    def _dates(self) -> dict[str, NDArray[np.float64] | None]:
        return {}

    @property
    def has_dates_only(self) -> bool:
        """Return whether many events lie at the start of a slot, as a date without a time does."""
        return bool(self._record["dates_only"])

    @cached_property
    def _labels(self) -> dict[str, pl.Series]:
        return {}


def write_store(
    sources: Sources,
    edges: NDArray[np.int64],
    sizes: NDArray[np.int64],
    last_before: NDArray[np.float64],
    outages: Sequence[Outage],
    out: Path,
    kinds: Mapping[str, ExtraKind] | None = None,
    only_extras: bool = False,
) -> None:
    """Write the events to `out` in blocks of users.

    `sizes` is each user's number of events from `edges[0]` up to `edges[-1]`, and `last_before`
    the slot of their latest earlier one. `kinds` names the further columns to store, and what to
    read each as.
    """
    kinds = dict(kinds or {})
    save_arrays(out / "users", {"last_before": last_before})
    columns = [role for role in OPTIONAL if any(role in log.columns for log in sources.logs)]
    bounds = _bounds(sizes, len(edges) - 1)
    labels = {role: _labels(sources, role) for role in columns if role in CODED}
    extras = ExtraColumns(sources.logs, kinds)
    for role, found in ({n: found["key"] for n, found in labels.items()} | extras.labels).items():
        distinct = found.unique().append(pl.Series([None])).sort()
        distinct.to_frame().write_parquet(_labels_file(out, role))
    starts, filled, dated = np.r_[0, sizes.cumsum()], set(), list[int]()

    def parts() -> Iterator[Part]:
        kept = kept_events(sources, edges)
        for part in prefetched(_recoded(kept, columns, labels, extras)):
            filled.update([role for role in columns if role not in filled and part[role].any()])
            yield part
            progress.advance(len(part["time"]))

    def write_block(number: int, events: Part) -> int:
        low, high = bounds[number : number + 2]
        own = starts[low : high + 1] - starts[low]
        events = _sorted(events, low, edges, list(kinds) if only_extras else None)
        if "slot" in events:
            dated.append(int((events["time"] == edges.take(events["slot"])).sum()))
        save_arrays(out / f"block-{number}", events | {"starts": own})
        return int(own[-1])

    with (
        progress.step("Sorting the events by user", 2 * int(starts[-1]), quiet=only_extras),
        ThreadPoolExecutor(lanes := machine.lanes()) as threads,
    ):
        writing: deque[Future[int]] = deque()
        for number, events in by_block(parts(), bounds, np.diff(starts[bounds]), out / "spilled"):
            writing.append(threads.submit(write_block, number, events))
            if len(writing) > lanes:
                progress.advance(writing.popleft().result())
        for written in writing:
            progress.advance(written.result())
    has = sorted(filled) + (["clock"] if sources.logs else [])
    cells.plain_ids(sources.users["spelled"]).to_frame().write_parquet(out / "ids.parquet")
    record = {"bounds": bounds, "has": has, "outages": outages, "kinds": list(kinds.items())}
    record["dates_only"] = bool(sum(dated) >= _DATED * starts[-1])
    write_record(out / "store.json", record | {"names": own_names(sources.logs, has)})


def _labels_file(folder: Path, column: str) -> Path:
    return folder / f"{digest(column) if is_extra(column) else column}.parquet"


def _bounds(sizes: NDArray[np.int64], slots: int) -> list[int]:
    """Return block bounds that limit both a block's events and its users x slots arrays."""
    load = np.maximum(sizes / BLOCK_EVENTS, slots / BLOCK_CELLS).cumsum()
    return [0, *(np.flatnonzero(np.diff(load.astype(np.int64))) + 1).tolist(), len(sizes)]


def _labels(sources: Sources, role: str) -> pl.DataFrame:
    """Return each `label` of a column as the files spell it, its `key`, and the key's `code`."""
    spelled = [log.distinct(role) for log in sources.logs if role in log.columns]
    keys = cells.id_keys(spelled) if role == "item" else spelled
    pairs = pl.DataFrame({"label": pl.concat(spelled), "key": pl.concat(keys)}).unique()
    if role == "item":
        fix = "Check that item under [columns] names the titles."
        limits.check(pairs["key"].n_unique(), limits.TITLES, "titles", fix)
    if role == "item" and sources.answer.names_titles:
        # Titles go into the submission, so 007 must stay as the log spells it.
        longest = pl.col("label").sort_by(pl.col("label").str.contains(r"[.,]"), "label").first()
        pairs = pairs.with_columns(key=longest.over("key"))
    return pairs.with_columns(code=pl.col("key").rank("dense"))


def _recoded(
    parts: Iterable[tuple[Log | None, Part]],
    columns: list[str],
    labels: dict[str, pl.DataFrame],
    extras: ExtraColumns,
) -> Iterator[Part]:
    """Yield the kept events, with the same columns and codes whichever file they are from."""
    kinds = {role: np.min_scalar_type(len(found)) for role, found in labels.items()}

    @cache
    def lookup(log: Log, role: str) -> NDArray[np.unsignedinteger]:
        codes = recoding(log.codes(role), labels[role]["label"], labels[role]["code"])
        return codes.clip(0).astype(kinds[role])

    for log, part in parts:
        recoded = {"user": part["user"], "time": part["time"]}
        for role in columns:
            if role not in part:
                recoded[role] = np.zeros(len(part["time"]), kinds.get(role, np.int32))
            else:
                recoded[role] = (
                    lookup(log, role).take(part[role]) if role in kinds else narrowed(part[role])
                )
        yield recoded | (extras.recoded(log, part) if log else {})


def _sorted(
    events: Part, first_user: int, edges: NDArray[np.int64], only: list[str] | None = None
) -> Part:
    """Sort by user and time, and then by every other column, so that no tie is left to chance."""
    # BLOCK_CELLS keeps a block's users times the history's length within 63 bits.
    key = (events.pop("user") - first_user).astype(np.int64) * (edges[-1] - edges[0])
    key += events["time"] - edges[0]
    order = key.argsort(kind="stable" if (key[1:] < key[:-1]).sum() < len(key) / 100 else None)
    key = key[order]
    same = np.zeros(len(key) + 1, bool)
    same[1:-1] = key[1:] == key[:-1]
    tied = np.flatnonzero(same[1:] | same[:-1])
    rows = order[tied]
    order[tied] = rows[np.lexsort([*(v[rows] for v in reversed(events.values())), key[tied]])]
    if only is not None:
        return {name: events[name].take(order) for name in only}
    events = {role: values.take(order) for role, values in events.items()}
    return events | {"slot": slot_of(events["time"], edges).astype(np.int32)}
