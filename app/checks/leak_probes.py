"""Small copies of a competition's history, with another future or other user numbers."""

import shutil
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from primetime.competition.calendar import DAY, clock, slot_of
from primetime.competition.folds import Sample
from primetime.competition.log.history import History
from primetime.competition.log.known_ahead import is_known_ahead
from primetime.competition.log.store import OPTIONAL, Store
from primetime.competition.reading.logs import Part
from primetime.competition.rows import Rows
from primetime.competition.tasks.log_task import LogTask
from primetime.features.base import Array
from primetime.runtime.arrays import save_arrays
from primetime.runtime.files import read_record, write_record

_EVENTS, _TITLES = 40_000, 150


@dataclass(frozen=True)
class LeakProbes:
    """Copies of a history for the leak test: `real` is unchanged, and `other` has another future.

    That future begins at `cutoff`, which is that of the rows marked in `compared`. In `renumbered`,
    the user in row `n` has the events of the real user in row `sources[n]`. Listed rows have none.
    """

    real: History
    other: History
    cutoff: datetime
    compared: Array
    renumbered: History | None
    sources: Array


def make_probes(task: LogTask, sample: Sample, scratch: Path) -> LeakProbes:
    """Write the leak test's copies of this sample's history to `scratch`, and return them."""
    random, data = np.random.default_rng(0), task.history(sample).last_rows()
    users, cutoff = data.owners, int(np.quantile(data.cutoffs, 0.5, method="lower"))
    sources = np.roll(np.arange(len(users)), 1 + len(users) // 3)
    stores: dict[str, dict[str, Store]] = {"real": {}, "other": {}, "renumbered": {}}
    for name, store in {"": task.store, **task.store.logs}.items():
        edges = task.calendar.edges(store.first_week, 1)
        real = _thinned(_events(History(store, task.calendar, -store.first_week, 0, users)), random)
        versions = {
            "real": real,
            "other": _with_other_future(real, store, users, cutoff, edges, random),
        }
        if data.is_of_users:
            moved = users[sources.argsort()][np.searchsorted(users, real["user"])]
            versions["renumbered"] = real | {"user": moved}
        for version, events in versions.items():
            folder = scratch / f"{version}{sample.period}-{name}"
            stores[version][name] = _written(store, events, edges, folder)
    rows = None if data.is_of_users else _probed_rows(task, data, cutoff)

    def history(version: str) -> History:
        store = replace(stores[version].pop(""), logs=stores[version])
        if version == "renumbered":  # An id goes with its events.
            ids = task.store.ids.clone().scatter(users, task.store.ids.gather(users[sources]))
            for each in (store, *store.logs.values()):
                ids.to_frame().write_parquet(each.folder / "ids.parquet")
        numbers = np.arange(len(rows), dtype=np.int32) if rows else users
        return History(store, task.calendar, task.weeks, sample.period, numbers, _listed=rows)

    return LeakProbes(
        real=(real_history := history("real")),
        other=history("other"),
        cutoff=clock(cutoff, task.spec.timezone),
        compared=real_history.cutoffs == cutoff,
        renumbered=history("renumbered") if data.is_of_users else None,
        sources=sources,
    )


def _probed_rows(task: Any, data: History, cutoff: int) -> Rows:
    """Return a row for each user at `cutoff`, and with own cutoffs a later one that sees more."""
    rows: Rows = task.rows
    times = 1 + data.has_own_cutoffs
    chosen = np.repeat(data.users, times)
    return replace(
        rows,
        ids=rows.ids.gather(chosen),
        users=rows.users[chosen],
        bounds=[0, len(chosen)],
        lead=np.tile([data.edges[-1] - cutoff, 0], len(data.users)) if times > 1 else None,
        items=None if rows.items is None else rows.items.gather(chosen),
        columns=None if rows.columns is None else rows.columns[chosen],
    )


def _events(data: History) -> Part:
    columns = ["user", "time", *(name for name in OPTIONAL if name in data.has)]
    columns += [f"+{name}" for name in data.further_columns]
    parts = [{name: block.column(name) for name in columns} for block in data.blocks()]
    return {name: np.concatenate([part[name] for part in parts]) for name in columns}


def _with_other_future(
    events: Part, store: Store, users: Array, cutoff: int, edges: Array, random: np.random.Generator
) -> Part:
    """Replace the events from `cutoff` on, and move the later dates that earlier events hold."""
    if not len(events["time"]):
        return events
    past, size = events["time"] < cutoff, len(events["time"]) // 4 + 100
    future = {name: random.choice(values, size) for name, values in events.items()}
    future |= {"user": random.choice(users, size), "time": random.integers(cutoff, edges[-1], size)}
    other = {name: np.r_[events[name][past], future[name]] for name in events}
    for name, kind in store.kinds.items():
        if kind == "time" and not is_known_ahead(store.spec, name[1:]):
            other[name] = np.where(other[name] >= cutoff, other[name] + DAY, other[name])
    return other


def _thinned(events: Part, random: np.random.Generator) -> Part:
    """Keep some of the events, on a few of the titles. A leak shows on those as well as on all."""
    kept = random.random(len(events["time"])) < _EVENTS / max(len(events["time"]), 1)
    events = {name: values[kept] for name, values in events.items()}
    if "item" in events:
        common = np.argsort(-np.bincount(events["item"]), kind="stable")[:_TITLES]
        others = common.take(events["item"], mode="wrap").astype(events["item"].dtype)
        events["item"] = np.where(np.isin(events["item"], common), events["item"], others)
    return events


def _written(store: Store, events: Part, edges: Array, folder: Path) -> Store:
    folder.mkdir()
    folders = {store.folder, (store.extras if store.kinds else store).folder}
    for labels in (file for own in folders for file in own.glob("*.parquet")):
        shutil.copyfile(labels, folder / labels.name)
    everyone, order = len(store.ids), np.lexsort([events["time"], events["user"]])
    block = {name: values[order] for name, values in events.items()}
    block["starts"] = np.searchsorted(block.pop("user"), np.arange(everyone + 1))
    save_arrays(
        folder / "block-0", block | {"slot": slot_of(block["time"], edges).astype(np.int32)}
    )
    save_arrays(folder / "users", {"last_before": np.full(everyone, np.nan)})
    record = read_record(store.folder / "store.json")
    kinds = list(store.kinds.items())
    write_record(folder / "store.json", record | {"bounds": [0, everyone], "kinds": kinds})
    return replace(store, folder=folder, wide=None)
