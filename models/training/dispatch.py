"""Send the features, pretrainings and fits that are not cached yet to an executor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from primetime.competition.folds import TEST, Split
from primetime.competition.loading import reopened
from primetime.features.engine import building
from primetime.features.engine.store import Entry
from primetime.models.base import Model
from primetime.models.training import in_parts
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import CHUNK_ROWS, Runner
from primetime.runtime import machine, progress
from primetime.runtime.jobs.choice import in_process
from primetime.runtime.jobs.executor import ON_ONE_THREAD, Executor, Job
from primetime.runtime.progress import count
from primetime.runtime.user_code import plugins

# With fewer rows than this, a fit is done before a second process has started.
_WORTH_ANOTHER_PROCESS = 10_000
# A fit that only corrects a pretrained model is about this many times quicker.
_CORRECTING = 5


def complete(runner: Runner, splits: Sequence[Split], executor: Executor) -> None:
    """Compute all that these splits need, so that `runner.run(splits)` only reads the cache."""
    fits = _missing_fits(runner, splits)
    seeds = _missing_pretrainings(runner)
    build_features(runner, splits if fits else [], executor)
    if not fits and not seeds:
        return
    [at_once] = executor.map(
        _plan_here, [(_address(runner), splits[0].name, len(fits), bool(seeds))]
    )
    at_once = min(at_once, len(fits))
    if seeds:
        jobs: list[Job] = [(_address(runner), seed) for seed in seeds]
        if _leaves_cores_idle(runner) and len(seeds) == 1 and min(at_once, machine.lanes()) > 1:
            # Meanwhile a second process imports the library, to be ready for the folds.
            executor.share_cores(2)
            jobs.append((_address(runner), None))
        periods = count(len(runner.pretraining_samples), "week")
        with progress.step(f"{runner.label}: pretraining on {periods}", len(jobs)):
            executor.map(_pretrain_here, jobs)
    if kept := len(runner.seeds) * len(splits) - len(fits):
        progress.say(f"{runner.label}: {count(kept, 'finished fit')} kept.")
    executor.share_cores(at_once)
    with progress.step(f"{runner.label}: {count(len(fits), 'fit')}", len(fits)):
        executor.map(_fit_here, [(_address(runner), seed, split.name) for seed, split in fits])


def side_by_side(runners: Sequence[Runner], executor: Executor, tests: bool = True) -> list[Runner]:
    """Fit several models at once, each in one process, so that `complete` finds them cached.

    Without `tests`, the fits that predict the test set are left out. Return the models that did not
    fail. The others are left for `complete`, which reports why.
    """
    task = runners[0].task
    splits = [split for split in task.splits if tests or TEST not in split.predicts]
    # Sets that are built together share the reading, so the model with most of them goes first.
    for runner in sorted(runners, key=lambda runner: -len(runner.sets)):
        build_features(runner, splits, executor)
    needs = [
        _bytes_needed(runner, splits[-1], bool(runner.pretraining_samples)) for runner in runners
    ]
    libraries = [runner.config.library(task) for runner in runners]
    executor.share_cores(_fitting_at_once(max(needs)), libraries)
    with progress.step(f"{'Fitting' if tests else 'Validating'} {_labels(runners)}", len(runners)):
        errors = executor.attempt(_all_here, [(_address(runner), tests) for runner in runners])
    return [runner for runner, error in zip(runners, errors, strict=True) if not error]


def predict_parts(runners: Sequence[Runner], executor: Executor) -> None:
    """Predict the missing parts of a test set that the fits have left, so that they are cached.

    Models of one library share a part's features, and a built-in one without any joins them. Two
    libraries in one process can crash.
    """
    groups: dict[str, list[Runner]] = {}
    libraries = [runner.config.library(runner.task) for runner in runners]
    is_own = [plugins.is_file(runner.config.model) for runner in runners]
    for runner, library, own in zip(runners, libraries, is_own, strict=True):
        groups.setdefault(library if library or own else max(libraries), []).append(runner)
    parts = [
        (library, part)
        for library, group in groups.items()
        for part in sorted({part for runner in group for part in in_parts.missing(runner)})
    ]
    if not parts:
        return
    needed = max(_bytes_needed(runner, runner.task.splits[-1], False) for runner in runners)
    at_once = 1 if any(is_own) else _fitting_at_once(needed)
    executor.share_cores(at_once, [library for library, _ in parts])
    jobs = [(list(map(_address, groups[library])), part) for library, part in parts]
    with progress.step(f"Predicting with {_labels(runners)}", len(jobs)):
        executor.map(_part_here, jobs)


def build_features(runner: Runner, splits: Sequence[Split], executor: Executor) -> None:
    """Build the features that these splits need and the cache lacks."""
    samples = [
        (sample, split.train.period)
        for split in splits
        for sample in (*split.pooled, split.train, *runner.predicts(split).values())
    ]
    periods = [(sample.period, at) for sample, at in samples if sample.built_with is None]
    apart = [(sample, at) for sample, at in samples if sample.built_with is not None]
    pretraining = runner.pretraining_samples if _missing_pretrainings(runner) else []
    building.build(runner.sets, executor, periods, pretraining, apart)


def attempt_split(runners: Sequence[Runner], split: Split, executor: Executor) -> list[Any]:
    """Fit one split for several runners side by side. Return each one's error, or None."""
    return executor.attempt(_split_here, [(_address(runner), split.name) for runner in runners])


def _labels(runners: Sequence[Runner]) -> str:
    return ", ".join(runner.label for runner in runners)


def _leaves_cores_idle(runner: Runner) -> bool:
    return ON_ONE_THREAD in runner.config.model_class.library


def _lacks(runner: Runner, entry: Entry) -> bool:
    return not runner.task.cache.has(entry.name, entry.inputs)


def _missing_fits(runner: Runner, splits: Sequence[Split]) -> list[tuple[int, Split]]:
    pairs = ((seed, split) for seed in runner.seeds for split in splits)
    return [pair for pair in pairs if _lacks(runner, runner.fitted_entry(*pair))]


def _missing_pretrainings(runner: Runner) -> list[int]:
    seeds = runner.seeds if runner.pretraining_samples else []
    return [seed for seed in seeds if _lacks(runner, runner.pretrained_entry(seed))]


def _address(runner: Runner) -> Job:
    return runner.task.address, runner.config.as_json(), runner.label


def _runner(address: Job) -> Runner:
    task, config, label = address
    return Runner(found := reopened(*task), RunConfig.from_json(found, config), label)


def _named(runner: Runner, name: str) -> Split:
    return next(split for split in runner.config.splits(runner.task) if split.name == name)


def _memory(runner: Runner, split: Split, pretrains: bool) -> tuple[float, float, dict[str, int]]:
    """Return a fit's fixed bytes, its bytes a row, and the rows that each parameter limits."""
    one = runner.rows(replace(split.train, rows=split.train.rows[:1]), split.train.period)
    row_bytes = sum(values.nbytes for values in one.columns.values())
    pretraining = runner.pretraining_samples if pretrains else []
    fixed, copies = runner.config.model_class.memory
    rows = {
        "pretrain_rows": sum(len(sample.rows) for sample in pretraining),
        "fit_rows": len(runner.learned_from(runner.seeds[0], split).rows),
    }
    fixed += copies * row_bytes * sum(len(sample.rows) for sample in split.pooled)
    return fixed + row_bytes * min(CHUNK_ROWS, len(split.train.rows)), copies * row_bytes, rows


def _bytes_needed(runner: Runner, split: Split, pretrains: bool) -> float:
    fixed, each, rows = _memory(runner, split, pretrains)
    return fixed + each * max(rows.values())


def _fitting_at_once(needed: float) -> int:
    """Return how many such fits may run side by side, leaving half of the memory to the user."""
    return int(machine.memory() / 2 // needed)


def _check_memory(runner: Runner, split: Split, pretrains: bool) -> None:
    """Stop if the fit needs more memory than the worker's machine has."""
    fixed, each, rows = _memory(runner, split, pretrains)
    for key, number in rows.items():
        what = f"{'Fitting' if key == 'fit_rows' else 'Pretraining'} {runner.label}"
        fix = f"It fits with `primetime oof --set {key}={{}}`."
        machine.require(f"{what} on {number:,} rows", fixed, each, number, fix)


def _plan_here(address: Job, name: str, fits: int, pretrains: bool) -> int:
    """Check and announce a run's fits, and return how many of them are worth running at once."""
    runner = _runner(address)
    split, seed = _named(runner, name), runner.seeds[0]
    _check_memory(runner, split, pretrains)
    train = runner.learned_from(seed, split)
    if train is not split.train:
        progress.say(
            f"{runner.label}: each fit draws {len(train.rows):,} of its "
            f"{len(split.train.rows):,} training rows. `--set fit_rows=0` takes them all."
        )
    announce: Callable[..., None] = runner.config.model_class.announce
    if announce is not Model.announce:
        runner.model(seed).announce(runner.batch(train, split), fits)
    rows = len(train.rows) + sum(len(sample.rows) for sample in split.pooled)
    rows //= _CORRECTING if runner.pretraining_samples and not _leaves_cores_idle(runner) else 1
    # A user's model may not expect a second copy of itself.
    if rows < _WORTH_ANOTHER_PROCESS or plugins.is_file(runner.config.model):
        return 1
    return _fitting_at_once(_bytes_needed(runner, split, False))


def _all_here(address: Job, tests: bool) -> None:
    runner = _runner(address)
    splits = [s for s in runner.config.splits(runner.task) if tests or TEST not in s.predicts]
    _check_memory(runner, splits[-1], bool(_missing_pretrainings(runner)))
    for seed, split in _missing_fits(runner, splits):
        with progress.part(1 / (len(splits) * len(runner.seeds))):
            runner.fitted(seed, split)


def _part_here(addresses: list[Job], part: int) -> None:
    in_parts.predict(list(map(_runner, addresses)), part)


def _pretrain_here(address: Job, seed: int | None) -> None:
    """Pretrain with this seed, or without one only import the model's library."""
    runner = _runner(address)
    if seed is None:
        runner.model(0).import_library()
    else:
        runner.pretrained(seed)


def _fit_here(address: Job, seed: int, name: str) -> None:
    runner = _runner(address)
    runner.fitted(seed, _named(runner, name))


def _split_here(address: Job, name: str) -> None:
    runner = _runner(address)
    split = _named(runner, name)
    _check_memory(runner, split, bool(_missing_pretrainings(runner)))
    with progress.step("The fits", quiet=True):
        for seed in runner.seeds:
            runner.fitted(seed, split)


def check_saved(runner: Runner, log: Path) -> None:
    """Try a user's saved model in a new process, where nothing is left over from its fit."""
    in_process(
        _check_saved_here, _address(runner), log=log, library=runner.config.library(runner.task)
    )


def _check_saved_here(address: Job) -> None:
    runner = _runner(address)
    runner.check_saved(runner.seeds[0], runner.task.splits[-1])
