"""Build what the cache lacks, as jobs for an executor. Sets share each block that they read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from primetime.competition.folds import Sample
from primetime.competition.loading import reopened
from primetime.competition.task import Task
from primetime.features.base import Builder
from primetime.features.engine.store import Entry, FeatureSet, sample_features
from primetime.runtime import disk, progress
from primetime.runtime.jobs.executor import Executor, Job

# Below this many events, starting more processes takes longer than the work.
_WORTH_SHARING = 50_000


def build(
    sets: Sequence[FeatureSet],
    executor: Executor,
    periods: Iterable[tuple[int, int]],
    pretraining_samples: Sequence[Sample] = (),
    apart: Sequence[tuple[Sample, int]] = (),
) -> None:
    """Build all rows' features for each (period, week of the state).

    Also build those of the `pretraining_samples`, and of each sample that is built `apart`, for a
    model that is fitted at the week beside it.
    """
    if not sets:
        return
    task, periods = sets[0].task, sorted(set(periods))
    pretraining = [found for found in sets if found.builder.pretrains]
    reasons: dict[str, str] = {}

    def lacking(among: Sequence[FeatureSet], entry: Callable[[FeatureSet], Entry]) -> list[str]:
        missing = [found for found in among if found.lacks(entry(found))]
        for found in missing:
            if reason := task.cache.reason(entry(found).name, entry(found).inputs):
                reasons.setdefault(found.name, reason)
        return [found.reference for found in missing]

    states = [
        (found.reference, week)
        for found in sets
        for week in sorted(
            {period if found.builder.refits else at for period, at in periods}
            | {at for _, at in periods}
        )
        if lacking([found], lambda found: found.state_entry(week))  # noqa: B023
    ]
    blocks = [
        (references, period, fitted, number, len(block.users))
        for period, fitted in periods
        for number, block in enumerate(task.history(task.everyone(period)).blocks())
        if (references := lacking(sets, lambda found: found.block_entry(block, fitted)))  # noqa: B023
    ]
    wanted = [(pretraining, sample, 0) for sample in pretraining_samples]
    wanted += [(list(sets), sample, at) for sample, at in apart]
    drawn, planned = [], set[str]()
    for among, sample, fitted in wanted:
        entry = partial(FeatureSet.sample_entry, sample=sample, fitted=fitted)
        new = lacking([found for found in among if entry(found).name not in planned], entry)
        planned.update(entry(found).name for found in among)
        if new:
            drawn.append((new, sample.period, sample.rows.tolist(), fitted, len(sample.rows)))
    if not (states or blocks or drawn):
        return
    task.require_memory()
    for name, reason in reasons.items():
        progress.say(f"Rebuilding features {name}: {reason}.")
    names = {job[0] for job in states}.union(
        *(job[0] for job in blocks), *(job[0] for job in drawn)
    )
    # The slowest states come first, so that no core is left waiting for one at the end.
    states.sort(key=lambda job: _slowness(FeatureSet(task, job[0]).builder), reverse=True)
    first: list[Job] = [("state", *job) for job in states]
    then: list[Job] = [("block", *job) for job in _with_rows_after(blocks)]
    # Pretraining's samples fit their own states, so they need not wait for the others.
    (then if apart else first).extend(("sample", *job) for job in _with_rows_after(drawn))
    light = task.events > _WORTH_SHARING
    label = f"Features: {progress.count(len(names), 'set')}"
    with progress.step(label, len(states) + len(blocks) + len(drawn)):
        for jobs in (first, then):
            executor.map(_part_here, [(task.address, *job) for job in jobs], light)


def build_train_and_test(sets: Sequence[FeatureSet], executor: Executor, task: Task) -> None:
    """Build the train and test rows' features, but not those of a test set that goes in parts."""
    fitted = task.feature_period
    periods = [] if task.tests_in_parts else [(task.test.period, fitted)]
    if task.train.built_with is None:
        build(sets, executor, [(fitted, fitted), *periods])
    else:
        build(sets, executor, periods, apart=[(task.train, fitted)])


def _with_rows_after(jobs: Sequence[Job]) -> Iterator[Job]:
    """Replace each job's last item, its number of rows, with that of all the jobs after it."""
    left = sum(job[-1] for job in jobs)
    for *job, rows in jobs:
        left -= rows
        yield [*job, left]


def _require_disk(task: Task, built: Iterable[Entry], rows: int, rows_after: int) -> None:
    """Stop unless the rows to come fit on the disk, at the size that these `rows` have taken."""
    size = sum(task.cache.size(entry.name, entry.inputs) for entry in built)
    disk.require("Building the features", size * rows_after / max(rows, 1), task.cache.root)


def _slowness(builder: Builder[Any]) -> tuple[bool, bool]:
    return builder.seeded, "item" in builder.needs


def _part_here(address: Job, part: str, *arguments: Any) -> None:
    builds: dict[str, Callable[..., None]] = {"state": _state, "block": _block, "sample": _sample}
    builds[part](reopened(*address), *arguments)


def _state(task: Task, reference: str, period: int) -> None:
    FeatureSet(task, reference).state_folder(period)


def _block(
    task: Task, references: list[str], period: int, fitted: int, number: int, rows_after: int
) -> None:
    block = next(islice(task.history(task.everyone(period)).blocks(), number, None))
    sets = [FeatureSet(task, reference) for reference in references]
    for found in sets:
        found.block(block, fitted)
    built = (found.block_entry(block, fitted) for found in sets)
    _require_disk(task, built, len(block.users), rows_after)


def _sample(
    task: Task, references: list[str], period: int, users: list[int], fitted: int, rows_after: int
) -> None:
    sample = Sample(period, np.array(users, np.int32))
    sets = [FeatureSet(task, reference) for reference in references]
    sample_features(sets, sample, fitted)
    built = (found.sample_entry(sample, fitted) for found in sets)
    _require_disk(task, built, len(users), rows_after)
