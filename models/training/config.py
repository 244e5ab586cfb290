"""Everything that is chosen about a run, checked before any work begins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from primetime.competition.folds import TEST, Split
from primetime.competition.kind import KindParts
from primetime.competition.task import Task
from primetime.features.engine.registry import OWN_DATA, checked, is_article, lacking, possible
from primetime.models.base import Model, Params
from primetime.models.training import parameters
from primetime.runtime import progress
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.user_code import plugins

DEFAULT, REFIT = "default", "refit"


def model_class(kind: KindParts, reference: str, preset: str | None = None) -> type[Model]:
    """Return the kind's model of this name, or the one in a user's file."""
    found: type[Model] = plugins.find(reference, Model, kind.models, "model")
    if is_article(preset):
        if plugins.canonical(reference) not in kind.article_models:
            raise PrimetimeError(
                f"{plugins.short_name(reference)} has no article preset. "
                f"These models do: {', '.join(kind.article_models) or 'none'}."
            )
        found = plugins.find(reference, Model, kind.article_models, "model")
    return found


@dataclass(frozen=True)
class RunConfig:
    """A run's configuration. `changes` holds only the parameters that differ from the defaults."""

    model: str
    preset: str
    features: list[str]
    changes: dict[str, Any]
    seeds: int
    default_features: bool
    kind: KindParts
    refit: bool = False

    @classmethod
    def of(
        cls,
        task: Task,
        model: str,
        *,
        preset: str | None = None,
        features: Sequence[str] | None = None,
        params: Params | None = None,
        seeds: int = 1,
        refit: bool = False,
    ) -> "RunConfig":
        model, preset, kind = plugins.canonical(model), (preset or DEFAULT).lower(), task.kind
        found = model_class(kind, model, preset)
        # A built-in model names the sets of every kind that it serves.
        is_mine = plugins.is_file(model)
        own = [n for n in found.features if n in kind.builders or (is_mine and n not in OWN_DATA)]
        own = [name for name in own if name not in task.unusual_sets] or own
        usual = possible(task, checked(kind, own, preset), tell=not features)
        chosen = possible(task, checked(kind, features, preset)) if features else usual
        if not chosen:
            raise PrimetimeError("No feature set is left. Choose others with --features.")
        if seeds < 1:
            raise PrimetimeError(f"seeds is {seeds}. Expected 1 or more.")
        changes = parameters.changes(found, parameters.checked(found, params or {}))
        # Where a single fit predicts the test set anyway, that is the refit.
        refit = refit and sum(TEST in split.predicts for split in task.splits) > 1
        same = set(chosen) == set(usual)
        return cls(model, preset, usual if same else chosen, changes, seeds, same, kind, refit)

    def with_features(
        self, task: Task, add: Sequence[str] = (), drop: Sequence[str] = ()
    ) -> "RunConfig":
        """Return this config without the sets in `drop`, and with those in `add`.

        An added set takes the place of one with the same name.
        """
        if not add and not drop:
            return self
        sets = {plugins.short_name(reference): reference for reference in self.features}
        for given in drop:
            spellings = (given.strip(), plugins.short_name(plugins.canonical(given)))
            if not (name := next((name for name in spellings if name in sets), None)):
                raise unknown("feature set to drop", given, sets)
            del sets[name]
        added = checked(self.kind, add, self.preset)
        for reference in added:
            name = plugins.short_name(reference)
            if lack := lacking(task, reference):
                raise PrimetimeError(f"{name} cannot be added: the data has no {lack}.")
            if sets.get(name, reference) != reference:
                progress.say(f"The new {name} replaces the earlier one. Rename it to keep both.")
            sets[name] = reference
        if not sets:
            raise PrimetimeError("No feature set is left. Drop fewer, or add another.")
        with progress.muted():
            usual = RunConfig.of(task, self.model, preset=self.preset, features=[*sets.values()])
        return replace(self, features=usual.features, default_features=usual.default_features)

    def splits(self, task: Task) -> list[Split]:
        """Return the fits of this run: the task's, and with `refit` one on all training rows."""
        return task.splits + (self.test_splits(task) if self.refit else [])

    def test_splits(self, task: Task) -> list[Split]:
        """Return the fits whose mean is the run's prediction for the test set."""
        usual = [split for split in task.splits if TEST in split.predicts]
        if not self.refit:
            return usual
        return [replace(usual[0], name=REFIT, train=task.train, predicts={TEST: task.test})]

    @classmethod
    def from_json(cls, task: Task, stored: Mapping[str, Any]) -> "RunConfig":
        return cls(**{**stored, "kind": task.kind})

    @property
    def model_class(self) -> type[Model]:
        return model_class(self.kind, self.model, self.preset)

    def library(self, task: Task) -> str:
        """Return what a worker imports for this model, and for which device it sets that up."""
        return self.model_class.library and f"{self.model_class.library} on {task.spec.device}"

    @property
    def defaults(self) -> dict[str, Any]:
        return parameters.defaults_of(self.model_class)

    @property
    def params(self) -> dict[str, Any]:
        return {**self.model_class.defaults, **self.changes}

    @property
    def settings(self) -> dict[str, Any]:
        """Return what the user chose, which outlives a change of defaults or a moved folder."""
        return {
            "model": plugins.stem(self.model) + (".py" if plugins.is_file(self.model) else ""),
            "preset": self.preset,
            "features": None if self.default_features else list(map(plugins.stem, self.features)),
            "params": self.changes,
            "seeds": self.seeds,
            **({REFIT: True} if self.refit else {}),
        }

    @property
    def name(self) -> str:
        """Return the run's default name: the model's, extended for settings of the user's own."""
        name = plugins.short_name(self.model) + (
            "" if self.preset == DEFAULT else f"-{self.preset}"
        )
        for idea in [*filter(plugins.is_idea, self.features)][-1:]:
            name = f"{name[:30]}+{plugins.short_name(idea)[:30]}"
        plain = self.default_features and not self.changes and self.seeds == 1 and not self.refit
        plain = plain and not plugins.is_idea(self.model)
        shadows = plugins.is_file(self.model) and name in self.kind.models
        return name if plain and not shadows else f"{name}-{digest(self.settings)[:6]}"

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "kind": self.kind.name}
