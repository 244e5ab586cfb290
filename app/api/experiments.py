"""Work out the run that a call of `oof` or `tune` asks for, and the run that it starts from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from primetime.api import ideas
from primetime.api.folders import Location, opened
from primetime.competition.task import Task
from primetime.features.engine import registry
from primetime.kinds.base import Kind
from primetime.models.training import parameters
from primetime.models.training.config import RunConfig, model_class
from primetime.models.training.earlier import config_again, earlier_run
from primetime.models.training.finding import all_runs, find_run, named_run
from primetime.models.training.runs import Run
from primetime.models.training.saved import config_of
from primetime.reports.comparison import verdict
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.jobs.choice import using
from primetime.runtime.jobs.debugging import Debugging
from primetime.runtime.user_code import plugins

DEFAULT_MODEL = "xgb"


@dataclass(frozen=True)
class Experiment:
    """The arguments that choose a run. Whatever is None comes from `like`, or is the default."""

    model: Any
    preset: str | None
    features: ideas.Ideas
    add: ideas.Ideas
    drop: ideas.Ideas
    params: Mapping[str, Any] | None
    like: str | Run | None
    seeds: int | None = None
    refit: bool | None = None

    @contextmanager
    def opened(self, folder: Location, scheduler: str | None, debug: bool) -> Iterator[Task]:
        """Open the competition, with this process as the executor if `debug` asks for that."""
        if debug and scheduler:
            raise PrimetimeError("--debug runs everything in this process. Leave out --scheduler.")
        executors = using(Debugging) if debug else nullcontext()
        with opened(folder, scheduler, self._check_names) as task, executors:
            yield task

    def config(self, task: Task) -> RunConfig:
        """Return the configuration of the run that is asked for."""
        added, dropped = (ideas.feature_sets(task, sets) for sets in (self.add, self.drop))
        return self._before_changes(task).with_features(task, added, dropped)

    def starting_point(self, task: Task, config: RunConfig) -> Run | None:
        """Return the stored run that is nearest to this one, to measure it against.

        That is `like`, or else the same run without `add` and `drop`, or else the model's default.
        """
        if earlier := self._earlier(task):
            progress.say(
                f"{earlier.name} was made on other data or other folds. Its settings are used, "
                "but its score cannot be compared."
            )
            return None
        if self.like is not None:
            return named_run(task, self.like)
        with progress.muted():
            before = self._before_changes(task)
            usual = RunConfig.of(task, config.model, preset=config.preset)
        runs = sorted(all_runs(task), key=lambda run: (run.created, run.name), reverse=True)
        # A search that found the defaults best has stored them again, under its own name.
        runs.sort(key=lambda run: "study" in run.origin.details)
        nearest = (before, replace(before, changes={}, seeds=1, refit=False), usual)
        wanted = [other.settings for other in nearest if other.settings != config.settings]
        found = next(
            (r for settings in wanted for r in runs if r.origin.settings == settings), None
        )
        if not found and before.features != config.features:
            progress.say("There is no run without this change yet, so there will be no verdict.")
        return found

    def kept_name(self, task: Task, config: RunConfig) -> str | None:
        """Return the name of `like`, if this is the same run again on today's data."""
        earlier = self._earlier(task)
        return earlier.name if earlier and earlier.origin.settings == config.settings else None

    def _earlier(self, task: Task) -> Run | None:
        """Return `like`, if it was made only on other data or other folds."""
        name = self.like.name if isinstance(self.like, Run) else self.like
        return earlier_run(task, name) if name and not find_run(task, name) else None

    def _like(self, task: Task, like: str | Run) -> RunConfig:
        earlier = self._earlier(task)
        run = earlier or named_run(task, like)
        if run.origin.kind != "model":
            raise PrimetimeError(
                f"{run.name} is not one model's run, so --like cannot start from it."
            )
        return config_again(task, run) if earlier else config_of(task, run)

    def _before_changes(self, task: Task) -> RunConfig:
        model = None if self.model is None else ideas.model_reference(task, self.model)
        features, params = ideas.feature_sets(task, self.features), self.params or {}
        preset, seeds, refit = self.preset, 1, False
        if self.like is not None:
            like = self._like(task, self.like)
            model, features = plugins.canonical(model or like.model), features or like.features
            seeds, refit = like.seeds, like.refit
            if model == like.model:
                preset = preset or like.preset
                found = model_class(task.kind, model, preset)
                params = like.changes | parameters.checked(found, params)
        return RunConfig.of(
            task,
            model or DEFAULT_MODEL,
            preset=preset,
            features=features,
            params=params,
            seeds=seeds if self.seeds is None else self.seeds,
            refit=refit if self.refit is None else self.refit,
        )

    def _check_names(self, kind: Kind) -> None:
        if ideas.is_name(self.model):
            model_class(kind, str(self.model), self.preset)
        for sets in (self.features, self.add):
            registry.checked(kind, ideas.names_among(sets), self.preset)


def say_how_it_did(task: Task, run: Run, start: Run | None) -> None:
    """Tell the user how a run did against the one that it started from, or its earlier version."""
    same = (other for other in all_runs(task) if other.origin.settings == run.origin.settings)
    earlier = [other for other in same if other.origin.inputs != run.origin.inputs]
    start = start or max(earlier, key=lambda other: other.created, default=None)
    if start and start.name != run.name:
        progress.say(verdict(task, start, run))
