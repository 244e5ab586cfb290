"""From input files to the calendar, users and labels of a competition."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.answers.base import Header
from primetime.competition.calendar import Calendar
from primetime.competition.log import timeline
from primetime.competition.log.event_counts import EventCounts, count_events
from primetime.competition.log.outages import IF_REAL, Outage, find_outages, outage_note
from primetime.competition.log.sources import CutoffRules, Sources
from primetime.competition.reading.grids import Grid
from primetime.competition.spec import SPEC_FILE
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import write_record
from primetime.runtime.progress import count

# Among fewer test users, all might be new by chance.
_SURELY_NOT_ALL_NEW = 20
LabelCheck = Callable[[Sources, Calendar, EventCounts], str | None]
_NOBODY = (np.empty(0, np.int32), np.empty(0, np.uint8))


def prepare(sources: Sources, rules: CutoffRules, check: LabelCheck, out: Path) -> None:
    """Fill `out` with users.parquet, users.npz and competition.json.

    `check` stops if the labels do not fit the log, and may return a note on how well they do.
    """
    calendar = sources.calendar(rules)
    arrays: dict[str, NDArray[np.generic]] = {}
    labelled, labels = sources.stacked(sources.labels) if sources.labels else _NOBODY
    order = labelled.argsort()
    weeks = _weeks(sources, calendar)
    edges = calendar.edges(-weeks, 0)
    counted = count_events(sources, edges, labelled)
    notes = [check(sources, calendar, counted) if sources.labels else None]
    outages = []
    if sources.spec.silent_days == "missing":
        outages = counted.outages(edges, calendar.slots)
        notes += [outage_note(outage, calendar, -weeks) for outage in outages]
        if sources.labels:
            _refuse_one_silent_side(calendar, counted, outages)
    if sources.labels:
        arrays = {"labelled": labelled[order]}
        arrays |= saved_labels(labels[order], out)
    seen = counted.first_slot >= 0
    test = _test_users(sources, counted.listed, labelled)
    for role, users, files in (("train", labelled, sources.labels), ("test", test, sources.sample)):
        if (
            files
            and not seen[users].any()
            and (role == "train" or len(users) >= _SURELY_NOT_ALL_NEW)
        ):
            raise PrimetimeError(
                f'{files[0].name}: none of its users, such as "{files[0].ids[0]}", has an event '
                f"before the cutoff. Check that {SPEC_FILE} names all the files, and their ids."
            )
        if unseen := int(np.count_nonzero(~seen[users])):
            notes.append(f"Found no history for {count(unseen, f'{role} user')}.")
    arrays |= {"first_slot": counted.first_slot, "test": test, "listed": counted.listed}
    header, names = submission_form(sources, sources.spec.columns.user, sources.labels)
    record = {
        "cutoff": calendar.cutoff.isoformat(),
        "weeks": weeks,
        "outages": outages,
        "header": header,
        "names": names,
        "notes": counted.notes + [note for note in notes if note],
    }
    write_prepared(sources, counted, arrays, record, out)


def write_prepared(
    sources: Sources,
    counted: EventCounts,
    arrays: dict[str, NDArray[Any]],
    record: dict[str, Any],
    out: Path,
) -> None:
    """Write a task's own arrays and record, together with the users and their counts."""
    sources.users.select("spelled").write_parquet(out / "users.parquet")
    arrays = arrays | {"events": counted.events, "last_before": counted.last_before}
    np.savez(out / "users.npz", allow_pickle=False, **arrays)
    users = digest(sources.users["key"].to_list())
    write_record(out / "competition.json", record | {"users": users})


def saved_labels(labels: NDArray[Any], out: Path) -> dict[str, NDArray[Any]]:
    """Return numbers to store with the other arrays. Write text, which NumPy could only pickle."""
    if labels.dtype != object:
        return {"labels": labels}
    pl.DataFrame({"text": labels[:, 0].tolist()}).write_parquet(out / "labels.parquet")
    return {}


def submission_form(
    sources: Sources, id_column: str, labels: list[Grid]
) -> tuple[Header, list[str]]:
    """Return the submission's columns, and the labels' different cells."""
    names = sorted({name for grid in labels for name in grid.names})
    named = (name for grid in (*sources.sample, *labels) for name, at in grid.header if not at)
    name = next(named, getattr(sources.spec, "target", None) or sources.spec.kind)
    sample = sources.sample[0].header if sources.sample else ()
    return sources.answer.spelled(names).header(id_column, name, sources.spec, sample), names


def _weeks(sources: Sources, calendar: Calendar) -> int:
    if sources.logs:
        return timeline.history_weeks(sources.timeline, calendar, sources.spec)
    light = sources.light[0]
    weeks, rest = divmod(light.values.shape[1], calendar.slots)
    if rest:
        raise PrimetimeError(
            f"{light.name} has {light.values.shape[1]:,} slot columns. "
            f"Expected whole weeks of {calendar.slots}, up to the cutoff."
        )
    return timeline.limited_weeks(weeks, sources.spec)


def _refuse_one_silent_side(calendar: Calendar, counted: EventCounts, shared: list[Outage]) -> None:
    """Stop if the train or the test users' events alone end early, as in a file cut short."""
    weeks = counted.slot_events.shape[1] // calendar.slots
    sides = zip(("test", "train"), counted.slot_events, counted.slot_viewers, strict=True)
    for whose, events, viewers in sides:
        for outage in find_outages(events, viewers, calendar.edges(-weeks, 0), calendar.slots):
            apart = np.setdiff1d(range(*outage), [slot for span in shared for slot in range(*span)])
            others = counted.slot_viewers[int(whose == "test"), apart]
            ends_early = outage.end == len(events) and len(apart) >= calendar.slots_a_day
            if ends_early and np.median(others) > 0:
                raise PrimetimeError(
                    f"The {whose} users' log is silent {outage.span(calendar, -weeks)}, but the "
                    f"others' is not, so its file looks cut short. Get it again. {IF_REAL}"
                )


def _test_users(
    sources: Sources, listed: NDArray[np.bool_], labelled: NDArray[np.int32]
) -> NDArray[np.int32]:
    """Return the sample's users, or all who have no labels, in the order of the submission."""
    if sources.sample:
        return sources.numbering(sources.sample[0])["user"].to_numpy()
    test = np.setdiff1d(np.flatnonzero(listed), labelled).astype(np.int32)
    if not len(test):
        raise PrimetimeError(
            f"{SPEC_FILE}: every user has labels, so none is left to predict. Name the test users' "
            "events and sample, or remove labels to predict the next week for everyone."
        )
    return test
