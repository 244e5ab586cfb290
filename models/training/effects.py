"""How far groups of features move each row's prediction, for any model and any number of rows.

Trees give their SHAP values. Any other model predicts again with one group set to its typical
values, which comes to the same for a linear model.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from primetime.competition.folds import TEST, Sample
from primetime.competition.log.history import History
from primetime.competition.task import Task
from primetime.features.base import CATEGORY
from primetime.features.engine.calls import stacked
from primetime.models.base import Array, Features, Model
from primetime.models.training.runs import Run
from primetime.models.training.saved import Saved
from primetime.models.training.shap import has_trees
from primetime.runtime.user_code import plugins

# So many rows show what is usual.
_USUAL_ROWS = 500
# A long list is explained by fewer of the folds' models, which differ little.
_ROWS_TIMES_MODELS = 100_000


@dataclass(frozen=True)
class Asked:
    """The rows to explain, in a form that a worker can be sent.

    They are those in the `folder` that `predict` wrote, or else these `rows` of the competition.
    `split` names the model that held them out. Without it, the test set's models are meant.
    """

    folder: str | None = None
    period: int = 0
    rows: list[int] | None = None
    split: str | None = None

    @classmethod
    def test_set(cls, task: Task) -> "Asked":
        return cls(period=task.test.period, rows=task.test.rows.tolist())

    @classmethod
    def one(cls, task: Task, row: int) -> "Asked":
        """Return a test row, or else a train row with the split that held it out."""
        if row in task.test.rows:
            return cls(period=task.test.period, rows=[row])
        return cls(None, task.train.period, [row], task.split_for(task.validations[0], row).name)

    @property
    def sample(self) -> Sample:
        return Sample(self.period, np.array(self.rows, np.int32))

    @property
    def splits(self) -> list[str] | None:
        return [self.split] if self.split else None

    def history(self, task: Task) -> tuple[History, pl.Series]:
        """Return the rows' history, and their ids as their predictions have them."""
        if self.folder:
            data, ids = task.kind.read_inference_data(task, Path(self.folder))
            return cast(History, data), ids
        return cast(History, task.history(self.sample)), task.ids(self.sample.rows)

    def output(self, task: Task) -> str:
        """Return the name of a run's stored predictions that have the competition's rows."""
        return task.validations[0] if self.split else TEST


def usual_rows(task: Task) -> Asked:
    """Return some rows to compare with: the test set's, or without any the train set's."""
    sample, split = (task.test, None) if len(task.test.rows) else (task.train, task.splits[0].name)
    rows = np.random.default_rng(0).permutation(sample.rows)[:_USUAL_ROWS]
    return Asked(None, sample.period, np.sort(rows).tolist(), split)


def block_effects(
    task: Task, run: Run, asked: Asked, group_of: Callable[[str], str]
) -> Iterator[tuple[dict[str, Array], pl.DataFrame]]:
    """Yield each group's (rows, outputs) effects, and the features that have one value a row.

    First come the `usual_rows`, whose mean effects are 0, and then each block of the asked rows.
    Effects are in the model's margin. This loads the model's library, so call it in a worker.
    """
    saved = Saved(task, run, asked.splits)
    saved.check_features()
    data, others = asked.history(saved.task)[0], usual_rows(task).history(saved.task)[0]
    usual = stacked(map(saved.features, others.blocks()), others.users)
    encoded, is_trees = saved.config.model_class.encoded, has_trees(task, run)
    typical = {name: _median(values) for name, values in encoded(usual).columns.items()}
    with plugins.running_user_code(saved.config.model):
        models = [model for folds in saved.models() for model in folds]
        models = models[: max(_ROWS_TIMES_MODELS // len(data.users), 1)]

        def effects(features: Features) -> dict[str, Array]:
            rows, found = encoded(features), dict[str, Array]()
            for model in models:
                parts = (
                    model.contributions(rows).items()
                    if is_trees
                    else _swapped(model, rows, typical, group_of, task.objective.margin)
                )
                for group, part in ((group_of(name), part) for name, part in parts):
                    found[group] = found.get(group, 0) + part / len(models)
            return found

        of_usual = effects(usual)
        means = {group: values.mean(axis=0) for group, values in of_usual.items()}
        yield {g: of_usual[g] - means[g] for g in means}, _values(saved, usual)
        for features in map(saved.features, data.blocks()):
            found = effects(features)
            yield {g: found[g] - means[g] for g in means}, _values(saved, features)


def _swapped(
    model: Model,
    rows: Features,
    typical: dict[str, Array],
    group_of: Callable[[str], str],
    margin: Callable[[Array], Array],
) -> Iterator[tuple[str, Array]]:
    """Yield a feature of each group, and how far the margins fall if the group is made typical."""

    def margins(changed: list[str]) -> Array:
        same = {n: np.repeat(typical[n][None], len(rows), axis=0) for n in changed}
        predicted = model.predict(rows.with_columns({**rows.columns, **same}))
        return margin(np.asarray(predicted, float).reshape(len(rows), -1))

    groups: dict[str, list[str]] = {}
    for name in rows.columns:
        groups.setdefault(group_of(name), []).append(name)
    own = margins([])
    return ((names[0], own - margins(names)) for names in groups.values())


def _median(values: Array) -> Array:
    """Return the middle one of the rows' values. Missing ones count, as the highest."""
    return np.asarray(np.sort(values, axis=0)[len(values) // 2])


def _values(saved: Saved, features: Features) -> pl.DataFrame:
    """Return the features with one value a row, and categories as their text."""
    columns = []
    for name, values in features.with_axes(1).items():
        column = pl.Series(name, values.astype(float), nan_to_null=True)
        if name.endswith(CATEGORY) and (texts := saved.features.categories(name)):
            column = pl.Series(name, texts).gather(column.cast(pl.Int64))
        columns.append(column)
    return pl.DataFrame(columns)
