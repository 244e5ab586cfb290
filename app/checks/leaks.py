"""The leak test: change everything after the cutoff, and no feature may move."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from primetime.checks.base import Check, Finding, some
from primetime.checks.leak_probes import LeakProbes, make_probes
from primetime.competition.log.history import History
from primetime.competition.reading.finding import matching
from primetime.competition.task import Task
from primetime.competition.tasks.log_task import LogTask
from primetime.features.base import Builder, Features
from primetime.features.engine.calls import fitted, transformed
from primetime.features.engine.store import FeatureSet
from primetime.runtime import progress
from primetime.runtime.progress import count
from primetime.runtime.user_code import plugins
from primetime.runtime.user_code.side_files import side_files

_USERS = 400
ONLY_DATA = (
    "Compute from the `data` that the builder is given, at its own cutoff, and nothing else."
)


def check_leaks(task: LogTask, references: Sequence[str]) -> Check:
    """Check the feature sets for leaks, at the cutoff and at an earlier one with a known future."""
    samples = [task.known(week) for week in (0, -min(2, task.weeks - 1)) if task.weeks > -week]
    samples = [some(sample, _USERS) for sample in {s.period: s for s in samples}.values()]
    with tempfile.TemporaryDirectory(dir=task.cache.root) as scratch:
        probes = [make_probes(task, s, Path(scratch)) for s in samples if len(s.rows)]
        findings = first_faults(task, references, probes, _faults)
    summary = (
        f"{count(len(references), 'feature set')} on {count(len(samples[0].rows), task.unit)}, "
        f"with other events after each of {count(len(probes), 'cutoff')}."
    )
    return Check("Leaks", summary, findings)


def first_faults(
    task: Task,
    references: Sequence[str],
    probes: Sequence[Any],
    faults: Callable[[str, Builder[Any], Any], Iterator[Finding]],
) -> list[Finding]:
    """Return each feature set's first fault: of those that a probe shows, or else in its code."""
    findings: list[Finding] = []
    with progress.step("Leak test", len(references), quiet=True):
        for found in progress.counted(FeatureSet(task, reference) for reference in references):
            with plugins.running_user_code(found.reference):
                shown = (f for probe in probes for f in faults(found.name, found.builder, probe))
                findings += islice(chain(shown, _opened_inputs(task, found.reference)), 1)
    return findings


def _faults(name: str, builder: Builder[Any], probes: LeakProbes) -> Iterator[Finding]:
    state = fitted(builder, probes.real, name)

    def built(data: History) -> Features:
        # Which columns there are may depend on later rows' events, but no value may.
        own = (
            state
            if builder.only_chooses_columns and data.has_own_cutoffs
            else fitted(builder, data, name)
        )
        builder.states.clear()
        return transformed(builder, own, replace(data), name).rows(probes.compared)

    real = transformed(builder, state, probes.real, name).rows(probes.compared)
    if columns := moved(real, built(probes.other)):
        if unsteady := moved(real, built(probes.real)):
            yield Finding(
                f"{name}: {unsteady} changed between two builds from the same events, which "
                "would hide a leak.",
                "Draw all chance from `self.seed`, and sort after grouping.",
            )
        yield Finding(
            f"{name}: {columns} moved when only events from {probes.cutoff:%Y-%m-%d %H:%M} on "
            "were changed. It sees the future, so its scores are too good.",
            ONLY_DATA,
        )
    if probes.renumbered and (
        columns := moved(
            real.rows(probes.sources), transformed(builder, state, probes.renumbered, name)
        )
    ):
        yield Finding(
            f"{name}: {columns} differs for the same events under another user number. It depends "
            "on that number, or on a file that may hold the future.",
            ONLY_DATA,
        )


def _opened_inputs(task: Task, reference: str) -> Iterator[Finding]:
    """Yield a finding if a builder reads the input files itself, rather than through `data`.

    The probes cannot reveal such a leak unless it is by user: titles' totals move in none of them.
    """
    named = side_files(Path(reference), task.folder) if plugins.is_file(reference) else []
    for file in (file for pattern in task.spec.inputs for file in matching(task.folder, pattern)):
        if file.resolve() in named:
            what = (
                f"{plugins.short_name(reference)} opens {file.name}, where no cutoff protects it."
            )
            yield Finding(what, ONLY_DATA)


def moved(one: Features, other: Features) -> str:
    """Return the names of the features that differ between the two, as text."""

    def same(name: str) -> bool:
        shared = name in one.columns and name in other.columns
        return shared and np.allclose(one.columns[name], other.columns[name], 1e-4, 1e-5, True)

    names = [f'"{name}"' for name in {**one.columns, **other.columns} if not same(name)]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
