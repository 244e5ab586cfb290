"""The shuffled-label test: with the users' labels shuffled, no model may beat chance."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from primetime.checks.base import Check, Finding, some
from primetime.checks.ranking import within_slots
from primetime.competition.folds import OOF, Sample, assign_folds, fold_splits
from primetime.competition.loading import reopened
from primetime.competition.task import Task
from primetime.features.base import Array
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import Runner
from primetime.runtime import progress
from primetime.runtime.jobs.choice import in_process
from primetime.runtime.jobs.executor import Job
from primetime.runtime.user_code import plugins

_USERS, _FOLDS, _DEVIATIONS = 2000, 3, 4.5


def _shuffled(plain: Task) -> Task:
    """Return the same task with its labels shuffled, for the usual runner to train on."""
    fixed = not plain.targets_vary
    train = plain.train if fixed else some(plain.train, _USERS)
    rows = plain.everyone(train.period) if fixed else train
    dealt = np.random.default_rng(1).permutation(plain.targets(rows))

    def targets(self: Task, sample: Sample) -> Array:
        if fixed or sample.period == train.period:
            return dealt.take(np.searchsorted(rows.rows, sample.rows), axis=0)
        return plain.targets(sample)

    if fixed:
        splits = [split for split in plain.splits if OOF in split.predicts]
    else:
        splits = fold_splits(train, assign_folds(len(train.rows), _FOLDS, 0), {})
    changes = {"__module__": __name__, "targets": targets, "train": train, "splits": splits}
    changes["objective"] = plain.objective
    own = {field.name: getattr(plain, field.name) for field in fields(plain)}
    task: Task = type("Shuffled", (type(plain),), changes)(**own | {"for_tuning": not fixed})
    return task


def check_shuffled(task: Task, configs: Sequence[RunConfig]) -> Check:
    """Check that no model beats chance when the labels are shuffled."""
    scores, findings = [], []
    for config in configs:
        name, log = plugins.short_name(config.model), task.home / "logs" / "check.log"
        with progress.step(f"Shuffled labels: {name}", 1, quiet=True):
            auc, spread = in_process(
                _shuffled_here,
                task.address,
                config.as_json(),
                log=log,
                library=config.library(task),
            )
        scores.append(f"{auc:.3f} for {name}")
        if auc - 0.5 > max(_DEVIATIONS * spread, 0.005):
            findings.append(
                Finding(
                    f"{name} scores {auc:.3f} on labels that were dealt out at random, where "
                    f"chance stays under {0.5 + _DEVIATIONS * spread:.3f}. The labels of the fold "
                    "that is scored reach it.",
                    "Keep nothing between fits, in a global, a class attribute or a file: learn "
                    "from the `data` of `fit` alone. Believe none of its scores until this passes.",
                )
            )
    among = "within each output" if task.labels.shape[1] > 1 else "of high against low labels"
    summary = f"out-of-fold AUC {among} is {', '.join(scores)}; chance is 0.5."
    return Check("Shuffled labels", summary, findings)


def _shuffled_here(address: Job, config_json: dict[str, Any]) -> tuple[float, float]:
    task = _shuffled(reopened(*address))
    config = RunConfig.from_json(task, config_json)
    with progress.step("The fits", quiet=True):
        outcome = Runner(task, config, config.name).run(task.splits)
    # For counts, the question is whether the upper half can be told from the lower.
    middle = 0 if task.objective.loss == "binary" else np.median(task.labels)
    truth = task.labels > middle if middle < task.labels.max() else task.labels == middle
    return within_slots(truth, outcome.predictions[OOF].values)
