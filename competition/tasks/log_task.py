"""What all competitions on a log of events share: the users, the calendar and the history."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache as remembered
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
import tzdata
from numpy.typing import NDArray

from primetime.competition.answers.base import Answer
from primetime.competition.calendar import Calendar
from primetime.competition.column_names import column_key
from primetime.competition.folds import (
    BACKTEST,
    TEST,
    Blending,
    Sample,
    Split,
    assign_folds,
    fold_splits,
)
from primetime.competition.kind import KindParts
from primetime.competition.log import prepare, store
from primetime.competition.log.event_counts import EventCounts
from primetime.competition.log.extra_columns import is_extra, kinds_of
from primetime.competition.log.further_logs import FurtherLog, further_logs
from primetime.competition.log.history import History
from primetime.competition.log.known_ahead import snapshot_columns
from primetime.competition.log.outages import IF_REAL, Outage, missing_slots, with_gaps
from primetime.competition.log.side_tables import SideTable, side_tables
from primetime.competition.log.sources import WEEK_BEGUN, CutoffRules, Sources, input_files
from primetime.competition.log.store import OPTIONAL, Store, write_store
from primetime.competition.predictions import Predictions
from primetime.competition.reading.cells import plain_integers, typed_ids
from primetime.competition.reading.finding import find_files
from primetime.competition.reading.formats.parquet import id_types
from primetime.competition.reading.grids import positions
from primetime.competition.reading.logs import CODED
from primetime.competition.scoring.metrics import AUC, Array, Metric
from primetime.competition.scoring.objectives import Objective
from primetime.competition.spec import SPEC_FILE, Spec, read_spec
from primetime.competition.task import IGNORED, KNOWN_AHEAD, SIDE_TABLES, Task, cache_of
from primetime.competition.tasks import likeness
from primetime.competition.tasks.own_folds import read_folds
from primetime.runtime import disk, machine
from primetime.runtime.cache import Cache
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.files import read_record, write_record
from primetime.runtime.progress import count

# Pretraining draws on at least the first number of weeks, and more while rows are short.
_EARLIER_WEEKS = (12, 30)
# What an event takes on the disk with few optional columns, and what each further column adds.
_BYTES_STORED, _BYTES_A_COLUMN = 16, 4
_NOT_FOR_READING = (
    *("folds", "folds_file", "seed", "device", "kind", "metric", "higher_is_better"),
    *("known_ahead", "tables", "logs"),
)
# With fewer users like the sample's, a score of them alone would be mostly chance.
_FEWEST_ALIKE = 50
_FIXED_BYTES, _BYTES_AN_EVENT = 0.3e9, 250


@dataclass(frozen=True)
class LogTask(Task):
    """Where labels come from the events, `label_week` is the last week that was fully logged."""

    spec_class: ClassVar[type[Spec]] = Spec
    data_class = History
    targets_vary = True
    cutoff_rules: ClassVar[CutoffRules] = WEEK_BEGUN
    # Whether saved models can predict from any time on, and not only from the start of a week.
    takes_any_cutoff: ClassVar[bool] = False

    spec: Spec
    sources: Callable[[], Sources]
    _stored: Path
    _record: dict[str, Any]
    label_week: int
    stored_metric: str | None = field(default=None, kw_only=True)
    follows_sample: bool = field(default=True, kw_only=True)

    @classmethod
    def load(cls, kind: KindParts, folder: Path) -> Self:
        spec, cache = cls.read_keys(kind, folder), cache_of(folder)
        sources = remembered(lambda: cls.read_sources(folder, spec, kind.answer.given(spec), cache))
        files = {
            key: sorted(map(cache.digest_file, paths))
            for key, paths in input_files(folder, spec).items()
        }
        settings = spec.model_dump(mode="json", exclude={*files, *_NOT_FOR_READING})
        inputs = {f"the {key} files": digests for key, digests in files.items()}
        stored = cache.entry(
            "data",
            {
                **inputs,
                SPEC_FILE: settings | {"kind": kind.address},
                "the time zones": tzdata.IANA_VERSION,
                "the code": cache.digest_code(
                    inspect.getfile(cls), inspect.getfile(type(kind.answer))
                ),
            },
            lambda out: cls.prepare(folder, spec, sources(), out),
        )
        record = read_record(stored / "competition.json")
        # Named one by one: stored runs are found by this key, so a new setting must not change it.
        meaning = [
            settings[key] for key in ("timezone", "slot_starts", "max_duration", "day_first")
        ]
        columns = spec.columns.model_dump(exclude_defaults=True)
        shape = [record[key] for key in ("cutoff", "weeks", "users")]
        parts = [files["events"], files["history"], meaning, columns, shape, *spec.other_reading]
        if "columns" in record:  # Listed rows are data themselves.
            parts += [files["labels"], files["test"], settings["rows"], spec.ignore]
        task = cls(
            kind=kind,
            folder=folder,
            spec=spec,
            events_key=digest(parts),
            for_tuning=False,
            sources=sources,
            _stored=stored,
            _record=record,
            label_week=0,
        )
        if not spec.labels:
            task = replace(task, label_week=task.week_before(0))
        task.validate()
        sources.cache_clear()
        return task

    @classmethod
    def read_keys(cls, kind: KindParts, folder: Path) -> Spec:
        """Return the folder's competition.toml, checked."""
        return read_spec(folder, cls.spec_class)

    @classmethod
    def read_sources(
        cls, folder: Path, spec: Spec, answer: Answer, cache: Cache, extras: bool = False
    ) -> Sources:
        """Return the competition's files, read. `extras` are the log's further columns."""
        return Sources.read(folder, spec, answer, cache, extras)

    @classmethod
    def prepare(cls, folder: Path, spec: Spec, sources: Sources, out: Path) -> None:
        """Fill `out` with the calendar, the users and the labels."""
        prepare.prepare(sources, cls.cutoff_rules, cls.check_labels, out)

    def numbered(self, sources: Sources) -> Sources:
        """Return what `read_sources` gave, with the users numbered as `prepare` did."""
        return sources

    def validate(self) -> None:
        """Stop if the metric, a table or a key about columns does not fit the data."""
        self.metric, self.table_notes  # noqa: B018
        if (span := self.spec.active_within) and not len(self.test.rows):
            raise PrimetimeError(
                f"{SPEC_FILE}: no user to predict has an event in {span.definite} "
                f"before {self.calendar.cutoff:%Y-%m-%d %H:%M}. Lengthen active_within."
            )

    @staticmethod
    def check_labels(sources: Sources, calendar: Calendar, counted: EventCounts) -> str | None:
        """Stop if a labels file does not fit the events. Return a note on how well it does."""
        return None

    @cached_property
    def answer(self) -> Answer:
        return self.kind.answer.given(self.spec).spelled(self._record["names"])

    @cached_property
    def calendar(self) -> Calendar:
        cutoff = datetime.fromisoformat(self._record["cutoff"])
        return Calendar(cutoff, self.spec.timezone, self.spec.slot_starts)

    @property
    def weeks(self) -> int:
        return int(self._record["weeks"])

    @property
    def events(self) -> int:
        return int(self._arrays["events"].sum())

    @property
    def outages(self) -> list[Outage]:
        return [Outage(*span) for span in self._record["outages"]]

    @property
    def data_key(self) -> str:
        return digest([self.events_key, self.outages]) if self.outages else self.events_key

    @property
    def span(self) -> int:
        """Return the number of weeks that a period's labels come from."""
        return 1

    def weeks_before(self, week: int) -> list[int]:
        """Return the periods whose labels end by `week` and have no outage, the latest first."""
        missing = missing_slots(self.outages, self.weeks, self.calendar.slots)
        starts = range(week - self.span, -self.weeks, -1)
        return [start for start in starts if not missing[start:][: self.span].any()]

    def week_before(self, week: int) -> int:
        """Return the latest of `weeks_before`, or else a week that precedes the log."""
        return next(iter(self.weeks_before(week)), min(week - 1, -self.weeks))

    @cached_property
    def metric(self) -> Metric:
        try:
            return self.answer.metric(self.spec.metric, self.folder, self.spec.higher_is_better)
        except PrimetimeError as error:
            raise PrimetimeError(f"{SPEC_FILE}: {error}") from None

    @cached_property
    def objective(self) -> Objective:
        return self.answer.objective(self.metric, lambda: True, False)

    def values(self, sample: Sample) -> Array:
        """Return the sample's (rows, outputs) answers, as a labels file has them."""
        raise NotImplementedError

    def outcome(self, after: History) -> Array:
        """Return the `values` of a block of users, whose history runs through the horizon."""
        raise NotImplementedError

    @property
    def outcome_keys(self) -> dict[str, Any]:
        return self.spec.model_dump(include={"kind", "where"}) if self.spec.events else {}

    def horizon_end(self, cutoff: datetime) -> datetime:
        """Return the end of the time that is predicted from this cutoff on."""
        return cutoff + timedelta(weeks=1)

    def targets(self, sample: Sample) -> Array:
        return self.answer.targets(self.values(sample), self.metric, "The label")

    @property
    def takes_logs(self) -> bool:
        return self.answer.takes_logs(self.metric)

    def table(self, ids: pl.Series, values: Array) -> pl.DataFrame:
        return self.answer.table(self._record["header"], ids, values, self.metric)

    def read_predictions(self, path: Path, ids: pl.Series, whose: str) -> Predictions:
        # Predictions are written in UTF-8 and with a header, whatever the log's files are like.
        keys = {"slot_starts": self.spec.slot_starts, "columns": {"user": self.id_column}}
        spec = Spec.model_validate({"events": path.name, **keys})
        grid = self.answer.read(path, "predictions", spec)
        values: Array = self.answer.predictions(grid, self.metric)[positions(ids, grid, whose)]
        if self.objective.loss == "binary" and (values.min() < 0 or values.max() > 1):
            raise PrimetimeError(
                f"{grid.name} holds values from {values.min():g} to {values.max():g}. "
                "Expected probabilities from 0 to 1."
            )
        return Predictions(ids, values.astype(np.float32))

    @property
    def fingerprint_parts(self) -> list[Any]:
        return ([] if self.metric_key == AUC.key else [self.metric_key]) + self._who

    @property
    def _who(self) -> list[Any]:
        """Return what limits the rows at each cutoff, for the fingerprint. Usually nothing does."""
        return [{"active within": span.key}] if (span := self.spec.active_within) else []

    def with_metric(self, name: str, key: str) -> Self:
        # A metric from a file changes nothing that is stored, so the default can stand in for it.
        named = name if name == key else None
        spec = self.spec.model_copy(update={"metric": named, "higher_is_better": None})
        return replace(self, spec=spec, stored_metric=key)

    @property
    def metric_key(self) -> str:
        return self.stored_metric or self.metric.key

    def require_memory(self, table_bytes: float | None = None) -> None:
        largest = int(np.add.reduceat(self._arrays["events"], self.store.bounds[:-1]).max())
        weekly = _BYTES_AN_EVENT * largest / self.weeks
        fix = f"Set history_weeks = {{}} in {SPEC_FILE}."
        if table_bytes:
            machine.require("This table", _FIXED_BYTES, table_bytes / self.weeks, self.weeks, fix)
        else:
            machine.require("Building the features", _FIXED_BYTES, weekly, self.weeks, fix)

    @property
    def has(self) -> frozenset[str]:
        return self.store.has | {"one cutoff"}

    @cached_property
    def store(self) -> Store:
        def built(name: str, extras: bool) -> Store:
            def build(out: Path) -> None:
                edges = self.calendar.edges(-self.weeks, 0)
                sources = (
                    self.read_sources(self.folder, self.spec, self.answer, self.cache, True)
                    if extras
                    else self.sources()
                )
                sources = self.numbered(sources)
                kinds = kinds_of(sources.logs) if extras else None
                sizes, last_before = self._arrays["events"], self._arrays["last_before"]
                each = _BYTES_A_COLUMN * len(kinds or ()) if extras else _BYTES_STORED
                disk.require("Sorting the events", each * int(sizes.sum()), self.cache.root)
                write_store(sources, edges, sizes, last_before, self.outages, out, kinds, extras)

            code = self.cache.digest_code(store.__file__)
            spelled = self.answer.names_titles
            inputs = {"the data": self.data_key, "the code": code, "the kind": spelled}
            return Store(
                self.cache.entry(name, inputs, build, explain=False), self.spec, -self.weeks
            )

        plain = built("events", False)
        further = {name for name, stored in plain.names.items() if is_extra(stored)}
        tables = side_tables(self.folder, self.spec, self.cache)
        if "title_table" in tables and "item" not in plain.held:
            raise PrimetimeError(
                f"{SPEC_FILE}: [tables] has titles, but the log has no title column to join them "
                'by. Name it under [columns]: item = "...".'
            )
        shown = {*plain.held, *further.difference(OPTIONAL), *tables}
        shown |= {"columns"} if any(map(self.spec.is_used, further)) else set()
        return replace(
            plain,
            shown=frozenset(shown | ({"logs"} if self.spec.logs else set())),
            tables=tables,
            wide=partial(built, "further columns", True),
            id_types=self._id_types(plain),
            logs={log.name: self._stored_log(log, plain) for log in self.further_logs},
        )

    @cached_property
    def further_logs(self) -> list[FurtherLog]:
        return further_logs(self.folder, self.spec, self.answer, self.cache)

    def _stored_log(self, log: FurtherLog, main: Store) -> Store:
        inputs = {
            "the data": self._stored.name,
            "the log": log.fingerprint,
            "the code": self.cache.digest_code(inspect.getfile(FurtherLog)),
        }
        write = partial(log.write, self._ids, self.calendar, range(-self.weeks, 0))
        return log.opened(
            self.cache.entry(f"further logs/{log.name}", inputs, write, False), main.ids.dtype
        )

    @property
    def column_names(self) -> list[str]:
        """Return the columns of all logs and side tables, which `ignore` may name."""
        logs = [name for log in (self.store, *self.store.logs.values()) for name in log.names]
        return [*logs, *(name for t in self.store.tables.values() for name in t.frame.columns)]

    @property
    def unusual_sets(self) -> frozenset[str]:
        return frozenset() if self.spec.labels else frozenset({"memories", "tastes"})

    def _withheld(self, table: SideTable) -> list[str]:
        """Return the table's columns that no row may see, since all answers come from the log."""
        columns = [] if self.spec.labels else table.frame.columns[1:]
        return snapshot_columns(f"{table.thing}s", columns, self.spec)

    @cached_property
    def table_notes(self) -> list[str]:
        """Return lines on each side table, and stop if one, or a key about columns, is unfit."""
        tables, known = self.store.tables.values(), self.column_names
        notes = [log.note for log in self.store.logs.values()]
        whole_tables = [f"{table.thing}s" for table in tables]
        for key, allowed in (("ignore", known), ("known_ahead", known + whole_tables)):
            for name in getattr(self.spec, key):
                if column_key(name) not in map(column_key, allowed):
                    raise PrimetimeError(f"{SPEC_FILE}, {key}: {unknown('column', name, allowed)}")
        for table in tables:
            ids = self.store.ids if table.thing == "user" else self.store.labels("item")
            notes.append(table.describe(ids))
            if unused := list(filter(self.spec.is_used, self._withheld(table))):
                notes.append(
                    f"Not used from the table of {table.thing}s: {', '.join(unused)}. It shows "
                    "how things stood when it was exported, which at an earlier cutoff was the "
                    f"future. Name the columns that never change in {SPEC_FILE}, as in "
                    f'known_ahead = ["{unused[0]}"], or all with ["{table.thing}s"].'
                )
        return notes

    @cached_property
    def side_inputs(self) -> dict[str, Any]:
        tables = self.store.tables
        withheld = [f"{t.thing}s, as exported" for t in tables.values() if self._withheld(t)]
        inputs = {
            SIDE_TABLES: {name: t.fingerprint for name, t in tables.items()}
            | {f"logs.{log.name}": log.fingerprint for log in self.further_logs},
            IGNORED: [*self.spec.ignore, *withheld, *(f"logs.{name}" for name in self.spec.logs)],
            KNOWN_AHEAD: self.spec.known_ahead,
        }
        return {name: value for name, value in inputs.items() if value}

    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        with np.load(self._stored / "users.npz") as arrays:
            found = dict(arrays)
        if (text := self._stored / "labels.parquet").exists():
            found["labels"] = pl.read_parquet(text, glob=False).to_numpy()
        return found

    @cached_property
    def _ids(self) -> pl.Series:
        return pl.read_parquet(self._stored / "users.parquet", glob=False).to_series().alias("id")

    def ids(self, rows: NDArray[np.int32]) -> pl.Series:
        """Return the ids of user numbers, as the sample spells them."""
        return self._ids.gather(rows)

    def keys(self, ids: pl.Series) -> pl.DataFrame:
        return typed_ids(ids, self.store.ids.dtype).to_frame(self.id_column)

    def cleaned_events(self) -> pl.DataFrame:
        blocks = self.history(self.everyone(self.test.period)).blocks()
        return pl.concat(block.log() for block in blocks)

    def _id_types(self, plain: Store) -> dict[str, pl.DataType]:
        """Return the types of the user and title ids: a Parquet log's own, or else the plainest."""
        files = input_files(self.folder, self.spec)["events"]
        is_parquet = files and files[0].suffix.lower() == ".parquet"
        schema = id_types(files[0]) if is_parquet else {}
        own = {column_key(name): kind for name, kind in schema.items()}
        roles = {role: own.get(column_key(name)) for name, role in plain.names.items()}
        usable = (pl.String, pl.Categorical, pl.Enum)
        return {"user": plain.ids.dtype} | {
            role: kind
            for role, kind in roles.items()
            if role in CODED and kind is not None and (kind.is_integer() or kind in usable)
        }

    def user_number(self, given: str) -> int:
        """Return the test or train row with this id. 7 finds 007, unless that is another's id."""
        users = np.union1d(self.train.rows, self.test.rows)
        ids, wanted = self.ids(users), pl.Series([given.strip()])
        exact, is_test = (ids == wanted).to_numpy(), np.isin(users, self.test.rows)
        for same in (
            exact & is_test,
            exact,
            (plain_integers(ids) == plain_integers(wanted)).to_numpy(),
        ):
            if same.sum() == 1:
                return int(users[same][0])
        raise PrimetimeError(
            f'There is no train or test {self.unit} "{given}". Ids look like "{ids[0]}" and '
            f'"{ids[-1]}"; '
            f"`primetime export {self.folder} totals --out users.csv` lists them all."
        )

    @property
    def submission_ids(self) -> pl.Series:
        listed = self._arrays["test"]
        return self.ids(listed[np.isin(listed, self.test.rows)])

    def everyone(self, period: int) -> Sample:
        return Sample(period, np.arange(len(self._arrays["first_slot"]), dtype=np.int32))

    @property
    def listed(self) -> NDArray[np.bool_]:
        """Return whether each user occurs before the cutoff at all, if only before the history."""
        return self._arrays["listed"]

    def known(self, period: int) -> Sample:
        """Return the users with an event before `period`. Others are known only by their future."""
        first = self._arrays["first_slot"]
        before = (first >= 0) & (first < (self.weeks + period) * self.calendar.slots)
        return Sample(period, np.flatnonzero(before).astype(np.int32))

    def active(self, sample: Sample) -> Sample:
        """Return the sample's users who meet `active_within` at its cutoff."""
        if not self.spec.active_within:
            return sample
        return replace(sample, rows=sample.rows[self.history(sample).is_active()])

    @cached_property
    def sample_limits(self) -> list[likeness.Limit]:
        """Return the limits that the sample's users keep to, and the log's other users do not."""
        if not (self.spec.sample and self.follows_sample):
            return []

        def find(out: Path) -> None:
            users = self.active(self.known(0)).rows
            if (labelled := self._arrays.get("labelled")) is not None:
                users = np.intersect1d(users, np.union1d(labelled, self.test.rows))
            is_sampled = np.isin(users, self.test.rows)
            data = self.history(Sample(0, users))
            limits = [] if is_sampled.all() else likeness.limits_of(data, is_sampled)
            write_record(out / "limits.json", {"limits": list(map(astuple, limits))})

        inputs = {"the files": self._stored.name, "the code": self.code}
        found = self.cache.entry("the sample's limits", inputs, find, explain=False)
        return [likeness.Limit(*limit) for limit in read_record(found / "limits.json")["limits"]]

    def like_the_sample(self, users: Sample) -> Sample:
        """Return those within the sample's limits at their own cutoff, or all if too few are."""
        if not self.sample_limits:
            return users
        inside = likeness.within(self.history(users), self.sample_limits)
        alike = replace(users, rows=users.rows[inside])
        return alike if len(alike.rows) >= _FEWEST_ALIKE and self._can_train(alike) else users

    @property
    def unnarrowed(self) -> Self:
        return self._for_everyone if self.sample_limits else self

    @cached_property
    def _for_everyone(self) -> Self:
        return replace(self, follows_sample=False)

    @cached_property
    def train(self) -> Sample:
        week = self.label_week
        users = self.known(week) if week else Sample(0, self._arrays["labelled"])
        return self.like_the_sample(self.active(users))

    @cached_property
    def test(self) -> Sample:
        users = Sample(0, np.sort(self._arrays["test"]))
        return users if self.spec.sample else self.active(users)

    @cached_property
    def folds(self) -> NDArray[np.int64]:
        """Return the fold of each train user, shared by all models."""
        if (whole := self.unnarrowed) is not self:
            return whole.folds[np.isin(whole.train.rows, self.train.rows)]
        if self.spec.folds_file and not self.for_tuning:
            path = find_files(self.folder, [self.spec.folds_file], "folds")[0]
            return read_folds(path, self.spec, self.ids(self.train.rows))
        return assign_folds(len(self.train.rows), self.spec.folds, self.spec.seed)

    @cached_property
    def splits(self) -> list[Split]:
        splits = self._fold_splits()
        if (
            not self.for_tuning
            and self.label_week
            and self._can_train(
                earlier := self.active(self.known(self.week_before(self.label_week)))
            )
        ):
            splits.append(Split(BACKTEST, earlier, {BACKTEST: self.train}))
        return splits

    def _fold_splits(self) -> list[Split]:
        """Return a split for each fold. Users who are unlike the sample's are learned from too."""
        whole = self.unnarrowed
        return fold_splits(whole.train, whole.folds, {} if self.for_tuning else {TEST: self.test})

    def blendings(self) -> list[Blending]:
        """Return a fit for each fold, which learns from the others. The test gets their mean."""
        folds = range(self.unnarrowed.folds.max() + 1)
        return [Blending(f"fold-{n}", self.folds != n, self.folds == n, True) for n in folds]

    def pretraining_samples(self, rows: int) -> list[Sample]:
        """Return about `rows` user-weeks from before every split's training week."""
        samples: list[Sample] = []
        week = self._first_week
        while (week := self.week_before(week)) > -self.weeks and len(samples) < _EARLIER_WEEKS[1]:
            if len(samples) >= _EARLIER_WEEKS[0] and sum(len(s.rows) for s in samples) >= rows:
                break
            samples.append(self.active(self.known(week)))
        share = min(rows / max(sum(len(sample.rows) for sample in samples), 1), 1)
        drawn = []
        for sample in samples:
            random = np.random.default_rng([self.spec.seed, -sample.period])
            if size := round(share * len(sample.rows)):
                drawn.append(replace(sample, rows=np.sort(random.permutation(sample.rows)[:size])))
        return drawn

    @cached_property
    def _first_week(self) -> int:
        return min(split.train.period for split in self.splits)

    def selection_bias(self, sample: Sample) -> NDArray[np.float64]:
        """Return how far each earlier week's user is in the data only because they came back.

        A competition may keep just the users seen in, say, its last eight weeks. In an earlier
        week, whoever had been silent for longer is then sure to return, which is no lesson for the
        label week. This is the weeks by which a silence would have passed the longest that is kept.
        """
        silence = self.silence(sample) + self._first_week - sample.period
        return np.fmax(silence - self._longest_silence, 0)

    @cached_property
    def _longest_silence(self) -> float:
        return float(np.quantile(self.silence(self.known(self._first_week)), 0.995))

    def silence(self, sample: Sample) -> NDArray[np.float64]:
        """Return the weeks since each user's last event, or NaN for a user without any."""
        return np.concatenate([block.weeks_silent() for block in self.history(sample).blocks()])

    def tuning_split(self) -> Self:
        """Return the same job on the week before the label week, for a search to score freely."""
        task = replace(self, label_week=self.week_before(self.label_week), for_tuning=True)
        task.check()
        return task

    def history(self, sample: Sample) -> History:
        return History(self.store, self.calendar, self.weeks, sample.period, sample.rows)

    def drift_samples(self) -> tuple[Sample | None, Sample]:
        before = Sample(self.train.period - 1, self.train.rows) if self.train.period else None
        return before, self.train

    def exported_columns(self, columns: Mapping[str, Array]) -> Mapping[str, Array]:
        """Return the columns with each week of a sequence in its place, and its outages empty."""
        missing = missing_slots(self.outages, self.weeks, self.calendar.slots)
        return {
            name: with_gaps(values, missing) if values.ndim == 3 and self.outages else values
            for name, values in columns.items()
        }

    @property
    def id_column(self) -> str:
        return next(str(name) for name, output in self._record["header"] if output < 0)

    def describe_data(self) -> str:
        what = count(self.events, "event" if self.spec.events else "active slot")
        when = f"{self.calendar.cutoff:%a %Y-%m-%d %H:%M} {self.calendar.timezone}"
        span = f"up to {when}" if self.spec.events else "of light data"
        return (
            f"{what} in {count(self.weeks, 'week')} {span}; "
            f"{len(self.unnarrowed.train.rows):,} train and {len(self.test.rows):,} test users."
        )

    def describe(self) -> list[str]:
        lines = [f"{'Simulated data' if self.simulated else 'Data'}: {self.describe_data()}"]
        with suppress(PrimetimeError):  # A command that fits a model stops with it.
            self.check_size()
            lines += [*self.describe_labels(), *self._describe_active(), *self._describe_alike()]
        return [*lines, *self._record["notes"], *self.table_notes]

    def _describe_alike(self) -> list[str]:
        if not self.sample_limits:
            return []
        scored, users = len(self.train.rows), len(self.unnarrowed.train.rows)
        start = f"The sample holds only some users ({'; '.join(map(str, self.sample_limits))})"
        if scored < users:
            return [f"{start}, so scores are of those like them: {scored:,} of {users:,}."]
        if likeness.within(self.history(self.train), self.sample_limits).all():
            return []
        return [f"{start}. Too few like them can be scored, so scores are of all users."]

    def _describe_active(self) -> list[str]:
        if not (span := self.spec.active_within):
            return []
        known = self.known(0)
        line = (
            f"At each cutoff, the rows are the users with an event in {span.definite} before it: "
            f"now {len(self.active(known).rows):,} of {len(known.rows):,}."
        )
        if others := len(self.test.rows) - len(self.active(self.test).rows):
            line += f" The sample has {others:,} others, whom the scores do not speak for."
        return [line]

    def describe_labels(self) -> list[str]:
        if not self.label_week:
            return []
        start = self.calendar.week_start(self.label_week)
        lines = [f"Labels come from the events of the week from {start:%Y-%m-%d %H:%M}."]
        if BACKTEST not in self.validations:
            lines.append("The log is too short for a backtest, so scores are cross-validated only.")
        return lines

    def check(self) -> None:
        self.check_size()

    def check_size(self) -> None:
        """Stop if the log is too short, or has too few users, to learn from and to validate on."""
        if self._can_train(self.train):
            return
        start = f"{self.calendar.week_start(self.label_week):%Y-%m-%d %H:%M}"
        needed = 2 * self.spec.folds
        found = f"{len(self.train.rows):,} users, with {int(self.labels.sum()):,} active slots"
        expected = f"Expected at least {needed} users, active in some slots but not all."
        if self.label_week:
            silent = f" Weeks in which the log falls silent give no labels. {IF_REAL}"
            raise PrimetimeError(
                f"The week from {start} cannot be learned from: the log before it has {found} in "
                f"that week. {expected} Bring a longer log, or check cutoff in {SPEC_FILE}."
                + (silent if self.outages else "")
                + self._if_too_few
            )
        raise PrimetimeError(f"{self.spec.labels[0]} has {found}. {expected}{self._if_too_few}")

    @property
    def _if_too_few(self) -> str:
        span = self.spec.active_within
        return f" Only users seen within {span} count: lengthen active_within." if span else ""

    def _can_train(self, sample: Sample) -> bool:
        return len(sample.rows) >= 2 * self.spec.folds and 0 < self.targets(sample).mean() < 1
