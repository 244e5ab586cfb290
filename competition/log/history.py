"""What a feature builder is shown: each row's events before its cutoff, and nothing later."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import DAY, HOUR, SECOND, Calendar, clock, slot_of
from primetime.competition.clocks import to_clocks, to_moments
from primetime.competition.log.extra_columns import is_extra
from primetime.competition.log.known_ahead import is_known_ahead, table_at
from primetime.competition.log.outages import Outage, missing_slots
from primetime.competition.log.side_tables import SideTable
from primetime.competition.log.store import OPTIONAL, Store
from primetime.competition.reading.cells import id_keys, typed_ids
from primetime.competition.reading.extras import ExtraKind
from primetime.competition.reading.logs import CODED, Part
from primetime.competition.reading.values.durations import UNITS
from primetime.competition.rows import Rows
from primetime.competition.scoring.objectives import SLOT
from primetime.competition.spec import SPEC_FILE, Spec
from primetime.runtime.errors import PrimetimeError, unknown

DAYS_AGO = "days_ago"
_ALWAYS = ("user", "row", "time", "start", "slot", "hour", "duration")


class Watched(NamedTuple):
    """The distinct pairs of a user's `row` and an `item`'s code, sorted.

    `last` is the place of the pair's last event, and `longest` its longest duration.
    """

    row: NDArray[np.int32]
    item: NDArray[Any]
    last: NDArray[np.int64]
    longest: NDArray[np.float64]


@dataclass(frozen=True)
class History:
    """The events of some rows' users before their cutoffs, as a feature builder sees them.

    Unless a labels file lists other rows, a row is a user, and all rows share one cutoff.

    A history is `weeks` long at every cutoff that a model learns from, so that features keep their
    shape. At an earlier cutoff its oldest weeks precede the log, and are empty. At `predict` it
    is as much longer as the log has grown.

    Attributes
    ----------
    ids : polars.Series
        The rows' own ids.
    users : numpy.ndarray
        Primetime's numbers for the same rows.
    calendar : Calendar
        The weeks and their slots.
    weeks : int
        The history's length.
    week : int
        The week of the calendar that begins at the cutoff.

    Examples
    --------
    >>> from primetime import api
    >>> from primetime.kinds import load_task
    >>> task = load_task(api.init(api.simulate("demo", users=60)).parent)
    >>> data = task.history(task.train)
    >>> data.counts.shape == (len(data.users), data.weeks, data.slots)
    True
    """

    _store: Store
    calendar: Calendar
    weeks: int
    week: int
    users: NDArray[np.int32]
    _last_weeks: int | None = None
    _listed: Rows | None = None

    @property
    def _rows(self) -> Rows:
        return self._store.rows if self._listed is None else self._listed

    @cached_property
    def owners(self) -> NDArray[np.int32]:
        """Return Primetime's number for each row's user."""
        return self._rows.users.take(self.users)

    @cached_property
    def cutoffs(self) -> NDArray[np.int64]:
        """Return each row's own cutoff, in microseconds since 1970."""
        return np.asarray(self.edges[-1] - self._rows.leads.take(self.users))

    @property
    def is_of_users(self) -> bool:
        """Return whether each row is a user, rather than one that a file lists."""
        return self._rows.users is self._store.rows.users

    @property
    def is_of_pairs(self) -> bool:
        """Return whether each row is a pair of a user and a title."""
        return self._rows.items is not None

    @property
    def has_own_cutoffs(self) -> bool:
        """Return whether rows have cutoffs of their own, of which `cutoff` is only the limit."""
        return self._rows.lead is not None

    @cached_property
    def local_cutoffs(self) -> pl.Series:
        """Return each row's own cutoff, on the competition's clock."""
        return to_clocks(pl.Series(self.cutoffs), self.calendar.timezone)

    @cached_property
    def seen_until(self) -> NDArray[np.int64]:
        """Return the time before which each row sees events.

        That is its cutoff. In a log of dates it is that day's start, since an event of the cutoff's
        own day may have come after it.
        """
        if not self._store.has_dates_only:
            return self.cutoffs
        return np.asarray(self.edges[slot_of(self.cutoffs, self.edges).clip(0)])

    @property
    def user_ids(self) -> pl.Series:
        """Return the id of each row's user."""
        return self._store.ids.gather(self.owners)

    @property
    def items(self) -> pl.Series:
        """Return the title of each row, where rows are pairs of a user and a title."""
        if self._rows.items is None:
            raise PrimetimeError(f"Rows have no item. Name it in {SPEC_FILE}, under [rows].")
        return self._rows.items.gather(self.users)

    @cached_property
    def item_codes(self) -> NDArray[np.int64]:
        """Return the code of each row's title, as in `column("item")`, or 0 if the log lacks it."""
        own, known = id_keys([self.items, self.labels("item")[1:]])
        codes = pl.int_range(1, len(known) + 1, eager=True)
        return own.replace_strict(known, codes, default=0, return_dtype=pl.Int64).to_numpy()

    def row_table(self) -> pl.DataFrame:
        """Return the rows' own further columns. Dates from a row's cutoff on are hidden."""
        if self._rows.columns is None:
            return pl.DataFrame()
        return self._table("rows", self._rows.columns[self.users])

    @property
    def logs(self) -> dict[str, "History"]:
        """Return the same rows' histories in each of the further logs, by name."""
        more = {name: self._store.first_week - s.first_week for name, s in self._store.logs.items()}
        return {
            name: replace(self, _store=store, weeks=self.weeks + more[name], _listed=self._rows)
            for name, store in self._store.logs.items()
        }

    def of_rows(self, chosen: NDArray[Any] | slice) -> "History":
        """Return the history of some of these rows, which must stay in their order."""
        return replace(self, users=self.users[chosen])

    def last_rows(self) -> "History":
        """Return each user's latest row, which sees every event that any of their rows sees."""
        return self.of_rows(np.roll(changes(self.owners), -1))

    def by_checkpoint(self) -> Iterator["History"]:
        """Yield the rows in groups for which `everyone` is the same, the latest first."""
        order = np.argsort(self._checkpoints, kind="stable")
        for rows in np.split(order, np.flatnonzero(changes(self._checkpoints[order]))[1:]):
            yield self.of_rows(rows)

    @cached_property
    def _checkpoints(self) -> NDArray[np.int64]:
        """Return how long before the period's cutoff each row's latest checkpoint lies."""
        step, anchor = self._rows.checkpoint_days * DAY, self.calendar.edges(0, 0)[0]
        moments = anchor + (self.cutoffs - anchor) // step * step if step else self.cutoffs
        return np.asarray(self.edges[-1] - moments)

    @property
    def has(self) -> frozenset[str]:
        """Return the optional columns and tables that exist, and "clock" if times are known."""
        return self._store.has

    @property
    def spec(self) -> Spec:
        """Return the keys of competition.toml."""
        return self._store.spec

    @property
    def log_columns(self) -> list[str]:
        """Return the names that `log` takes: the log's own column names, and `days_ago`."""
        return list(dict.fromkeys([*self._names, DAYS_AGO]))

    @property
    def user_column(self) -> str:
        """Return the log's own name for its column of user ids."""
        return next(name for name, stored in self._names.items() if stored == "user")

    @property
    def further_columns(self) -> dict[str, ExtraKind]:
        """Return the log's columns that have no role, each with "number", "time" or "text"."""
        return {stored[1:]: kind for stored, kind in self._store.kinds.items()}

    def log(self, *columns: str) -> pl.DataFrame:
        """Return the visible events under the log's own column names, sorted by user and time.

        Without arguments, all columns come. Ids have their own type. The time is when playback
        ended, on the competition's clock. `days_ago` counts back from the cutoff. In another column
        of dates, those from the cutoff on are hidden, unless it is `known_ahead`.
        """
        return pl.DataFrame([self._own(name).alias(name) for name in columns or self.log_columns])

    @property
    def side_tables(self) -> Mapping[str, SideTable]:
        """Return the files behind `user_table` and `title_table`, which know of no cutoff."""
        return self._store.tables

    def user_table(self) -> pl.DataFrame:
        """Return the users' rows of the side table, as far as they were known at the cutoff."""
        return self._table("users", self._store.side_table("user_table")[self.owners])

    def title_table(self) -> pl.DataFrame:
        """Return the side table by code of `item`, as far as it was known at the cutoff."""
        return self._table(
            "titles", self._store.side_table("title_table"), self.local_cutoffs.min()
        )

    def item_table(self) -> pl.DataFrame:
        """Return each row's own title's row of the side table, as far as it was known."""
        return self._table("titles", self._store.tables["title_table"].aligned(self.items))

    def last_slots(self) -> NDArray[np.float64]:
        """Return the (users,) slot of each one's last event, or NaN for a user without any.

        It is negative where that event is older than `history_weeks`.
        """
        parts = [np.zeros(0)]
        for number, owners, _, high in self._ranges:
            stored = self._store.block(number)
            low = stored["starts"][owners - self._store.bounds[number]]
            last = stored["slot"].take(high - 1, mode="clip") if len(stored["slot"]) else high
            parts.append(np.where(high > low, last, np.nan))
        last = np.fmax(np.concatenate(parts), self._store.last_before[self.owners])
        return np.asarray(last + self._shift + self._lag)

    def weeks_silent(self) -> NDArray[np.float64]:
        """Return the (users,) weeks from each one's last active slot to the cutoff, or NaN."""
        return np.asarray(self.weeks - self.last_slots() / self.slots)

    def is_active(self) -> NDArray[np.bool_]:
        """Return a (users,) mask of those with an event in `active_within` before the cutoff.

        An event at the very start of that span counts. Without the key, all users are marked.
        """
        if not (span := self.spec.active_within):
            return np.ones(len(self.users), bool)
        days = (self.cutoff - span.before(self.cutoff)).days
        return self.weeks * self.slots - self.last_slots() <= days * self.calendar.slots_a_day

    def slots_ago(self, slot: NDArray[Any]) -> NDArray[Any]:
        """Return how many observed slots lie between the start of each slot and the cutoff.

        That is 1 for the history's last slot. Outages do not count.
        """
        ago: NDArray[Any] = self.weeks * self.slots - slot
        if not self.missing.any():
            return ago
        unobserved = self.missing.ravel()[::-1].cumsum()[::-1]
        ago = ago - unobserved.take(np.nan_to_num(slot).astype(int), mode="clip")
        return np.asarray(ago.clip(1))

    def shortened(self, weeks: int) -> "History":
        """Return the history that is only `weeks` long, up to the same cutoff."""
        return replace(self, weeks=min(weeks, self.weeks))

    def everyone(self) -> "History":
        """Return the history of all the log's users, at the earliest of these rows' checkpoints."""
        rows = self._store.rows
        if self.has_own_cutoffs:
            rows = replace(rows, lead=np.full(len(rows), self._checkpoints.max()))
        return replace(self, users=rows.users, _listed=rows)

    @property
    def log_key(self) -> str:
        """Return a name that all histories of the same stored events share."""
        return str(self._store.folder)

    def has_log_of(self, other: object) -> bool:
        """Return whether another history is of the same stored events."""
        return isinstance(other, History) and other._store.folder == self._store.folder

    def as_of(self, week: int) -> "History":
        """Return this history as it was at that week's cutoff, or as it is for a later week."""
        return replace(self, week=min(week, self.week))

    @property
    def ids(self) -> pl.Series:
        """Return the rows' own ids, in the order of `users`, which are only Primetime's numbers.

        They have the type that they came in. From a CSV, they are integers if all are.
        """
        return self._rows.ids.gather(self.users)

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        """Return a (weeks, slots) mask of the outages: the time that was not observed."""
        shifted = [Outage(*(slot + self._shift for slot in span)) for span in self._store.outages]
        return missing_slots(shifted, self.weeks, self.slots)

    @property
    def cutoff(self) -> datetime:
        """Return the cutoff on the competition's clock. Where rows have their own, the latest."""
        if self.has_own_cutoffs and len(self.users):
            return clock(self.cutoffs.max(), self.calendar.timezone)
        return self.calendar.week_start(self.week)

    @property
    def period(self) -> int:
        return self.week

    @property
    def slots(self) -> int:
        """Return the number of slots in a week."""
        return self.calendar.slots

    @property
    def first_slot(self) -> int:
        """Return the slot of this history in which the log begins."""
        return max(self._shift, 0)

    @property
    def _shift(self) -> int:
        """Return what to add to a stored slot, to count it from this history's start."""
        return (self._store.first_week - self.week + self.weeks) * self.slots

    @cached_property
    def _lag(self) -> NDArray[np.int64]:
        """Return the slots that move each row's events, so that its cutoff ends the history."""
        return np.asarray(len(self.edges) - 2 - slot_of(self.cutoffs - 1, self.edges))

    @property
    def shapes(self) -> str:
        return "(users,), (users, slots) or (users, weeks, slots)"

    def allows(self, shape: tuple[int, ...], axis: str) -> bool:
        width = self.slots if axis == SLOT else self.spec.outputs
        return shape[:1] == self.users.shape and shape[1:] in (
            (),
            (width,),
            (self.weeks, self.slots),
        )

    @property
    def edges(self) -> NDArray[np.int64]:
        """Return the (weeks * slots + 1,) start times of the history's slots, then the cutoff."""
        return self.calendar.edges(self.week - self.weeks, self.week)

    def blocks(self) -> Iterator["History"]:
        """Yield this history in blocks of users, so that one block fits in memory."""
        for users in np.split(self.users, np.searchsorted(self.users, self._rows.bounds[1:-1])):
            if len(users):
                yield replace(self, users=users)

    def latest(self, weeks: int) -> "History":
        """Return this history with only the events of its last `weeks` weeks."""
        return replace(self, _last_weeks=weeks)

    def thinned(self, events: int = 1_000_000) -> "History":
        """Return this history for every nth user, which leaves about `events` to twice as many.

        That is enough to learn what is usual among all users, in a time that stops growing.
        """
        visible = sum(int((high - low).sum()) for *_, low, high in self._ranges)
        return replace(self, users=self.users[:: max(visible // events, 1)])

    def events(self, *columns: str, last_weeks: int | None = None) -> pl.DataFrame:
        """Return these columns of all events, or of the last weeks, sorted by user and time.

        `row` is the user's place in `users`. `time` is when playback stopped and `start` when it
        began, in microseconds since 1970. `slot` counts from the history's start and goes by
        `time`, as does `hour`: hours since the week's slot 0, on the wall clock. `duration` is
        in seconds. `session` is a number. `item`, `platform`, `connection` and `simulcast`
        are text. Any other column of the log comes under its own name, as `log` gives it.
        """
        data = self.latest(last_weeks) if last_weeks else self

        def column(name: str) -> pl.Series:
            if name != (stored := self._stored(name)):
                return data._own(name).alias(name)
            values = data.column(name)
            return data.text(name, values) if stored in CODED[1:] else pl.Series(name, values)

        return pl.DataFrame(map(column, columns))

    def column(self, name: str) -> NDArray[Any]:
        """Return one column of `events`, read-only.

        Text comes as codes, which are faster to group by.
        """
        if (name := self._stored(name)) not in self._columns:
            self._columns[name] = self._derived(name)
            self._columns[name].flags.writeable = False
        return self._columns[name]

    def text(self, name: str, codes: NDArray[Any] | pl.Series) -> pl.Series:
        """Return the text that a column's codes stand for.

        Codes sort as their text does; 0 is null.
        """
        return self.labels(name).gather(codes)

    def labels(self, name: str) -> pl.Series:
        return self._store.labels(self._stored(name)).alias(name)

    def own_labels(self, role: str) -> pl.Series:
        """Return `labels` in the ids' own type, and under the log's own name for the column."""
        name = next(name for name, stored in self._names.items() if stored == role)
        return typed_ids(self.labels(role), self._store.id_types.get(role)).alias(name)

    def places(self, name: str, among: pl.Series) -> NDArray[np.int64]:
        """Return the index in `among` of the text of each of a column's codes, or -1 if absent."""
        places = pl.int_range(len(among), eager=True)
        return self.labels(name).replace_strict(among, places, default=-1).to_numpy()

    @cached_property
    def slot_hours(self) -> NDArray[np.float64]:
        """Return the (slots + 1,) hours from the week's start to each slot's, then to its end."""
        day = np.array([offset.total_seconds() / 3600 for offset in self.calendar.offsets])
        return np.append((24 * np.arange(7)[:, None] + day).ravel(), 168)

    @cached_property
    def counts(self) -> NDArray[np.float32]:
        """Return read-only (users, weeks, slots) event counts.

        As in labels, an event counts by its end.
        """
        counts = self.tally(self.column("row"), self.column("slot"))
        counts.flags.writeable = False
        return counts

    @cached_property
    def titles(self) -> Watched:
        row, item, labels = self.column("row"), self.column("item"), len(self.labels("item"))
        # Sorting is several times faster than argsort, so each key carries its own index.
        bits = len(row).bit_length()
        if (len(self.users) * labels).bit_length() + bits > 63:
            raise PrimetimeError("data.titles is for one block at a time. Go by data.blocks().")
        keys = np.sort((row.astype(np.int64) * labels + item) << bits | np.arange(len(row)))
        order, opens = keys & ((1 << bits) - 1), changes(keys >> bits)
        first, last = order[opens], order[np.roll(opens, -1)]
        longest = np.zeros(len(first))
        np.maximum.at(longest, opens.cumsum() - 1, self.column("duration").take(order))
        known = slice(None) if item.all() else item.take(first) > 0
        return Watched(row.take(first)[known], item.take(first)[known], last[known], longest[known])

    def tally(
        self, row: NDArray[Any], slot: NDArray[Any], weight: NDArray[Any] | None = None
    ) -> NDArray[np.float32]:
        """Return the (users, weeks, slots) sums of the weights at each row and slot."""
        width = self.weeks * self.slots
        sums = np.zeros(len(self.users) * width, np.float32)
        cells = np.multiply(row, width, dtype=np.int64)
        cells += slot
        np.add.at(sums, cells, np.float32(1) if weight is None else weight.astype(np.float32))
        return sums.reshape(-1, self.weeks, self.slots)

    @cached_property
    def _columns(self) -> Part:
        return {}

    @cached_property
    def _names(self) -> dict[str, str]:
        return self._store.names or {self.spec.columns.user: "user", self.spec.columns.time: "time"}

    def _stored(self, name: str) -> str:
        """Return the stored column behind a role, or behind one of the log's own names."""
        roles = {*_ALWAYS, *self.has.intersection(OPTIONAL)}
        if name in roles or is_extra(name):
            return name
        if name not in self._names and name not in self.has:
            raise unknown("column of the events", name, {*roles, *self._names})
        return self._names.get(name, f"+{name}")

    def _own(self, name: str) -> pl.Series:
        """Return a column as the user knows it, rather than as it is stored."""
        if name == DAYS_AGO and name not in self._names:
            return pl.Series((self.cutoffs.take(self.column("row")) - self.column("time")) / DAY)
        values = self.column(stored := self._names.get(name) or self._stored(name))
        kind = self._store.kinds[stored] if is_extra(stored) else stored
        if kind == "user":
            return self._store.ids.gather(values)
        if kind in (*CODED, "text"):
            labels, own = self.labels(stored), self._store.id_types.get(stored)
            return (labels if kind == "text" else typed_ids(labels, own)).gather(values)
        series = pl.Series(values, nan_to_null=True)
        if kind == "time":
            return to_clocks(series.cast(pl.Int64), self.calendar.timezone)
        if kind == "session":
            return series.replace(0, None) - 1
        unit = self.spec.duration_unit if kind == "duration" else None
        if unit in (None, "s"):
            return series.cast(pl.Float64)
        # Rounding undoes the error of the way through seconds, so `ms_played = 30001` can hold.
        return (series.cast(pl.Float64) / UNITS[str(unit)]).round_sig_figs(15)

    def _table(self, name: str, table: pl.DataFrame, cutoff: Any = None) -> pl.DataFrame:
        cutoffs = (cutoff or self.local_cutoffs) if self.has_own_cutoffs else self.cutoff
        return table_at(name, table, self.spec, self.week, cutoffs)

    def _derived(self, name: str) -> NDArray[Any]:
        if name == "user":
            return self.owners.take(self.column("row"))
        if name == "row":
            sizes = np.concatenate([sizes for _, _, sizes in self._visible])
            return np.repeat(np.arange(len(self.users), dtype=np.int32), sizes)
        if name == "start":
            return began(self.column("time"), self.column("duration"))
        if name == "hour":
            slot = self.column("slot") - self._lag.take(self.column("row"))
            starts = np.tile(self.slot_hours[:-1], self.weeks)
            return np.asarray(
                (self.column("time") - self.edges.take(slot)) / HOUR + starts.take(slot)
            )
        if name == "duration" and name not in self.has:
            return np.zeros(len(self.column("time")))
        self._store.require(name)
        store = self._store.extras if is_extra(name) else self._store
        parts = [store.block(number)[name][rows] for number, rows, _ in self._visible]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if name in ("duration", "session"):
            return values.astype(np.float64 if name == "duration" else np.int64)
        if is_extra(name) and not is_known_ahead(self.spec, name[1:]):
            return self._without_later_dates(name, values)
        if name == "slot" and self.has_own_cutoffs:
            return np.asarray(values + self._shift + self._lag.take(self.column("row")))
        return values + self._shift if name == "slot" and self._shift else values

    def known_at(self, dates: NDArray[Any]) -> NDArray[np.float64]:
        """Return when each date has surely passed. One without a time takes its whole day."""
        zone, moments = self.calendar.timezone, pl.Series(np.nan_to_num(dates).astype(np.int64))
        clocks = to_clocks(moments, zone)
        is_date = clocks.dt.epoch("us").to_numpy() % DAY == 0
        day_ends = to_moments(clocks.dt.offset_by("1d"), zone).to_numpy() - 1
        return np.where(is_date & ~np.isnan(dates), day_ends, dates)

    def _without_later_dates(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """Hide the cells of a further column that are dates from their row's cutoff on."""
        if (kind := self._store.kinds[name]) == "time":
            return np.where(
                self.known_at(values) < self.cutoffs.take(self.column("row")), values, np.nan
            )
        # One odd cell makes a column of dates text, and must not bring the future back.
        if kind == "text" and (dates := self._store.dates_among(name)) is not None:
            return np.where(dates.take(values) >= self.cutoffs.take(self.column("row")), 0, values)
        return values

    @cached_property
    def _ranges(self) -> list[tuple[int, NDArray[Any], NDArray[np.int64], NDArray[np.int64]]]:
        """Return each stored block's number, its rows' users, and the span of each row's events."""
        bounds, found = self._store.bounds, []
        first = max(self.weeks - (self._last_weeks or self.weeks), 0) * self.slots
        since, until = self.edges[np.maximum(first - self._lag, 0)], self.seen_until
        places = np.split(np.arange(len(self.users)), np.searchsorted(self.owners, bounds[1:-1]))
        for number, own in [(n, own) for n, own in enumerate(places) if len(own)] or [
            (0, places[0])
        ]:
            block, owners = self._store.block(number), self.owners[own]
            low, high = (block["starts"][owners - bounds[number] + end] for end in (0, 1))
            low, high = (_first_from(block["time"], low, high, t[own]) for t in (since, until))
            found.append((number, owners, low, high))
        return found

    @cached_property
    def _visible(self) -> list[tuple[int, NDArray[np.int64] | slice, NDArray[np.int64]]]:
        """Return each block's number, its rows before the cutoff, and how many each user has."""
        found = []
        for number, _, low, high in self._ranges:
            sizes = high - low
            rows: NDArray[np.int64] | slice = slice(None)
            if not self.is_of_users or sizes.sum() < len(self._store.block(number)["time"]):
                rows = np.arange(sizes.sum()) + np.repeat(high - sizes.cumsum(), sizes)
            found.append((number, rows, sizes))
        return found


def began(time: NDArray[np.int64], duration: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return when each event began, from its end time and its duration in seconds."""
    start: NDArray[np.int64] = time - np.rint(duration * SECOND).astype(np.int64)
    return start


def changes(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Return a mask of the first value, and of each value that differs from the one before."""
    changed = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def _first_from(
    times: NDArray[np.int64],
    low: NDArray[np.int64],
    high: NDArray[np.int64],
    moment: NDArray[np.int64],
) -> NDArray[np.int64]:
    """Return the first index at or after `moment` in each sorted range of `times`."""
    while (wide := low < high).any():
        middle = (low + high) // 2
        before = wide & (times.take(middle, mode="clip") < moment)
        low, high = np.where(before, middle + 1, low), np.where(before, high, middle)
    return low
