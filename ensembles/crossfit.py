"""Make a run of an ensemble. No fold's labels are used for the weights that it is scored with."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from primetime.competition.folds import TEST, Sample
from primetime.competition.loading import reopened
from primetime.competition.predictions import Predictions, aligned
from primetime.competition.task import Task
from primetime.ensembles.base import Ensembler, Members, Setting
from primetime.features.base import Features
from primetime.features.engine import building
from primetime.features.engine.registry import checked, possible
from primetime.features.engine.store import FeatureSet, joined
from primetime.models.training import own_files
from primetime.models.training.finding import all_runs, compared, named_run
from primetime.models.training.runner import CHUNK_ROWS
from primetime.models.training.runs import BLEND, Origin, Run
from primetime.models.training.storing import place_for, save_run
from primetime.models.training.train import free_name
from primetime.runtime import machine, progress
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.jobs.choice import executor, in_process
from primetime.runtime.jobs.executor import Job
from primetime.runtime.user_code import plugins

_FEWEST_ROWS = 20
METHODS = {
    "weighted": "primetime.ensembles.weighted:Weighted",
    "rank": "primetime.ensembles.rank:Rank",
    "greedy": "primetime.ensembles.greedy:Greedy",
    "stack": "primetime.ensembles.stack:Stack",
    "stack_features": "primetime.ensembles.stack_features:StackFeatures",
}


def candidates(task: Task) -> list[Run]:
    """Return an ensemble's default members: every run on this data that is not an ensemble.

    With a costly test set the naive rule is left out, since it adds little where data is plenty.
    """
    runs = [run for run in all_runs(task) if run.origin.kind != "ensemble"]
    if task.has_costly_test:
        return [run for run in runs if run.origin.settings.get("model") != task.kind.baseline]
    return runs


def combine(
    task: Task,
    method: str = "weighted",
    *,
    runs: Sequence[str] | None = None,
    weights: Mapping[str, float] | None = None,
    features: Sequence[str] | None = None,
    name: str | None = None,
    deadline: float | None = None,
) -> Run:
    """Return the ensemble's run, which is fitted again only if its members have changed."""
    method = plugins.canonical(method)
    ensembler_class = method_class(task, method)
    if weights:
        _check_weights(weights, ensembler_class, method, runs)
    if features and not ensembler_class.takes_features:
        raise PrimetimeError(f"{method} uses no features. Only stack_features does.")
    chosen = {run.name: run for run in (named_run(task, n) for n in weights or runs or ())}
    members = [chosen[member] for member in sorted(chosen)] or candidates(task)
    if len(members) < (1 if ensembler_class.takes_features else 2):
        naive = " The naive rule counts only if --runs names it." if task.has_costly_test else ""
        raise PrimetimeError(
            f"An ensemble needs two runs, and has {len(members)}.{naive} `primetime oof` makes one."
        )
    stacked = task.kind.stacked_features if ensembler_class.takes_features else ()
    sets = possible(task, checked(task.kind, features or stacked))
    settings = {
        "method": method,
        "runs": sorted(chosen) or None,
        "weights": {member.lower(): float(w) for member, w in weights.items()} if weights else None,
        "features": list(map(plugins.short_name, sets)) if features else None,
    }
    usual = BLEND if method == "weighted" else method
    own = usual + (f"-{digest(settings)[:6]}" if chosen or features else "")
    name = free_name(task, name, own)
    inputs = {
        "the runs": digest([(run.name, run.digests) for run in members]),
        "the code": task.cache.digest_code(__file__, plugins.source_file(ensembler_class)),
        "the features": features_digest(task, sets),
        **{n: digest(v) for s in sets for n, v in FeatureSet(task, s).side_inputs.items()},
    }
    name, old = place_for(task, name, settings, inputs)
    if not (old and old.origin.inputs == inputs and old.is_whole(models=True)):
        _check_memory(task, members, ensembler_class)
        log = task.home / "logs" / f"{name}.log"
        if sets:
            periods = [(sample.period, task.train.period) for sample in (task.train, task.test)]
            with executor(log, deadline) as work:
                building.build([FeatureSet(task, reference) for reference in sets], work, periods)
        job = (task.address, name, settings, inputs, [run.name for run in members], sets)
        with progress.step(f"{name}: {progress.count(len(members), 'run')}", 1):
            in_process(
                combine_here,
                *job,
                log=log,
                deadline=deadline,
                library=f"xgboost on {task.spec.device}" if sets else "",
            )
    return named_run(task, name)


def combine_here(
    address: Job,
    name: str,
    settings: dict[str, Any],
    inputs: dict[str, str],
    names: list[str],
    sets: list[str],
) -> None:
    """Fit the ensemble in this process, and store its run."""
    task, began = reopened(*address), time.monotonic()
    runs = [named_run(task, member) for member in names]
    ensembler_class = method_class(task, settings["method"])
    samples = {**dict.fromkeys(task.validations, task.train), TEST: task.test}
    unions, given = {}, {}
    for output, sample in samples.items():
        unions[output], given[output] = _given(task, runs, output, sample, ensembler_class, sets)
    weights = [settings["weights"][member] for member in names] if settings["weights"] else None
    setting = Setting(task.metric, task.objective, task.spec.seed, weights)

    values = {output: np.zeros(members.predictions.shape[1:]) for output, members in given.items()}
    blendings, fitted = task.blendings(), []
    _, truth, _ = compared(task, unions[task.validations[0]])
    with tempfile.TemporaryDirectory(dir=task.cache.root) as scratch:
        for blending in blendings:
            ensembler, scored = ensembler_class(setting), blending.scores
            learned = given[task.validations[0]].rows(blending.learns)
            # The first of the folds in time has none before it, so nothing is fitted for it.
            if fits := weights or blending.tests or blending.learns.sum() >= _FEWEST_ROWS:
                with progress.step("The fit", quiet=True):
                    ensembler.fit(learned, truth[blending.learns])
            for output in task.validations if scored.any() else ():
                held = given[output].rows(scored)
                values[output][scored] = (
                    ensembler.predict(held) if fits else np.median(held.predictions, 0)
                )
            if blending.tests:
                for at in range(0, len(values[TEST]), CHUNK_ROWS):
                    some = slice(at, at + CHUNK_ROWS)
                    predicted = ensembler.predict(given[TEST].rows(some))
                    values[TEST][some] += predicted / sum(b.tests for b in blendings)
                (saved := Path(scratch) / blending.name).mkdir()
                ensembler.save(saved)
                fitted.append(ensembler.weights)
            progress.advance(1 / len(blendings))
        given.clear()  # Storing takes as much memory again.
        mean = dict(zip(names, np.mean(fitted, axis=0).tolist(), strict=True))
        used = [run for run in runs if mean[run.name]]
        seconds = time.monotonic() - began + sum(run.origin.seconds for run in used)
        details = {
            "weights": mean,
            "digests": {run.name: run.digests for run in runs},
            "features": sets,
            "seed": task.spec.seed,
            "files": own_files.noted(task, sets),
        }
        origin = Origin("ensemble", settings, inputs, [run.name for run in used], seconds, details)
        predictions = {
            output: union.with_values(
                values.pop(output).astype(np.float32).clip(*task.objective.bounds)
            )
            for output, union in unions.items()
        }
        period, built = task.train.period, [FeatureSet(task, reference) for reference in sets]
        states = {
            f"states/{found.name}/week{period}": found.state_folder(period) for found in built
        }
        save_run(task, name, origin, predictions, {"models": Path(scratch), **states})


def features_digest(task: Task, sets: Sequence[str]) -> str:
    """Return a fingerprint of the feature sets that an ensemble uses."""
    return digest([(task.data_key, task.code, FeatureSet(task, name).code) for name in sets])


def _check_memory(task: Task, members: list[Run], ensembler_class: type[Ensembler]) -> None:
    """Stop if memory cannot hold about four copies of each run's predictions as 8-byte numbers."""
    cells = members[0].predictions(task.validations[0]).values.size
    fixed = 0.3e9 + cells * (600 if ensembler_class.takes_features else 60)
    fix = "Name at most {} with `primetime ensemble --runs`."
    machine.require(f"An ensemble of {len(members)} runs", fixed, 32 * cells, len(members), fix)


def method_class(task: Task, name: str) -> type[Ensembler]:
    """Return the ensembler of this name."""
    methods = {method: METHODS[method] for method in task.kind.ensemble_methods}
    found: type[Ensembler] = plugins.find(name, Ensembler, methods, "method")
    return found


def _check_weights(
    weights: Mapping[str, float],
    ensembler_class: type[Ensembler],
    method: str,
    runs: Sequence[str] | None,
) -> None:
    if not ensembler_class.takes_weights:
        raise PrimetimeError(
            f"{method} fits its own weights. Name its members with --runs instead."
        )
    if runs:
        raise PrimetimeError("--weights names the runs already. Leave out --runs.")
    if not all(0 <= weight < np.inf for weight in weights.values()) or not sum(weights.values()):
        raise PrimetimeError("Weights must be 0 or more, and not all 0, as in xgb=0.6,cnn=0.4.")


def _given(
    task: Task,
    runs: list[Run],
    output: str,
    sample: Sample,
    ensembler_class: type[Ensembler],
    sets: list[str],
) -> tuple[Predictions, Members]:
    """Return all that the runs predict in one output, and what the ensembler is given for it."""
    union, stacked = aligned([run.predictions(output) for run in runs], task.ids(sample.rows))
    built = {s.name: s.of(sample, task.train.period) for s in (FeatureSet(task, r) for r in sets)}
    features = joined(built) if built else Features(sample.rows, {})
    return union, Members(ensembler_class.prepare(stacked), features)
