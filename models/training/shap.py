"""Compute the SHAP values of a tree run's predictions, with its library's own method."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from primetime.competition.folds import TEST, Sample
from primetime.competition.loading import reopened
from primetime.competition.task import Task
from primetime.features.engine.calls import stacked
from primetime.models.base import Array, Model
from primetime.models.layout import for_outputs
from primetime.models.training.finding import all_runs, named_run
from primetime.models.training.runs import Run
from primetime.models.training.saved import Saved, config_of, library_of
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.jobs.choice import in_process, meanwhile
from primetime.runtime.jobs.executor import Job


@dataclass(frozen=True)
class Attribution:
    """A run's SHAP values, as (features, users, outputs) in log odds or log counts.

    `values` holds the features themselves. `shares` has the explained runs, with their part of the
    weight of the run that was asked about. `categories` has the texts behind the codes of each
    category column.
    """

    names: list[str]
    effects: Array
    values: Array
    shares: dict[str, float]
    categories: dict[str, list[str]]

    def coverage(self, run: Run) -> str:
        trees, share = " and ".join(self.shares), sum(self.shares.values())
        if list(self.shares) == [run.name]:
            return f"These are the SHAP values of {run.name} itself."
        if not share:
            return (
                f"{run.name} has no trees, so these SHAP values cover none of it. They are those "
                f"of {trees}, the best run that has."
            )
        rest = "" if share > 0.995 else " The rest is models that have no SHAP values."
        return f"SHAP values cover {trees}: {share:.0%} of the weight of {run.name}.{rest}"


def attribute(task: Task, run: Run, sample: Sample, splits: list[str] | None) -> Attribution | None:
    """Return the SHAP values from the models of these splits, or of all folds.

    Return None if no run has trees.
    """
    weights = member_weights(task, run)
    whole = sum(map(abs, weights.values()))
    shares = {n: abs(w) / whole for n, w in weights.items() if has_trees(task, named_run(task, n))}
    if not shares:
        others = [other for other in all_runs(task) if has_trees(task, other)]
        if not others:
            return None
        shares = {max(others, key=lambda other: task.metric.sign * other.score).name: 0.0}
    effects: dict[str, Array] = {}
    values: dict[str, Array] = {}
    categories: dict[str, list[str]] = {}
    log, rows = task.home / "logs" / "explain.log", sample.rows.tolist()
    started = {
        name: meanwhile(
            partial(
                in_process,
                _attribute_here,
                *(task.address, name, sample.period, rows, splits),
                log=log,
                library=library_of(task, named_run(task, name)),
            )
        )
        for name in shares
    }
    output, ids = task.validations[0] if splits else TEST, task.ids(sample.rows)
    for name, share in shares.items():
        found = started[name]()
        placed = run.predictions(output).placer(named_run(task, name).predictions(output), ids)
        # A stack may subtract a run.
        part = np.sign(weights[name]) * share / sum(shares.values()) if share else 1
        for feature, (effect, value, texts) in found.items():
            categories |= {feature: texts} if texts else {}
            effects[feature] = effects.get(feature, 0) + part * placed(np.array(effect), 0)
            values[feature] = placed(np.array(value), np.nan)
    return Attribution(
        list(effects),
        np.stack(list(effects.values())),
        np.stack(list(values.values())),
        shares,
        categories,
    )


def member_weights(task: Task, run: Run) -> dict[str, float]:
    """Return the weight of each single model's run behind a run, through nested ensembles too."""
    found: dict[str, float] = {} if run.origin.members else {run.name: 1.0}
    for member in run.origin.members:
        for name, weight in member_weights(task, named_run(task, member)).items():
            found[name] = found.get(name, 0) + weight * run.origin.details["weights"][member]
    return found


def has_trees(task: Task, run: Run) -> bool:
    if run.origin.kind != "model":
        return False
    try:
        return (
            config_of(task, run, unchanged=True).model_class.contributions
            is not Model.contributions
        )
    except PrimetimeError:
        return False


def _attribute_here(
    address: Job, name: str, period: int, users: list[int], splits: list[str] | None
) -> dict[str, list[Any]]:
    task, chosen = reopened(*address), np.array(users, np.int32)
    saved = Saved(task, named_run(task, name), splits)
    saved.check_features()
    rows = stacked(map(saved.rows, saved.task.history(Sample(period, chosen)).blocks()), chosen)
    each = [model.contributions(rows) for folds in saved.models() for model in folds]
    columns, found = for_outputs(rows, task.objective.axis).columns, {}
    for feature in each[0]:
        effect = np.mean([effects[feature] for effects in each], axis=0)
        value = columns.get(feature, np.full(len(users), np.nan)).reshape(len(users), -1)
        if value.shape[1] not in (1, effect.shape[1]) or feature.startswith("identity."):
            value = np.full(effect.shape, np.nan)  # A text has no one value.
        found[feature] = [
            effect.tolist(),
            np.broadcast_to(value, effect.shape).tolist(),
            saved.features.categories(feature),
        ]
    return found
