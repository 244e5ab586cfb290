"""The leak test: change everything after the cutoff, and no feature may move."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from primetime.checks.base import Check, Finding, some
from primetime.checks.worlds import Worlds, make_worlds
from primetime.competition.history import History
from primetime.competition.reading.finding import matching
from primetime.competition.slots import SlotTask
from primetime.competition.task import Task
from primetime.features.base import Features
from primetime.features.calls import fitted, transformed
from primetime.features.registry import builder_class
from primetime.runtime import plugins, progress
from primetime.runtime.progress import count
from primetime.runtime.side_files import side_files

_USERS = 400
ONLY_DATA = (
    "Compute from the `data` that the builder is given, at its own cutoff, and nothing else."
)


def check_leaks(task: SlotTask, references: Sequence[str]) -> Check:
    """At the cutoff, and at an earlier one, whose future is in the stored history."""
    samples = [task.known(week) for week in (0, -min(2, task.weeks - 1)) if task.weeks > -week]
    samples = [some(sample, _USERS) for sample in {s.week: s for s in samples}.values()]
    findings = []
    with tempfile.TemporaryDirectory(dir=task.cache.root) as scratch:
        worlds = [make_worlds(task, s, Path(scratch)) for s in samples if len(s.users)]
        with progress.step("Leak test", len(references), quiet=True):
            for reference in progress.counted(references):
                with plugins.blamed(reference):
                    found = (f for world in worlds for f in _faults(task, reference, world))
                    findings += [
                        *filter(None, [next(found, None) or names_a_file(task, reference)])
                    ]
    summary = (
        f"{count(len(references), 'feature set')} on {count(len(samples[0].users), 'user')}, "
        f"with other events after each of {count(len(worlds), 'cutoff')}."
    )
    return Check("Leaks", summary, findings)


def _faults(task: SlotTask, reference: str, worlds: Worlds) -> Iterator[Finding]:
    name, builder = plugins.short_name(reference), builder_class(reference)(task.spec.seed)

    def built(data: History) -> Features:
        return transformed(builder, fitted(builder, data, name), replace(data), name)

    state = fitted(builder, worlds.real, name)
    real = transformed(builder, state, worlds.real, name)
    if columns := moved(real, built(worlds.other)):
        if unsteady := moved(real, built(worlds.real)):
            yield Finding(
                f"{name}: {unsteady} changed between two builds from the same events, which "
                "would hide a leak.",
                "Draw all chance from `self.seed`, and sort after grouping.",
            )
        yield Finding(
            f"{name}: {columns} moved when only events from {worlds.real.cutoff:%Y-%m-%d %H:%M} on "
            "were changed. It sees the future, so its scores are too good.",
            ONLY_DATA,
        )
    if columns := moved(
        real.rows(worlds.sources), transformed(builder, state, worlds.renumbered, name)
    ):
        yield Finding(
            f"{name}: {columns} differs for the same events under another user number. It depends "
            "on that number, or on a file that may hold the future.",
            ONLY_DATA,
        )


def names_a_file(task: Task, reference: str) -> Finding | None:
    """What is read past `data` and is not by user, such as titles' totals, moves in no world."""
    named = side_files(Path(reference), task.folder) if plugins.is_file(reference) else []
    for file in (file for pattern in task.spec.inputs for file in matching(task.folder, pattern)):
        if file.resolve() in named:
            what = (
                f"{plugins.short_name(reference)} opens {file.name}, where no cutoff protects it."
            )
            return Finding(what, ONLY_DATA)
    return None


def moved(one: Features, other: Features) -> str:
    def same(name: str) -> bool:
        shared = name in one.columns and name in other.columns
        return shared and np.allclose(one.columns[name], other.columns[name], 1e-4, 1e-5, True)

    names = [f'"{name}"' for name in {**one.columns, **other.columns} if not same(name)]
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
