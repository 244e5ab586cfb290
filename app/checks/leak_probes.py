"""Small copies of a competition's history, with another future or other user numbers."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from primetime.competition.calendar import slot_of
from primetime.competition.folds import Sample
from primetime.competition.log.history import History
from primetime.competition.log.store import OPTIONAL, Store
from primetime.competition.reading.logs import Part
from primetime.competition.tasks.log_task import LogTask
from primetime.features.base import Array
from primetime.runtime.arrays import save_arrays
from primetime.runtime.files import read_record, write_record

_EVENTS, _TITLES = 40_000, 150


@dataclass(frozen=True)
class LeakProbes:
    """Copies of a history for the leak test: `real` is unchanged, and `other` has another future.

    In `renumbered`, the user in row `n` has the events of the real user in row `sources[n]`.
    """

    real: History
    other: History
    renumbered: History
    sources: Array


def make_probes(task: LogTask, sample: Sample, scratch: Path) -> LeakProbes:
    """Write the leak test's copies of this sample's history to `scratch`, and return them."""
    random, users = np.random.default_rng(0), sample.rows
    columns = ["user", "time", *(name for name in OPTIONAL if name in task.has), *task.store.kinds]
    blocks = task.history(Sample(0, users)).blocks()
    parts = [{name: block.column(name) for name in columns} for block in blocks]
    events = {name: np.concatenate([part[name] for part in parts]) for name in columns}
    events = _thinned(events, random)
    edges = task.calendar.edges(-task.weeks, 1)
    cutoff = task.calendar.edges(sample.period, 1)[0]

    past, size = events["time"] < cutoff, len(events["time"]) // 4 + 100
    future = {name: random.choice(values, size) for name, values in events.items()}
    future |= {"user": random.choice(users, size), "time": random.integers(cutoff, edges[-1], size)}
    other = {name: np.r_[events[name][past], future[name]] for name in columns}
    sources = np.roll(np.arange(len(users)), 1 + len(users) // 3)
    renumbered = events | {"user": users[sources.argsort()][np.searchsorted(users, events["user"])]}

    def history(name: str, part: Part) -> History:
        store = _written(task, part, edges, scratch / f"{name}{sample.period}")
        if part is renumbered:  # An id goes with its events.
            ids = task.store.ids.clone().scatter(users, task.store.ids.gather(users[sources]))
            ids.to_frame().write_parquet(store.folder / "ids.parquet")
        return History(store, task.calendar, task.weeks, sample.period, users)

    probes = {"real": events, "other": other, "renumbered": renumbered}
    return LeakProbes(
        **{name: history(name, part) for name, part in probes.items()}, sources=sources
    )


def _thinned(events: Part, random: np.random.Generator) -> Part:
    """Keep some of the events, on a few of the titles. A leak shows on those as well as on all."""
    kept = random.random(len(events["time"])) < _EVENTS / max(len(events["time"]), 1)
    events = {name: values[kept] for name, values in events.items()}
    if "item" in events:
        common = np.argsort(-np.bincount(events["item"]), kind="stable")[:_TITLES]
        others = common.take(events["item"], mode="wrap").astype(events["item"].dtype)
        events["item"] = np.where(np.isin(events["item"], common), events["item"], others)
    return events


def _written(task: LogTask, events: Part, edges: Array, folder: Path) -> Store:
    folder.mkdir()
    stores = {task.store.folder, (task.store.extras if task.store.kinds else task.store).folder}
    for labels in (file for store in stores for file in store.glob("*.parquet")):
        shutil.copyfile(labels, folder / labels.name)
    everyone, order = len(task.everyone(0).rows), np.lexsort([events["time"], events["user"]])
    block = {name: values[order] for name, values in events.items()}
    block["starts"] = np.searchsorted(block.pop("user"), np.arange(everyone + 1))
    save_arrays(
        folder / "block-0", block | {"slot": slot_of(block["time"], edges).astype(np.int32)}
    )
    save_arrays(folder / "users", {"last_before": np.full(everyone, np.nan)})
    record = read_record(task.store.folder / "store.json")
    kinds = list(task.store.kinds.items())
    write_record(folder / "store.json", record | {"bounds": [0, everyone], "kinds": kinds})
    return replace(task.store, folder=folder, wide=None)
