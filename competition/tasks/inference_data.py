"""Other files than the competition's, as a history that its saved models can read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition import limits
from primetime.competition.answers.slots import read_light
from primetime.competition.calendar import DAY, Calendar, clock, zone
from primetime.competition.log.event_counts import EventCounts, count_events
from primetime.competition.log.extra_columns import is_extra, spelled_in
from primetime.competition.log.history import History
from primetime.competition.log.outages import Outage, is_silent, outage_note
from primetime.competition.log.sources import Sources, input_files
from primetime.competition.log.store import OPTIONAL, Store, write_store
from primetime.competition.log.timeline import Timeline
from primetime.competition.reading.finding import given_files
from primetime.competition.reading.grids import Grid
from primetime.competition.reading.logs import CODED, Log, Part
from primetime.competition.reading.overlap import read_logs
from primetime.competition.tasks.log_task import LogTask
from primetime.runtime import progress
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record
from primetime.runtime.progress import count

_STRADDLE = timedelta(days=1)
_REGULAR_WEEKS, _BY_CHANCE = 2, 0.001


@dataclass(frozen=True, eq=False)
class _Before(Log):
    """The competition's own log, for each user's code up to where the new files take over.

    `again` has the `user` code and the `time` of other events that the new files hold too.
    """

    until: NDArray[np.int64]
    again: pl.DataFrame

    def parts(self) -> Iterator[Part]:
        for part in super().parts():
            kept = part["time"] < self.until[part["user"]]
            if len(self.again):
                own = pl.DataFrame({n: part[n] for n in self.again.columns}, self.again.schema)
                kept &= ~own.to_struct().is_in(self.again.to_struct().implode()).to_numpy()
            yield {role: values[kept] for role, values in part.items()}


def write_inference_data(
    task: LogTask,
    files: Sequence[Path],
    cutoff: str | datetime | None,
    out: Path,
    with_everyone: bool = False,
    most_weeks: int | None = None,
) -> pl.Series:
    """Fill `out` for `read_inference_data`, and return the users' ids in the order of the output.

    `with_everyone` keeps the competition's other users in the history, though none is predicted.
    `most_weeks` limits the history as `history_weeks` does.
    """
    given = read_given(task, files := given_files(files), Cache(out / "cache"))
    week = week_to_predict(task, given, files, cutoff)
    weeks = weeks_of(task, given, week, most_weeks or task.spec.history_weeks)
    edges = task.calendar.edges(week - weeks, week)
    sources = with_earlier(task, given, edges, with_everyone) if given.logs else given
    counted = count_events(sources, edges)
    new: list[Log | Grid] = [*given.logs, *given.light]
    listed = [sources.numbering(file)["user"].to_numpy() for file in new]
    users = np.unique(np.concatenate(listed))
    if (counted.first_slot[users] < 0).all():
        raise PrimetimeError(
            f"The files have no event before "
            f"{task.calendar.week_start(week):%Y-%m-%d %H:%M}. Give another --cutoff."
        )
    if sources.sample and week == 0:
        # The test users' files stand for all test users, those without any event too.
        test = sources.numbering(sources.sample[0])["user"].to_numpy()
        active = task.ids(np.intersect1d(task.test.rows, task.known(0).rows))
        if active.is_in(sources.users["spelled"].gather(users).implode()).all():
            users = np.r_[test, np.setdiff1d(users, test)]
    for note in counted.notes if sources is given else ():
        progress.say(note)
    write_history(task, given, sources, counted, range(week - weeks, week), np.sort(users), out)
    start = f"{task.calendar.week_start(week):%a %Y-%m-%d %H:%M} {task.spec.timezone}"
    progress.say(f"Predicting from {start} for {count(len(users), 'user')}.")
    return sources.users["spelled"].gather(users)


def write_history(
    task: LogTask,
    given: Sources,
    sources: Sources,
    counted: EventCounts,
    weeks: range,
    rows: NDArray[Any],
    out: Path,
    outages: list[Outage] | None = None,
) -> None:
    """Store the `sources` and the further logs in these weeks, for these rows to be predicted."""
    edges = task.calendar.edges(weeks.start, weeks.stop)
    if outages is None:
        outages = _outages(task, counted, edges, weeks.stop, len(rows))
    write_store(sources, edges, counted.events, counted.last_before, outages, out, task.store.kinds)
    for log in task.further_logs:
        (folder := out / f"log-{log.name}").mkdir()
        kinds = task.store.logs[log.name].kinds
        log.write(sources.users["spelled"], task.calendar, weeks, folder, kinds)
    record = {"week": weeks.stop, "weeks": len(weeks), "users": rows.tolist()}
    write_record(out / "newer.json", record | {"lacking": _lacking(task, given.logs)})


def read_history(task: LogTask, folder: Path) -> tuple[Store, History]:
    """Return the store that `write_history` put in `folder`, and its history."""
    record, own = read_record(folder / "newer.json"), task.store
    logs = {
        log.name: log.opened(folder / f"log-{log.name}", own.ids.dtype) for log in task.further_logs
    }
    store = replace(
        own,
        folder=folder,
        first_week=record["week"] - record["weeks"],
        lacking=frozenset(record["lacking"]),
        wide=None,
        own_names=own.names,
        logs=logs,
    )
    users = np.array(record["users"], np.int32)
    return store, History(store, task.calendar, record["weeks"], record["week"], users)


def read_inference_data(task: LogTask, folder: Path) -> tuple[History, pl.Series]:
    """Return the history that `write_inference_data` put in `folder`, and its users' ids."""
    data = read_history(task, folder)[1]
    return data, data.ids.cast(pl.String)


def week_to_predict(
    task: LogTask, given: Sources, files: Sequence[Path], cutoff: str | datetime | None
) -> int:
    """Return the week that begins at the cutoff, or without one the latest that the files reach."""
    if moment := _moment(task, cutoff):
        return aligned_week(task.calendar, moment)
    known = input_files(task.folder, task.spec)["events"]
    own = set(map(task.cache.digest_file, files)) <= set(map(task.cache.digest_file, known))
    return 0 if own or not given.logs else _latest_week(task.calendar, given)


def aligned_week(calendar: Calendar, cutoff: datetime) -> int:
    """Return the week that begins at a cutoff, or stop if none does.

    The models know each slot by its place in the week, so a cutoff moves by whole weeks.
    """
    week = round((cutoff - calendar.cutoff) / timedelta(weeks=1))
    if (nearest := calendar.week_start(week)) != cutoff:
        raise PrimetimeError(
            f"The cutoff {cutoff.isoformat()} is not aligned with the trained slots, whose weeks "
            f"begin on {calendar.cutoff:%A at %H:%M} {calendar.timezone}. "
            f"The nearest that is: --cutoff {nearest.isoformat()}"
        )
    return week


def read_given(task: LogTask, files: Sequence[Path], cache: Cache) -> Sources:
    """Read files of events, or of light data, as the competition's own are read."""
    sample = task.sources().sample
    if task.spec.events:
        logs = read_logs(files, task.spec, cache, extras=True)
        return Sources(task.spec, task.answer, logs, [], [], [], sample)
    light = [read_light(file, task.spec, "counts") for file in files]
    for grid in light:
        weeks, rest = divmod(grid.values.shape[1], task.calendar.slots)
        if rest or weeks < task.weeks:
            raise PrimetimeError(
                f"{grid.name} has {grid.values.shape[1]:,} slot columns. "
                f"Expected at least {task.weeks} whole weeks of {task.calendar.slots}."
            )
    return Sources(task.spec, task.answer, [], [], light, [], sample)


def _latest_week(calendar: Calendar, given: Sources) -> int:
    """Return the last week whose start the events reach to within a day, not before training's."""

    def reached(times: Timeline) -> datetime:
        last = clock(times.last[-1], calendar.timezone)
        return calendar.week_start(
            max((last + _STRADDLE - calendar.cutoff) // timedelta(weeks=1), 0)
        )

    return aligned_week(calendar, given.timeline.guess_cutoff(reached, "add --cutoff {}"))


def weeks_of(task: LogTask, given: Sources, week: int, most: int | None) -> int:
    """Return how many weeks hold every event before the cutoff, in the files and in the log."""
    if given.logs:
        before = task.calendar.week_start(week) - clock(given.timeline.first[0], task.spec.timezone)
        weeks = max(ceil(before / timedelta(weeks=1)), task.weeks + max(week, 0))
    else:
        weeks = given.light[0].values.shape[1] // task.calendar.slots
    return min(weeks, most or weeks, limits.WEEKS)


def _lacking(task: LogTask, logs: Sequence[Log]) -> list[str]:
    """Return the competition's columns that one of the files lacks, or has left empty."""
    lacking = []
    for column in [*(role for role in OPTIONAL if role in task.has), *task.store.kinds]:
        for log in logs:
            role = column if column in log.columns else ""
            own = spelled_in(log, column) if is_extra(column) else role
            if not own or _is_left_empty(task, column, log, own):
                lacking.append(column)
    return lacking


def _is_left_empty(task: LogTask, column: str, log: Log, own: str) -> bool:
    """Return whether a file has no value in a column, though the log's rows suggest it must."""
    if own in CODED or log.extra_columns.get(own[1:]) == "text":
        if len(log.distinct(own)):
            return False
    elif any(not np.isnan(part[own]).all() for part in log.parts()):
        return False
    usual = (task.store.extras if is_extra(column) else task.store).block(0)[column]
    gaps = np.isnan(usual) if task.store.kinds.get(column) in ("number", "time") else usual == 0
    # A column that is rarely filled, such as a coupon, may well be empty in a small file.
    return bool(gaps.mean() ** sum(len(part["time"]) for part in log.parts()) < _BY_CHANCE)


def _outages(
    task: LogTask, counted: EventCounts, edges: NDArray[np.int64], week: int, users: int
) -> list[Outage]:
    """Return the competition's outages that the files share, and those since its cutoff."""
    slots = task.calendar.slots
    trained = len(edges) - 1 - week * slots
    moved = (
        Outage(*np.clip(np.add(o, trained - task.weeks * slots), 0, len(edges) - 1).tolist())
        for o in task.outages
    )
    known = [o for o in moved if o.first < o.end and is_silent(counted.slot_events[0], o, slots)]
    # If the files have only a part of the users, their silence is their own.
    regulars = np.count_nonzero(task.silence(task.known(0)) <= _REGULAR_WEEKS)
    if task.spec.silent_days == "real" or users < regulars / 2:
        return known
    found = counted.outages(edges, slots)
    later = [Outage(max(first, trained), end) for first, end in found if end > trained]
    for outage in later:
        progress.say(outage_note(outage, task.calendar, week - (len(edges) - 1) // slots))
    return known + later


def with_earlier(
    task: LogTask, given: Sources, edges: NDArray[np.int64], everyone: bool
) -> Sources:
    """Add what the competition's log has of each user before their first event in the files.

    With `everyone`, add the other users too.
    """
    first, last = given.timeline.first[0], given.timeline.last[-1]
    if (short := (edges[-1] - last) / DAY) > 1:
        progress.say(f"The events end {short:.1f} days before the cutoff. That counts as silence.")
    if late := given.timeline.between(edges[-1], last + 1):
        progress.say(f"The week to predict has begun: {count(late, 'event')} in it go unused.")
    own = task.read_sources(task.folder, task.spec, task.answer, task.cache, extras=True)
    both = replace(given, logs=[*given.logs, *own.logs])
    until = np.full(len(both.users), edges[-1] if everyone else np.iinfo(np.int64).min)
    for log in given.logs:
        until[both.numbering(log)["user"].to_numpy()] = edges[-1]
    overlap = _times(both, given.logs, pl.col("time") <= own.timeline.last[-1])
    for part in (part for log in given.logs for part in both.numbered(log)):
        np.minimum.at(until, part["user"], part["time"])
    # A few late arrivals in the files do not replace all that the log has of a user since.
    replaced = np.zeros(len(until))
    for part in (part for log in own.logs for part in both.numbered(log)) if len(overlap) else ():
        np.add.at(replaced, part["user"], part["time"] >= until[part["user"]])
    repeated = np.bincount(overlap["user"], minlength=len(until))
    has_late = (repeated > 0) & (repeated < replaced / 2)
    until[has_late], late_rows = edges[-1], overlap.filter(has_late[overlap["user"].to_numpy()])

    def before(log: Log) -> Log:
        codes = pl.DataFrame({"user": (users := both.user_numbers(log))}).with_row_index("code")
        again = late_rows.join(codes, "user").select("time", user="code")
        return _Before(**vars(log), until=until[users], again=again)

    earlier = list(map(before, own.logs))
    if taken := sum(len(part["time"]) for log in earlier for part in log.parts()):
        progress.say(f"Took {count(taken, 'earlier event')} from the competition's log.")
        if (gap := (first - own.timeline.last[-1]) / DAY) > 1:
            progress.say(f"{gap:.1f} days lie between it and the files.")
    return replace(given, logs=[*given.logs, *earlier]) if taken else given


def _times(sources: Sources, logs: Sequence[Log], condition: pl.Expr) -> pl.DataFrame:
    """Return the `user` and `time` of the logs' events that meet the condition."""
    parts = (part for log in logs for part in sources.numbered(log))
    return pl.concat(
        pl.DataFrame({n: p[n] for n in ("user", "time")}).filter(condition) for p in parts
    )


def _moment(task: LogTask, cutoff: str | datetime | None) -> datetime | None:
    """Return the cutoff on the competition's clock. A date alone means that day's slot 0."""
    if isinstance(cutoff, str):
        text = cutoff.strip()
        try:
            cutoff = datetime.fromisoformat(text)
        except ValueError:
            example = task.calendar.week_start(1).isoformat()
            raise PrimetimeError(
                f'cutoff is "{text}". Expected a time such as {example}.'
            ) from None
        if len(text) <= len("2022-09-17"):
            cutoff = datetime.combine(cutoff, task.calendar.cutoff.time())
    if cutoff and cutoff.tzinfo:
        return cutoff.astimezone(zone(task.spec.timezone)).replace(tzinfo=None)
    return cutoff
