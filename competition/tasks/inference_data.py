"""Other files than the competition's, as a history that its saved models can read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.answers.slots import read_light
from primetime.competition.calendar import DAY, slot_of
from primetime.competition.log.event_counts import EventCounts, count_events
from primetime.competition.log.extra_columns import is_extra, spelled_in
from primetime.competition.log.history import History
from primetime.competition.log.outages import Outage, is_silent, outage_note
from primetime.competition.log.sources import Sources, input_files
from primetime.competition.log.store import OPTIONAL, Store, write_store
from primetime.competition.reading.finding import given_files
from primetime.competition.reading.grids import Grid
from primetime.competition.reading.logs import CODED, Log, Part
from primetime.competition.reading.overlap import read_logs
from primetime.competition.tasks.inference_cutoff import Period, cutoff_to_predict, moved
from primetime.competition.tasks.log_task import LogTask
from primetime.runtime import progress
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record
from primetime.runtime.progress import count

_REGULAR_WEEKS, _BY_CHANCE = 2, 0.001


@dataclass(frozen=True, eq=False)
class _Before(Log):
    """The competition's own log, for each user's code up to where the new files take over.

    They do so only within their `spans` of time. `again` has the `user` code and the `time` of
    other events that the new files hold too.
    """

    until: NDArray[np.int64]
    spans: Sequence[tuple[float, float]]
    again: pl.DataFrame

    def parts(self) -> Iterator[Part]:
        for part in super().parts():
            kept = ~_is_replaced(part, self.until, self.spans)
            if len(self.again):
                own = pl.DataFrame({n: part[n] for n in self.again.columns}, self.again.schema)
                kept &= ~own.to_struct().is_in(self.again.to_struct().implode()).to_numpy()
            yield {role: values[kept] for role, values in part.items()}


def _is_replaced(
    part: Part, until: NDArray[np.int64], spans: Sequence[tuple[float, float]]
) -> NDArray[np.bool_]:
    times = part["time"]
    inside = np.any([(first <= times) & (times <= last) for first, last in spans], axis=0)
    return np.asarray(inside & (times >= until[part["user"]]))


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
    own = input_files(task.folder, task.spec)
    files = given_files(files) or own["events"] or own["history"]
    given = read_given(task, files, Cache(out / "cache"))
    moment = cutoff_to_predict(task, given, files, cutoff)
    period = Period.at(task, given, moment, most_weeks or task.spec.history_weeks)
    everyone = with_everyone or task.takes_any_cutoff or bool(task.spec.active_within)
    sources = with_earlier(task, given, period, everyone) if given.logs else given
    counted = count_events(sources, period.edges)
    new: list[Log | Grid] = [*given.logs, *given.light]
    users = np.unique(np.concatenate([sources.numbering(file)["user"].to_numpy() for file in new]))
    users, who = _listed(task, sources, counted, period, users)
    if (counted.first_slot[users] < 0).all():
        raise PrimetimeError(
            f"The files have no event before {moment:%Y-%m-%d %H:%M}. Give another --cutoff."
        )
    for note in counted.notes if sources is given else ():
        progress.say(note)
    write_history(task, given, sources, counted, period, np.sort(users), out)
    if (span := task.spec.active_within) and not sources.sample:
        users, who = _keep_active(task, out), f"those with an event in the {span} before it"
    start = f"{moment:%a %Y-%m-%d %H:%M} {task.spec.timezone}"
    progress.say(f"Predicting from {start} for {count(len(users), 'user')}: {who}.")
    return sources.users["spelled"].gather(users)


def _listed(
    task: LogTask, sources: Sources, counted: EventCounts, period: Period, in_files: NDArray[Any]
) -> tuple[NDArray[Any], str]:
    """Return the users to predict, in the order of the output, and who they are in words."""
    sample = sources.numbering(sources.sample[0])["user"].to_numpy() if sources.sample else None
    is_trained = period.cutoff == task.calendar.cutoff
    if sources.logs and (task.takes_any_cutoff or (task.spec.active_within and sample is None)):
        # At the labels' own cutoff, files are a way to ask about other users than the test's.
        is_list = not (task.spec.labels and is_trained)
        if sample is not None and (is_list or np.isin(in_files, sample).any()):
            return sample, "those of the sample"
        if is_list:
            return np.flatnonzero(counted.first_slot >= 0), "everyone who is known by then"
    elif sample is not None and is_trained:
        # The test users' files stand for all test users, those without any event too.
        active = task.ids(np.intersect1d(task.test.rows, task.known(0).rows))
        if active.is_in(sources.users["spelled"].gather(in_files).implode()).all():
            return np.r_[
                sample, np.setdiff1d(in_files, sample)
            ], "those of the sample and the files"
    return in_files, "those in the files"


def _keep_active(task: LogTask, out: Path) -> NDArray[Any]:
    """Leave only the users who meet `active_within` to be predicted, and return them."""
    data = read_history(task, out)[1]
    if not len(users := data.users[data.is_active()]):
        raise PrimetimeError(
            f"Nobody has an event in the {task.spec.active_within} before "
            f"{data.cutoff:%Y-%m-%d %H:%M}. Name the newer events, or give another --cutoff."
        )
    write_record(out / "newer.json", read_record(out / "newer.json") | {"users": users.tolist()})
    return users


def write_history(
    task: LogTask,
    given: Sources,
    sources: Sources,
    counted: EventCounts,
    period: Period,
    rows: NDArray[Any],
    out: Path,
    outages: list[Outage] | None = None,
) -> None:
    """Store the `sources` and the further logs up to the period, for these rows to be predicted."""
    if outages is None:
        outages = _outages(task, counted, period, len(rows))
    sizes, last_before = counted.events, counted.last_before
    write_store(sources, period.edges, sizes, last_before, outages, out, task.store.kinds)
    for log in task.further_logs:
        (folder := out / f"log-{log.name}").mkdir()
        kinds = task.store.logs[log.name].kinds
        log.write(sources.users["spelled"], period.calendar, period.stored, folder, kinds)
    record = {
        "calendar": period.calendar.cutoff.isoformat(),
        "week": period.week,
        "weeks": period.weeks,
        "users": rows.tolist(),
        "lacking": _lacking(task, given.logs),
    }
    write_record(out / "newer.json", record)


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
    calendar = moved(task.calendar, datetime.fromisoformat(record["calendar"]))
    return store, History(store, calendar, record["weeks"], record["week"], users)


def read_inference_data(task: LogTask, folder: Path) -> tuple[History, pl.Series]:
    """Return the history that `write_inference_data` put in `folder`, and its users' ids."""
    data = read_history(task, folder)[1]
    return data, data.ids.cast(pl.String)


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


def _outages(task: LogTask, counted: EventCounts, period: Period, users: int) -> list[Outage]:
    """Return the competition's outages that the files share, and those since its cutoff."""
    edges, slots, own = period.edges, task.calendar.slots, task.calendar.edges(-task.weeks, 0)
    trained = int(slot_of(own[-1:], edges)[0])
    spans = (Outage(*slot_of(own[list(span)], edges).clip(0).tolist()) for span in task.outages)
    known = [o for o in spans if o.first < o.end and is_silent(counted.slot_events[0], o, slots)]
    # If the files have only a part of the users, their silence is their own.
    regulars = np.count_nonzero(task.silence(task.known(0)) <= _REGULAR_WEEKS)
    if task.spec.silent_days == "real" or users < regulars / 2:
        return known
    found = counted.outages(edges, slots)
    later = [Outage(max(first, trained), end) for first, end in found if end > trained]
    for outage in later:
        progress.say(outage_note(outage, period.calendar, period.stored.start))
    return known + later


def with_earlier(task: LogTask, given: Sources, period: Period, everyone: bool) -> Sources:
    """Add what the competition's log has of each user before their first event in the files.

    With `everyone`, add the other users too. A list and its outcome also get what the log has
    of the times that no file covers.
    """
    edges, last = period.edges, given.timeline.last[-1]
    own = task.read_sources(task.folder, task.spec, task.answer, task.cache, extras=True)
    spans, end = [(-np.inf, np.inf)], last
    if everyone and (task.takes_any_cutoff or period.ahead):
        # A file that the log has since outgrown must not hide what its users did afterwards.
        timelines = (replace(given, logs=[log]).timeline for log in given.logs)
        spans = [(times.first[0], times.last[-1]) for times in timelines]
        end = max(last, own.timeline.last[-1])
    if (short := (edges[-1] - end) / DAY) > 1:
        progress.say(f"The events end {short:.1f} days before the cutoff.")
    if late := given.timeline.between(edges[-1], last + 1):
        progress.say(f"The time to predict has begun: {count(late, 'event')} in it go unused.")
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
        np.add.at(replaced, part["user"], _is_replaced(part, until, spans))
    repeated = np.bincount(overlap["user"], minlength=len(until))
    has_late = (repeated > 0) & (repeated < replaced / 2)
    until[has_late], late_rows = edges[-1], overlap.filter(has_late[overlap["user"].to_numpy()])

    def before(log: Log) -> Log:
        codes = pl.DataFrame({"user": (users := both.user_numbers(log))}).with_row_index("code")
        again = late_rows.join(codes, "user").select("time", user="code")
        return _Before(**vars(log), until=until[users], spans=spans, again=again)

    earlier = list(map(before, own.logs))
    if taken := sum(len(part["time"]) for log in earlier for part in log.parts()):
        progress.say(f"Took {count(taken, 'earlier event')} from the competition's log.")
        if (gap := (given.timeline.first[0] - own.timeline.last[-1]) / DAY) > 1:
            progress.say(f"{gap:.1f} days lie between it and the files.")
    return replace(given, logs=[*given.logs, *earlier]) if taken else given


def _times(sources: Sources, logs: Sequence[Log], condition: pl.Expr) -> pl.DataFrame:
    """Return the `user` and `time` of the logs' events that meet the condition."""
    parts = (part for log in logs for part in sources.numbered(log))
    return pl.concat(
        pl.DataFrame({n: p[n] for n in ("user", "time")}).filter(condition) for p in parts
    )
