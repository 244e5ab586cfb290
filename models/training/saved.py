"""A stored run's models and builders, loaded again to predict or explain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.folds import TEST, Sample
from primetime.competition.predictions import Predictions, aligned
from primetime.competition.task import SIDE_TABLES, Data, Task
from primetime.features import categories
from primetime.features.base import History, State
from primetime.features.engine.calls import transformed
from primetime.features.engine.registry import builder_class
from primetime.features.engine.store import FeatureSet, joined, read_state
from primetime.models.base import Array, Features, Model
from primetime.models.fitting import devices
from primetime.models.training import own_files
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import CHUNK_ROWS, ROUNDING, Runner, largest_difference
from primetime.models.training.runs import Run
from primetime.runtime.cache import changed
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.user_code import plugins


def config_of(task: Task, run: Run, unchanged: bool = False) -> RunConfig:
    """Return the run's config, with the user's files at their current locations."""
    config = RunConfig.from_json(task, run.origin.details["recipe"])
    model, *features = own_files.located(task, run, [config.model, *config.features], unchanged)
    return replace(config, model=model, features=features)


def library_of(task: Task, run: Run) -> str:
    """Return what a worker imports to apply this run. An ensemble with features has trees."""
    if run.origin.members:
        return f"xgboost on {task.spec.device}" if run.origin.details["features"] else ""
    return config_of(task, run).library(task)


def run_inputs(task: Task, config: RunConfig) -> dict[str, str]:
    """Return the digests of everything that a run with this config depends on."""
    return {part: digest(value) for part, value in Runner(task, config, "").inputs.items()}


def stale_reason(task: Task, run: Run) -> str | None:
    """Return what has changed since a model's run was made, if its code can still be found."""
    if run.origin.kind != "model":
        return None
    try:
        inputs = run_inputs(run.task_then or task, config_of(task, run))
    except PrimetimeError:
        return None
    return None if inputs == run.origin.inputs else changed(run.origin.inputs, inputs)


def first_test_rows(task: Task) -> Sample:
    """Return enough test rows to check a saved run on, in whole groups."""
    groups = task.groups(task.test.rows)
    return Sample(task.test.period, task.test.rows[np.isin(groups, groups[:CHUNK_ROWS])])


def require_same(run: Run, ids: pl.Series, found: Predictions | None, changes: str) -> None:
    """Stop unless what was `found` for these test rows is what the run predicted for them."""
    if not found or largest_difference(*aligned([found, run.predictions(TEST)], ids)[1]) > ROUNDING:
        command = "ensemble" if run.origin.members else "oof"
        raise PrimetimeError(
            f"Since {run.name} was made, {changes}, and its saved models no longer give its own "
            f"test predictions. Undo the change, or make the run again with `primetime {command}`."
        )


@dataclass(frozen=True)
class SavedFeatures:
    """Feature sets with the states that a run was trained with."""

    task: Task
    run: Run
    references: list[str]
    fitted: int

    def __call__(self, block: Data) -> Features:
        return self.joined(block, partial(self.built, block))

    def joined(self, block: Data, built: Callable[[str], Features]) -> Features:
        """Return all the sets' features of a block, each of which `built` gives."""
        sets = {plugins.short_name(reference): built(reference) for reference in self.references}
        return joined(sets) if sets else Features(block.users, {})

    def built(self, block: Data, reference: str) -> Features:
        """Return one set's features of a block. A set that refits need not be among the run's."""
        name, builder = plugins.short_name(reference), builder_class(self.task.kind, reference)
        state = self._refitted(reference, block) if builder.refits else self._states[name]
        with plugins.running_user_code(reference):
            build = partial(
                transformed,
                self._builders.setdefault(name, builder(self.run.seed)),
                state,
                name=name,
            )
            is_own = plugins.is_file(reference) and not plugins.is_idea(reference)
            return self._in_trained_shape(build, block, is_own)

    def _in_trained_shape(
        self, build: Callable[[Any], Features], block: Any, is_own: bool
    ) -> Features:
        """Build features from a history that has grown, with sequences as long as in training."""
        trained = self.task.history(self.task.test)
        if not isinstance(trained, History) or block.weeks == (weeks := trained.weeks):
            return build(block)
        whole = build(block)
        # A user's builder may make a column of each week, and those must keep their meaning.
        if (
            is_own
            and (latest := build(block.shortened(weeks))).columns.keys() < whole.columns.keys()
        ):
            return latest
        columns = {n: v[:, -weeks:] if v.ndim == 3 else v for n, v in whole.columns.items()}
        return whole.with_columns(columns)

    def categories(self, feature: str) -> list[str]:
        """Return the text of each code of a category column, and nothing for another feature."""
        name, _, column = feature.partition(".")
        return categories.texts(self._states.get(name, {}), column)

    def _refitted(self, reference: str, block: Any) -> State:
        if (reference, block.period) not in self._refits:
            found = FeatureSet(self.task, reference)
            self._refits[reference, block.period] = found.state_at(block)
        return self._refits[reference, block.period]

    @cached_property
    def _builders(self) -> dict[str, Any]:
        return {}

    @cached_property
    def _refits(self) -> dict[tuple[str, int], State]:
        return {}

    @cached_property
    def _states(self) -> dict[str, State]:
        names, folder = map(plugins.short_name, self.references), self.run.folder / "states"
        return {name: read_state(folder / name / f"week{self.fitted}") for name in names}


class Saved:
    """The saved models of one run. Loading imports the model's library, so do it in a worker.

    Its `task` has the settings that the run was made with. Take the data to predict from that.
    """

    def __init__(self, task: Task, run: Run, splits: list[str] | None = None) -> None:
        """Load the models of these splits, by default of those that predict the test set."""
        run.check_models()
        devices.choose(task.spec.device)
        task = task.with_settings(run.task_settings)
        task = task if splits else task.with_outputs(run.origin.details.get("outputs"))
        self.task, self.run, self.config = task, run, config_of(task, run, unchanged=True)
        named = [split for split in task.splits if split.name in (splits or ())]
        self.splits = named or self.config.test_splits(task)
        self.features = SavedFeatures(task, run, self.config.features, self.splits[0].train.period)

    def rows(self, block: Data) -> Features:
        """Return a block's features as the models take them."""
        return self.config.model_class.encoded(self.features(block))

    def models(self) -> list[list[Model]]:
        """Return the splits' models, in one list for each seed."""
        seeds = range(self.run.seed, self.run.seed + self.config.seeds)
        return [[self._model(seed, split.name) for split in self.splits] for seed in seeds]

    def predict(self, data: Data, ids: pl.Series) -> Predictions:
        """Return the mean of the folds' models for the data's rows, which have these ids."""
        parts = []
        with plugins.running_user_code(self.config.model):
            models = [model for folds in self.models() for model in folds]
            for block in data.blocks():
                built = cache(partial(self.features.built, block))
                features = self.config.model_class.encoded(self.features.joined(block, built))
                each = [np.asarray(model.predict(features), np.float32) for model in models]
                mean = np.asarray(np.mean(each, axis=0, dtype=np.float64), np.float32)
                parts.append(self.task.block_predictions(block, self.converted(mean), built))
        return self.task.consistent(replace(parts[0].followed_by(parts[1:]), ids=ids))

    def converted(self, values: Array) -> Array:
        """Return the models' predictions in the terms of today's metric."""
        return self.task.converted(values, self.run.task_then or self.task)

    def check_features(self) -> None:
        """Stop if today's code, side files or cleaning no longer give the stored predictions."""
        # Refreshing a side table is how its new users and titles get their rows.
        is_refreshed = run_inputs(self.task, self.config).get(
            SIDE_TABLES
        ) != self.run.origin.inputs.get(SIDE_TABLES)
        as_fitted = self.task.with_settings(self.run.task_settings)
        if not is_refreshed and (changes := stale_reason(as_fitted, self.run)):
            sample = first_test_rows(self.task)
            tested, ids = Saved(self.task, self.run), self.task.ids(sample.rows)
            try:
                found = tested.predict(tested.task.history(sample), ids)
            except (KeyError, ValueError):  # A column has come or gone.
                found = None
            require_same(self.run, ids, found, changes)

    def _model(self, seed: int, split: str) -> Model:
        params = {**self.config.params, **self.run.origin.details["params"]}
        model = self.config.model_class(params, seed, (self.run.task_then or self.task).objective)
        model.load(self.run.folder / "models" / f"seed-{seed}" / split)
        return model
