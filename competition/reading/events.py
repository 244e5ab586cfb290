"""Turn the rows of one table into checked events, and stop on what is ambiguous in them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import DAY, SECOND
from primetime.competition.clocks import offsets, to_clocks, to_moments
from primetime.competition.column_names import names_utc
from primetime.competition.reading import cells
from primetime.competition.reading.conditions import rows_meeting
from primetime.competition.reading.tables import DROP_HINT, ROW, Table
from primetime.competition.reading.values import durations, times
from primetime.competition.reading.values.coding import SMALL_INTEGER, Coder
from primetime.competition.spec import SPEC_FILE, Columns, Spec
from primetime.runtime.arrays import narrowed
from primetime.runtime.errors import PrimetimeError

Part = dict[str, NDArray[Any]]

CODED = ("user", "item", "platform", "connection", "simulcast")
# In fewer rows than this, any pattern could be chance.
_EVIDENCE = 20


def positions(table: Table, names: Columns) -> dict[str, int]:
    """Return the position of each role that the table has, and stop if a named one is missing."""
    found = {}
    for role, name in names:
        if role in ("user", "time") or (
            role in names.model_fields_set and name != getattr(Columns(), role)
        ):
            fix = f'Name the right one in {SPEC_FILE}, under [columns]: {role} = "...".'
            found[role] = table.require(name, fix)
        elif (at := table.find(name)) is not None:
            found[role] = at
    return found


class _Suspects:
    """Counts the cells that hint at a wrong reading, and keeps the first for a message."""

    def __init__(self, role: str) -> None:
        self.role, self.count = role, 0
        self.first: tuple[int, object] = (0, None)

    def add(
        self, batch: pl.DataFrame, suspect: NDArray[np.bool_], count: int | None = None
    ) -> None:
        count = int(np.count_nonzero(suspect)) if count is None else count
        if count and not self.count:
            self.first = batch.select(ROW, self.role).row(int(suspect.argmax()))
        self.count += count


class EventReader:
    """Reads a table's events in parts. Its other attributes are complete once all are read.

    `kept` says, in pieces, which of the table's rows became events. `unmet` counts those that
    `where` left out, which are not checked at all.
    """

    def __init__(self, table: Table, spec: Spec) -> None:
        self.table, self.spec, self.columns = table, spec, positions(table, spec.columns)
        self.day_first = spec.day_first
        self._in_utc = names_utc(table.header[self.columns["time"]])
        zone = "UTC" if self._in_utc else spec.timezone
        self.read_times = times.TimeReader(zone, table.separator, self._day_first, spec.time_format)
        self.coders = {
            role: Coder(cells.without_nulls if role in ("user", "item") else cells.plain_integers)
            for role in CODED
            if role in self.columns
        }
        self.rows = self.bad_rows = self.unmet = 0
        self.kept: list[NDArray[np.bool_]] = []
        self._thousands: str | None = None
        self._timed = 0
        self._dates, self._early = _Suspects("time"), _Suspects("time")
        self._long, self._short = _Suspects("duration"), _Suspects("duration")
        # The zones in which every time so far is a midnight.
        self._midnights = [*dict.fromkeys([zone, "UTC"])]
        if spec.time_is == "start" and "duration" not in self.columns:
            fix = f'Name it in {SPEC_FILE}, under [columns]: duration = "...".'
            table.require(spec.columns.duration, f'time_is = "start" needs it. {fix}')

    def parts(self) -> Iterator[Part]:
        """Yield the events, with the times as the file gives them. See `ends`."""
        if self.spec.bad_rows == "stop":
            self.table.check_ending({self.columns["time"]: times.WHOLE})
        self.bad_rows += bool(self.table.cut)
        yield from self._typed_parts()
        self._check_times()
        self._check_durations()

    @property
    def dates_zone(self) -> str | None:
        """Return the zone whose midnights all the times are, if the file has dates alone."""
        sure = self._dates.count or self.rows >= _EVIDENCE
        return self._midnights[0] if self._midnights and sure else None

    @property
    def local_times(self) -> bool:
        """Return whether any time was read on the clock of `timezone`."""
        return self.read_times.saw_local and not self._in_utc

    def ends(self, part: Part) -> NDArray[np.int64]:
        """Return when each event ended. A date alone stands for the start of its first slot."""
        if self.dates_zone:
            days = to_clocks(pl.Series(part["time"]), self.dates_zone)
            return to_moments(
                days.dt.combine(self.spec.slot_starts[0]), self.spec.timezone
            ).to_numpy()
        seconds = np.nan_to_num(part["duration"].astype(np.float64)).clip(0, self.spec.max_duration)
        ends: NDArray[np.int64] = part["time"] + np.rint(seconds * SECOND).astype(np.int64)
        return ends

    def _typed_parts(self) -> Iterator[Part]:
        """Parse clean rows straight into their types, and all from the first fault on as text."""
        done = 0
        for typed in self.table.typed_batches(self.columns, self._kinds()):
            if typed is not None and not len(typed := self._meeting(typed)):
                continue
            part, faults = ({}, {}) if typed is None else self._parsed(typed)
            if typed is None or faults:
                yield from self._from_text(done)
                return
            done = typed[-1, ROW] + 1
            yield self._finished(typed, part)

    def _meeting(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Return the batch's rows that meet `where`."""
        if not self.spec.where:
            return batch
        return batch.filter(self._meets.take(batch[ROW].to_numpy(), mode="clip"))

    @cached_property
    def _meets(self) -> NDArray[np.bool_]:
        required = [self.columns["user"], self.columns["time"]]
        meets, self.unmet = rows_meeting(self.table, self.spec, required)
        return np.append(meets, False)

    def _kinds(self) -> dict[str, pl.DataType]:
        numbers: dict[str, tuple[str, pl.DataType]] = {
            "time": (r"\d+(\.\d+)?", pl.Float64()),
            "duration": (r"-?[\d.]*", pl.Float64()),
            **dict.fromkeys(("user", "item"), (SMALL_INTEGER, pl.String())),
            "session": (r"-?\d{0,18}", pl.Int64()),
            **dict.fromkeys(("platform", "connection", "simulcast"), (r"\d\d?", pl.UInt8())),
        }
        kinds = {role: coder.kind for role, coder in self.coders.items()} | {
            role: kind
            for role, (pattern, kind) in numbers.items()
            if role in self.columns and self.table.shows_numbers(self.columns[role], pattern)
        }
        # Only its text shows that a point marks thousands, as it does beside other separators.
        if self.table.may_group_with_points:
            kinds.pop("duration", None)
        if self.spec.time_format:
            kinds.pop("time", None)
        return kinds if len(set(self.columns.values())) == len(self.columns) else {}

    def _from_text(self, first_row: int) -> Iterator[Part]:
        dropped = self._drop if self.spec.bad_rows == "drop" else None
        batches = self.table.batches(self.columns, dropped, first_row)
        for batch in filter(len, map(self._meeting, batches)):
            part, faults = self._parsed(batch)
            if faults:
                good = self._good(batch, faults)
                batch, part = batch.filter(good), {role: v[good] for role, v in part.items()}
            if len(batch):
                yield self._finished(batch, part)

    def _parsed(self, batch: pl.DataFrame) -> tuple[Part, Part]:
        """Return the user, the time and the duration, and the rows in which each is at fault."""
        self.read_times.dates = 0
        user, time = self.coders["user"](batch["user"]), self.read_times(batch["time"])
        part: Part = {"user": user, "time": time.fill_null(0).to_numpy()}
        faults = {"user": pl.Series(self.coders["user"].is_blank(user)), "time": time.is_null()}
        if "duration" in self.columns:
            played = self._ungrouped(batch["duration"])
            seconds = durations.seconds(played, self.table.separator, self.spec.duration_unit)
            if seconds.null_count() > played.null_count():
                faults["duration"] = seconds.is_null() & ~cells.is_missing(played)
            part["duration"] = narrowed(seconds.to_numpy())
            if not self.spec.duration_unit:
                self._require_unit(batch, faults.get("duration"))
        return part, {role: bad.to_numpy() for role, bad in faults.items() if bad.any()}

    def _require_unit(self, batch: pl.DataFrame, unread: pl.Series | None) -> None:
        """Stop on 12:30, and on plain numbers in a column that is named for another unit."""
        played, at = batch["duration"], self.columns["duration"]
        unit = durations.unit_in_name(self.table.header[at])
        if unit and not played.dtype.is_temporal() and cells.numbers(played, None).count():
            unclear = cells.numbers(played, None).is_not_null()
            advice = f'Its name does not say seconds. Set duration_unit = "{unit}", or "s",'
        elif unread is not None and played.dtype == pl.String:
            unclear = played.str.contains(durations.TWO_PARTS)
            advice = 'Its last part could be seconds or minutes. Set duration_unit = "s" or "min"'
        else:
            return
        if unclear.any():
            row, cell = batch.filter(unclear).select(ROW, "duration").row(0)
            raise self.table.bad_cell(row, at, _shown(cell), f"{advice} in {SPEC_FILE}.")

    def _ungrouped(self, column: pl.Series) -> pl.Series:
        if not self.table.may_group_with_points:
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
        self.rows += len(batch)
        self._note_suspects(batch, part)
        part = part | {
            role: coder.keep(part["user"] if role == "user" else coder(batch[role]))
            for role, coder in self.coders.items()
        }
        if "session" in self.columns:
            part["session"] = narrowed(cells.id_numbers(batch["session"]).to_numpy())
        return part

    def _note_suspects(self, batch: pl.DataFrame, part: Part) -> None:
        time = part["time"]
        self._midnights = [
            zone
            for zone in self._midnights
            if all(at_midnight(t, zone).all() for t in (time[:9], time))
        ]
        if self.read_times.dates:
            midnights = at_midnight(time, self.read_times.timezone)
            self._dates.add(batch, midnights, self.read_times.dates)
        if time.min() < times.EARLIEST:
            self._early.add(batch, np.abs(time) < times.EARLIEST)
        if "duration" in part and not batch["duration"].dtype.is_temporal():
            self._timed += int(np.count_nonzero(part["duration"] > 0))
            self._short.add(batch, (part["duration"] > 0) & (part["duration"] < 1))
            self._long.add(batch, part["duration"] > max(self.spec.max_duration, DAY / SECOND))

    def _check_times(self) -> None:
        if self._early.count > max(self.rows / 2, _EVIDENCE) and not self.spec.time_format:
            raise self._refusal(self._early, times.AROUND_1970)
        if self.dates_zone or self._dates.count > max(self.rows / 5, _EVIDENCE):
            if len(self.spec.slot_starts) > 1:
                raise self._refusal(
                    self._dates,
                    "Dates without a time of day cannot fill several slots a day. Set "
                    f'slot_starts = ["00:00"] in {SPEC_FILE}, to predict whole days.',
                )
            if not self.dates_zone and min(self.spec.slot_starts).isoformat() != "00:00:00":
                raise self._refusal(
                    self._dates,
                    "Other rows have a time of day, so this is midnight, and would count for the "
                    f'day before. Set slot_starts = ["00:00"] in {SPEC_FILE}.',
                )

    def _check_durations(self) -> None:
        if self._short.count > max(0.9 * self._timed, _EVIDENCE) and not self.spec.duration_unit:
            raise self._refusal(
                self._short,
                "Nearly all durations would be under a second. A spreadsheet counts them in days: "
                f'set duration_unit = "d", "h", "min" or "s" in {SPEC_FILE}.',
            )
        # Many plays are short, so in milliseconds far from all would pass a day.
        share = 0.5 if self.spec.duration_unit else 0.2
        if self._long.count > share * self._timed and self._timed >= _EVIDENCE:
            unit = self.spec.duration_unit or "s"
            raise self._refusal(
                self._long,
                f'In "{unit}", {self._long.count / self._timed:.0%} of the durations would be '
                f"over a day. {durations.SET_UNIT} If they do last days, raise max_duration.",
            )

    def _refusal(self, suspects: _Suspects, advice: str) -> PrimetimeError:
        at, (row, cell) = self.columns[suspects.role], suspects.first
        if not suspects.count:
            row = int(self.kept[0].argmax())
            cell = self.table.scan({"cell": at}, {}).slice(row, 1).collect()[0, "cell"]
        return self.table.bad_cell(row, at, _shown(cell), advice)

    def _good(self, batch: pl.DataFrame, faults: Part) -> NDArray[np.bool_]:
        bad: NDArray[np.bool_] = np.logical_or.reduce(list(faults.values()))
        if self.spec.bad_rows == "stop":
            at = int(bad.argmax())
            role = next(role for role in faults if faults[role][at])
            expected = {
                "user": "Expected a user id.",
                "time": times.expected(self.spec.time_format),
                "duration": "Expected a number, or a length such as 1:02:03.",
            }
            advice = f"{expected[role]} {DROP_HINT}"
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


def at_midnight(moments: NDArray[np.int64], timezone: str) -> NDArray[np.bool_]:
    """Tell for each moment whether a day begins with it."""
    # Where the clock skips midnight, the day begins at the first moment that has another date.
    day, before = ((moment + offsets(moment, timezone)) // DAY for moment in (moments, moments - 1))
    begins: NDArray[np.bool_] = day != before
    return begins


def _shown(cell: object) -> str:
    return str(cell).removesuffix(".0")
