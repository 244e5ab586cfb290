"""From input files to the calendar, users and labels of a competition."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import Calendar, slot_names
from primetime.competition.log import timeline
from primetime.competition.log.agreement import check_labels
from primetime.competition.log.event_counts import EventCounts, count_events
from primetime.competition.log.outages import IF_REAL, Outage, find_outages, outage_note
from primetime.competition.log.sources import Sources
from primetime.competition.spec import SPEC_FILE
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import write_record
from primetime.runtime.progress import count

# Among fewer test users, all might be new by chance.
_SURELY_NOT_ALL_NEW = 20
_NOBODY = (np.empty(0, np.int32), np.empty(0, np.uint8))


def prepare(sources: Sources, out: Path) -> None:
    """Fill `out` with users.parquet, users.npz and competition.json."""
    calendar = sources.calendar()
    arrays: dict[str, NDArray[np.generic]] = {}
    labelled, labels = sources.stacked(sources.labels) if sources.labels else _NOBODY
    order, by_slot = labelled.argsort(), sources.spec.answers == "slots"
    weeks = _weeks(sources, calendar)
    edges = calendar.edges(-weeks, 0)
    with ThreadPoolExecutor(1) as thread:
        agreement = thread.submit(lambda: check_labels(sources, calendar) if by_slot else None)
        counted = count_events(sources, edges, labelled)
        notes = [agreement.result()]
    outages = []
    if sources.spec.silent_days == "missing":
        outages = counted.outages(edges, calendar.slots)
        notes += [outage_note(outage, calendar, -weeks) for outage in outages]
        if sources.labels:
            _refuse_one_silent_side(calendar, counted, outages)
        if sources.labels and by_slot:
            _refuse_silent_labels(sources, calendar, counted, labels)
    if sources.labels:
        arrays = {"labelled": labelled[order]}
        # Lists of titles are text, which NumPy could only pickle.
        if labels.dtype == object:
            pl.DataFrame({"titles": labels[order, 0].tolist()}).write_parquet(
                out / "labels.parquet"
            )
        else:
            arrays["labels"] = labels[order]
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
    sources.users.select("spelled").write_parquet(out / "users.parquet")
    arrays |= {
        "first_slot": counted.first_slot,
        "last_before": counted.last_before,
        "events": counted.events,
        "test": test,
        "listed": counted.listed,
    }
    np.savez(out / "users.npz", allow_pickle=False, **arrays)
    slots = enumerate(slot_names(calendar.slots) if by_slot else ())
    default_header = [(sources.spec.columns.user, -1), *((name, slot) for slot, name in slots)]
    record = {
        "cutoff": calendar.cutoff.isoformat(),
        "weeks": weeks,
        "outages": outages,
        "users": digest(sources.users["key"].to_list()),
        "header": sources.sample[0].header if sources.sample else default_header,
        "label_header": sources.labels[0].header if sources.labels else [],
        "notes": counted.notes + [note for note in notes if note],
    }
    write_record(out / "competition.json", record)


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


def _refuse_silent_labels(
    sources: Sources, calendar: Calendar, counted: EventCounts, labels: NDArray[np.uint8]
) -> None:
    """Stop if the label week has an outage, since only the user knows if the answers share it."""
    weeks = counted.slot_viewers.shape[1] // calendar.slots
    viewers = np.r_[counted.slot_viewers[1], labels.sum(axis=0)]
    for outage in find_outages(viewers, viewers, calendar.edges(-weeks, 1), calendar.slots):
        if outage.end - weeks * calendar.slots >= calendar.slots_a_day / 2:
            raise PrimetimeError(
                f"{sources.labels[0].name}: next to nobody is active "
                f"{outage.span(calendar, -weeks)}, so logging seems to have been down, and a model "
                "would learn that nobody watches then. If the test answers lack those days too, "
                f'set silent_days = "real" in {SPEC_FILE}. Otherwise remove labels there, to learn '
                "from whole weeks of the log."
            )


def _test_users(
    sources: Sources, listed: NDArray[np.bool_], labelled: NDArray[np.int32]
) -> NDArray[np.int32]:
    """In the order of the submission: the sample's users, or all who have no labels."""
    if sources.sample:
        return sources.numbering(sources.sample[0])["user"].to_numpy()
    test = np.setdiff1d(np.flatnonzero(listed), labelled).astype(np.int32)
    if not len(test):
        raise PrimetimeError(
            f"{SPEC_FILE}: every user has labels, so none is left to predict. Name the test users' "
            "events and sample, or remove labels to predict the next week for everyone."
        )
    return test
