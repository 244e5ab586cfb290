"""The logs under [logs]: further events of the same users, which give features and no targets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path

import polars as pl

from primetime.competition import limits
from primetime.competition.answers.base import Answer
from primetime.competition.calendar import WEEK, Calendar
from primetime.competition.log.event_counts import count_events
from primetime.competition.log.extra_columns import kinds_of
from primetime.competition.log.sources import Sources
from primetime.competition.log.store import Store, write_store
from primetime.competition.reading import cells
from primetime.competition.reading.extras import ExtraKind
from primetime.competition.reading.finding import find_files
from primetime.competition.reading.grids import Grid
from primetime.competition.reading.logs import Log, Part
from primetime.competition.reading.small_files import read_together
from primetime.competition.spec import SPEC_FILE, Spec
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record
from primetime.runtime.progress import count


@dataclass(frozen=True)
class OfKnownUsers(Sources):
    """Logs whose users are numbered by their place in `ids`. Others' events are passed over."""

    ids: pl.Series

    @classmethod
    def of(cls, spec: Spec, answer: Answer, logs: list[Log], ids: pl.Series) -> "OfKnownUsers":
        return cls(spec, answer, logs, [], [], [], [], ids.cast(pl.String))

    @cached_property
    def users(self) -> pl.DataFrame:
        return self.ids.to_frame("spelled").with_row_index("user")

    def numbering(self, file: Log | Grid) -> pl.DataFrame:
        spelled = file.ids if isinstance(file, Grid) else file.distinct("user")
        known, own = cells.id_keys([self.ids, spelled])
        users = own.replace_strict(known, self.users["user"], default=None, return_dtype=pl.Int32)
        return pl.DataFrame({"spelled": spelled, "user": users}).drop_nulls()

    def numbered(self, log: Log) -> Iterator[Part]:
        for part in super().numbered(log):
            known = part["user"] >= 0
            yield part if known.all() else {name: values[known] for name, values in part.items()}


@dataclass(frozen=True)
class FurtherLog:
    """One log under [logs]. Its `spec` is the competition's, with its own files and keys."""

    name: str
    spec: Spec
    answer: Answer
    folder: Path
    cache: Cache

    @cached_property
    def paths(self) -> list[Path]:
        return find_files(self.folder, self.spec.events, f"events under [logs.{self.name}]")

    @property
    def fingerprint(self) -> list[object]:
        """Return what changes with the log's files and with how they are read."""
        keys = self.spec.logs[self.name].model_dump(mode="json", exclude_unset=True)
        return [sorted(map(self.cache.digest_file, self.paths)), keys]

    def write(
        self,
        ids: pl.Series,
        calendar: Calendar,
        weeks: range,
        out: Path,
        kinds: Mapping[str, ExtraKind] | None = None,
    ) -> None:
        """Store these users' events up to the end of `weeks`, with the further columns' `kinds`."""
        logs = read_together(self.paths, self.spec, self.cache, extras=True)
        sources = OfKnownUsers.of(self.spec, self.answer, logs, ids)
        first = weeks.start
        if not self.spec.history_weeks:
            own = ceil((calendar.edges(0, 0)[0] - sources.timeline.first[0]) / WEEK)
            first = max(min(first, -own), weeks.stop - limits.WEEKS)
        edges = calendar.edges(first, weeks.stop)
        counted = count_events(sources, edges)
        if not (users := int((counted.events > 0).sum())):
            raise PrimetimeError(
                f'{logs[0].name}: none of its users, such as "{logs[0].distinct("user")[0]}", is '
                f"one of the competition's with an event before the cutoff. Check "
                f"[logs.{self.name}] in {SPEC_FILE}."
            )
        kinds = kinds or kinds_of(logs)
        write_store(sources, edges, counted.events, counted.last_before, [], out, kinds)
        events = count(int(counted.events.sum()), "event")
        note = f"The log {self.name}: {events} of {count(users, 'user')}."
        write_record(
            out / "log.json", {"first_week": first, "note": " ".join([note, *counted.notes])}
        )

    def opened(self, folder: Path, user_type: pl.DataType) -> Store:
        """Return the store that `write` put in `folder`."""
        record = read_record(folder / "log.json")
        store = Store(folder, self.spec, record["first_week"], id_types={"user": user_type})
        return replace(store, note=record["note"])


def further_logs(folder: Path, spec: Spec, answer: Answer, cache: Cache) -> list[FurtherLog]:
    """Return the spec's further logs. One has the main log's columns where it names no others."""
    found = []
    for name, keys in spec.logs.items():
        own = keys.columns.model_dump(exclude_unset=True)
        named = {"user", "time", *own}
        columns = spec.columns.model_construct(named, **spec.columns.model_dump() | own)
        # What the main log's times, durations and rows mean says nothing of this one's.
        plain = {"header": (), "time_is": "end", "duration_unit": None, "where": None}
        update = plain | keys.own_reading | {"events": keys.events, "columns": columns}
        found.append(FurtherLog(name, spec.model_copy(update=update), answer, folder, cache))
    return found
