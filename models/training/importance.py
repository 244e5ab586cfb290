"""How much each feature matters to a run, on rows that its model was not trained on."""

import numpy as np
import polars as pl

from primetime.competition.folds import Sample
from primetime.competition.loading import reopened
from primetime.competition.task import Task
from primetime.features.engine.calls import stacked
from primetime.models.base import Features
from primetime.models.training.finding import named_run
from primetime.models.training.runs import Run
from primetime.models.training.saved import Saved, library_of
from primetime.models.training.shap import attribute, has_trees
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.jobs.choice import in_process
from primetime.runtime.jobs.executor import Job
from primetime.runtime.user_code import plugins

_CELLS = 10_000


def importances(task: Task, run: Run) -> pl.DataFrame:
    """Return each `feature` with its `importance`, largest first.

    For trees that is the mean size of its SHAP values. For other models it is how much the loss
    rises when the feature is shuffled.
    """
    split = next(s for s in reversed(task.splits) if task.validations[0] in s.predicts)
    held = split.predicts[task.validations[0]]
    rows = np.random.default_rng(0).permutation(held.rows)[: _CELLS // task.labels.shape[1] + 1]
    sample = Sample(held.period, np.sort(rows))
    if run.origin.kind == "model" and not has_trees(task, run):
        progress.say("The importance is how much the loss rises when a feature is shuffled.")
        job = (task.address, run.name, split.name, sample.period, sample.rows.tolist())
        log = task.home / "logs" / "importance.log"
        sizes = in_process(_shuffled_here, *job, log=log, library=library_of(task, run))
    else:
        found = attribute(task, run, sample, [split.name])
        if not found or not any(found.shares.values()):
            raise PrimetimeError(
                f"{run.name} is not one model's run, and has no trees in it. Name a model's run."
            )
        progress.say(f"The importance is the mean size of the SHAP values. {found.coverage(run)}")
        sizes = dict(zip(found.names, np.abs(found.effects).mean(axis=(1, 2)), strict=True))
    table = pl.DataFrame({"feature": list(sizes), "importance": list(map(float, sizes.values()))})
    return table.sort("importance", "feature", descending=[True, False])


def _shuffled_here(
    address: Job, name: str, split: str, period: int, users: list[int]
) -> dict[str, float]:
    task, sample = reopened(*address), Sample(period, np.array(users, np.int32))
    saved = Saved(task, named_run(task, name), [split])
    saved.check_features()
    task = saved.task
    rows = stacked(map(saved.rows, task.history(sample).blocks()), sample.rows)
    truth, order = task.truth(sample), np.random.default_rng(0).permutation(len(rows))
    with plugins.running_user_code(saved.config.model):
        model = saved.models()[0][0]

        def loss(features: Features) -> float:
            return task.metric.loss(truth, saved.converted(model.predict(features)))

        usual = loss(rows)
        return {
            feature: loss(rows.with_columns({**rows.columns, feature: values[order]})) - usual
            for feature, values in rows.columns.items()
        }
