"""Adversarial validation: a classifier tries to tell the test rows from the train rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from primetime.checks.base import Check, Finding, some
from primetime.competition.folds import Sample
from primetime.competition.loading import reopened
from primetime.competition.scoring.metrics import pooled_auc
from primetime.competition.task import Task
from primetime.features.base import Array
from primetime.features.engine.store import FeatureSet, joined
from primetime.runtime import progress
from primetime.runtime.jobs.choice import in_process
from primetime.runtime.jobs.executor import Job

Columns = dict[str, Array]

_NAME, _USERS, _FOLDS = "Train against test", 4000, 3
# Other users of the same week should look the same. The same users a week on differ a little.
_OTHER_USERS, _ANOTHER_WEEK = 0.6, 0.75


def check_drift(task: Task, references: Sequence[str]) -> Check:
    """Check whether a classifier can tell the test rows from the train rows by their features."""
    if min(sizes := [min(len(s.rows), _USERS) for s in (task.train, task.test)]) < 10:
        return Check(_NAME, "there are under 10 test rows.", ran=False)
    with progress.step(_NAME, 1, quiet=True):
        log = task.home / "logs" / "check.log"
        auc, usual, columns = in_process(
            _drift_here,
            task.address,
            list(references),
            log=log,
            library=f"lightgbm on {task.spec.device}",
        )
    by_chance = 0.5 + 4.5 * np.sqrt((sum(sizes) + 1) / (12 * sizes[0] * sizes[1]))
    limit = max(_ANOTHER_WEEK, (1 + usual) / 2) if usual else _OTHER_USERS
    limit = max(limit, by_chance)
    summary = f"a classifier tells them apart with an AUC of {auc:.3f}; up to {limit:.2f} is usual."
    if auc <= limit:
        return Check(_NAME, summary)
    named = "; ".join(
        f"{name} ({task.kind.describe_feature(name)}), "
        f"with a mean of {train:.3g} in train and {test:.3g} in test"
        for name, train, test in columns
    )
    finding = Finding(
        f"Validation scores may not hold for the test. What differs most: {named}.",
        "Check that both have their events up to their cutoff, from the same kind of export. If "
        "the difference is real, leave those sets out with --features, and compare the runs.",
    )
    return Check(_NAME, summary, [finding])


def _drift_here(address: Job, references: list[str]) -> tuple[float, float, list[Any]]:
    """Return the classifier's AUC, a reference AUC, and the features that differ.

    Where the test period is later, the reference is the AUC between the two periods before it.
    """
    task, usual = reopened(*address), 0.0
    previous, latest = task.drift_samples()
    train, test = some(latest, _USERS), some(task.test, _USERS)
    before, after = (_columns(task, references, sample) for sample in (train, test))
    names, groups = sorted(before), task.groups(train.rows)
    if previous:
        earlier = _columns(task, references, previous := some(previous, _USERS))
        if np.array_equal(previous.rows, train.rows):
            names = [name for name in names if not _is_a_clock(earlier[name], before[name])]
        # A window that reached back before the log's start was empty, and has only just filled.
        names = [name for name in names if len(np.unique(earlier[name])) > 1] or names
        usual, _ = _separation(names, earlier, before, task.groups(previous.rows), groups)
    auc, top = _separation(names, before, after, groups, task.groups(test.rows))
    return auc, usual, [(name, _mean(before[name]), _mean(after[name])) for name in top]


def _separation(
    names: list[str], before: Columns, after: Columns, users: Array, other_users: Array
) -> tuple[float, list[str]]:
    import lightgbm

    matrix = np.column_stack([np.r_[before[name], after[name]] for name in names])
    is_test = np.arange(len(matrix)) >= len(users)
    # A user who is on both sides is in one fold.
    _, user = np.unique(np.r_[users, other_users], return_inverse=True)
    fold = np.random.default_rng(0).permutation(user.max() + 1)[user] % _FOLDS
    settings = {"objective": "binary", "num_leaves": 8, "min_data_in_leaf": 5, "lambda_l2": 10}
    settings |= {"max_bin": 63, "force_col_wise": True, "deterministic": True, "verbosity": -1}
    scores, gains = [], np.zeros(len(names))
    for own in (fold == number for number in range(_FOLDS)):
        trees = lightgbm.train(settings, lightgbm.Dataset(matrix[~own], is_test[~own]), 60)
        if np.ptp(is_test[own].astype(int)):
            scores.append(pooled_auc(is_test[own], np.asarray(trees.predict(matrix[own]))))
        gains += trees.feature_importance("gain")
    top = [names[at] for at in np.argsort(-gains)[:3] if gains[at] > gains.max() / 10]
    return float(np.mean(scores)), top


def _columns(task: Task, references: list[str], sample: Sample) -> Columns:
    """Return one number per user for each feature: its mean over slots and weeks."""
    sets = [FeatureSet(task, reference) for reference in references]
    sample = sample.apart() if task.tests_in_parts or task.has_costly_test else sample
    rows = joined({found.name: found.of(sample, task.train.period) for found in sets})
    drifting = tuple(f"{s.name}.{start}" for s in sets for start in s.builder.always_drifts)
    columns = {}
    for name, values in rows.columns.items():
        if name.startswith(drifting):
            continue
        known = np.ma.masked_invalid(values.reshape(len(values), -1).astype(np.float64))
        columns[name] = known.mean(axis=1).filled(np.nan).astype(np.float32)
    return columns


def _is_a_clock(earlier: Array, now: Array) -> bool:
    """Return whether a feature also moved one way for most users a week earlier, as tenure does."""
    step = (now - earlier)[~np.isnan(now - earlier)]
    return bool(len(step) and abs(np.sign(step).mean()) > 0.5)


def _mean(values: Array) -> float:
    return float(np.nanmean(values)) if (~np.isnan(values)).any() else float("nan")
