"""Other files than the competition's, as a history that its saved models can read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import DAY, WEEK, Calendar, clock, zone
from primetime.competition.event_counts import EventCounts, count_events
from primetime.competition.extra_columns import spelled_in
from primetime.competition.history import History
from primetime.competition.log_task import LogTask
from primetime.competition.outages import Outage, is_silent, outage_note
from primetime.competition.reading.finding import given_files
from primetime.competition.reading.grids import Grid
from primetime.competition.reading.logs import Log, Part
from primetime.competition.reading.overlap import read_logs
from primetime.competition.sources import Sources, input_files, read_light
from primetime.competition.store import OPTIONAL, Store, write_store
from primetime.competition.timeline import Timeline
from primetime.runtime import progress
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record
from primetime.runtime.progress import count

_STRADDLE = timedelta(days=1)


@dataclass(frozen=True, eq=False)
class _Before(Log):
    """The competition's own log, for each user's code up to where the new files take over."""

    until: NDArray[np.int64]

    def parts(self) -> Iterator[Part]:
        for part in super().parts():
            kept = part["time"] < self.until[part["user"]]
            yield {role: values[kept] for role, values in part.items()}


def write_inference_data(
    task: LogTask,
    files: Sequence[Path],
    cutoff: str | datetime | None,
    out: Path,
    with_everyone: bool = False,
) -> pl.Series:
    """Fill `out` for `read_inference_data`. Return the users' ids in the order of the output.

    `with_everyone` keeps the competition's other users in the history, though none is predicted.
    """
    moment, files = _moment(task, cutoff), given_files(files)
    week = None if moment is None else aligned_week(task.calendar, moment)
    given = _read(task, files, Cache(out / "cache"))
    known = input_files(task.folder, task.spec)["events"]
    if week is None:
        own = set(map(task.cache.digest_file, files)) <= set(map(task.cache.digest_file, known))
        week = 0 if own or not given.logs else _latest_week(task.calendar, given)
    edges = task.calendar.edges(week - task.weeks, week)
    sources = _with_earlier(task, given, edges, with_everyone) if given.logs else given
    counted = count_events(sources, edges)
    new: list[Log | Grid] = [*given.logs, *given.light]
    listed = [sources.numbering(file)["user"].to_numpy() for file in new]
    users = np.unique(np.concatenate(listed))
    if not counted.events[users].any():
        raise PrimetimeError(
            f"The files have no event in the {count(task.weeks, 'week')} before "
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
    outages = _outages(task, counted, week) if task.spec.silent_days == "missing" else []
    kinds = task.store.kinds
    write_store(sources, edges, counted.events, outages, out, kinds)
    lacking = [role for role in OPTIONAL if any(role not in log.columns for log in given.logs)]
    lacking += [name for name in kinds if not all(spelled_in(log, name) for log in given.logs)]
    write_record(
        out / "newer.json", {"week": week, "users": np.sort(users).tolist(), "lacking": lacking}
    )
    start = f"{task.calendar.week_start(week):%a %Y-%m-%d %H:%M} {task.spec.timezone}"
    progress.say(f"Predicting from {start} for {count(len(users), 'user')}.")
    return sources.users["spelled"].gather(users)


def read_inference_data(task: LogTask, folder: Path) -> tuple[History, pl.Series]:
    """The history, and its users' ids."""
    record = read_record(folder / "newer.json")
    lacking, own = frozenset(record["lacking"]), task.store
    store = Store(
        folder,
        task.spec,
        record["week"],
        own.has,
        lacking,
        own.tables,
        own_names=own.names,
        id_types=own.id_types,
    )
    users = np.array(record["users"], np.int32)
    ids = store.ids.gather(users).cast(pl.String)
    return History(store, task.calendar, task.weeks, record["week"], users), ids


def aligned_week(calendar: Calendar, cutoff: datetime) -> int:
    """The models know each slot by its place in the week, so a cutoff moves by whole weeks."""
    week = round((cutoff - calendar.cutoff) / timedelta(weeks=1))
    if (nearest := calendar.week_start(week)) != cutoff:
        raise PrimetimeError(
            f"The cutoff {cutoff.isoformat()} is not aligned with the trained slots, whose weeks "
            f"begin on {calendar.cutoff:%A at %H:%M} {calendar.timezone}. "
            f"The nearest that is: --cutoff {nearest.isoformat()}"
        )
    return week


def _read(task: LogTask, files: Sequence[Path], cache: Cache) -> Sources:
    sample = task.sources().sample
    if task.spec.events:
        logs = read_logs(files, task.spec, cache, extras=True)
        return Sources(task.spec, logs, [], [], [], sample)
    light = [read_light(file, task.spec, "counts") for file in files]
    for grid in light:
        weeks, rest = divmod(grid.values.shape[1], task.calendar.slots)
        if rest or weeks < task.weeks:
            raise PrimetimeError(
                f"{grid.name} has {grid.values.shape[1]:,} slot columns. "
                f"Expected at least {task.weeks} whole weeks of {task.calendar.slots}."
            )
    return Sources(task.spec, [], [], light, [], sample)


def _latest_week(calendar: Calendar, given: Sources) -> int:
    """The last aligned cutoff that the events reach to within a day, but none before training's."""

    def reached(times: Timeline) -> datetime:
        last = clock(times.last[-1], calendar.timezone)
        return calendar.week_start(
            max((last + _STRADDLE - calendar.cutoff) // timedelta(weeks=1), 0)
        )

    return aligned_week(calendar, given.timeline.guess_cutoff(reached, "add --cutoff {}"))


def _outages(task: LogTask, counted: EventCounts, week: int) -> list[Outage]:
    """Return the competition's outages that the files share, and those since its cutoff."""
    slots, edges = task.calendar.slots, task.calendar.edges(week - task.weeks, week)
    moved = (
        Outage(*np.clip(np.subtract(o, week * slots), 0, len(edges) - 1).tolist())
        for o in task.outages
    )
    known = [o for o in moved if o.first < o.end and is_silent(counted.slot_events[0], o, slots)]
    trained = (task.weeks - week) * slots
    found = counted.outages(edges, slots)
    later = [Outage(max(first, trained), end) for first, end in found if end > trained]
    for outage in later:
        progress.say(outage_note(outage, task.calendar, week - task.weeks))
    return known + later


def _with_earlier(
    task: LogTask, given: Sources, edges: NDArray[np.int64], everyone: bool
) -> Sources:
    """Files that hold only the latest events must not make everyone look new."""
    first, last = given.timeline.first[0], given.timeline.last[-1]
    if (silent := (edges[-1] - last) / DAY) > 1:
        progress.say(f"The files end {silent:.1f} days before the cutoff.")
    if last >= edges[-1] and (late := given.timeline.between(edges[-1], last + 1)):
        progress.say(f"The week to predict has begun: {count(late, 'event')} in it go unused.")
    recent = [log for log in given.logs if _begins_late(log, edges)]
    if not recent and not everyone:
        return given
    own = Sources.read(task.folder, task.spec, task.cache, extras=True)
    both = replace(given, logs=[*given.logs, *own.logs])
    until, wanted = np.full(len(both.users), edges[-1]), np.zeros(len(both.users), bool)
    for log in given.logs:
        wanted[both.numbering(log)["user"].to_numpy()] |= log in recent
        for part in both.numbered(log):
            np.minimum.at(until, part["user"], part["time"])
    until[~wanted & ((until < edges[-1]) | (not everyone))] = edges[0]
    earlier = [_Before(**vars(log), until=until[both.user_numbers(log)]) for log in own.logs]
    if taken := sum(int((p["time"] >= edges[0]).sum()) for log in earlier for p in log.parts()):
        progress.say(f"Took {count(taken, 'earlier event')} of theirs from the competition's log.")
        if (gap := (first - own.timeline.last[-1]) / DAY) > 1:
            progress.say(f"{gap:.1f} days lie between it and the files.")
    return replace(given, logs=[*given.logs, *earlier]) if taken else given


def _begins_late(log: Log, edges: NDArray[np.int64]) -> bool:
    """Even if a few of its rows are old."""
    times = Timeline.of(part["time"] for part in log.parts())
    if not len(times.count):
        return False
    early = times.between(0, edges[0] + (edges[-1] - edges[0]) // 4)
    return bool(times.first[0] - edges[0] > WEEK / 2 or early < times.count.sum() / 20)


def _moment(task: LogTask, cutoff: str | datetime | None) -> datetime | None:
    """On the competition's clock. A date alone means that day's slot 0."""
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
