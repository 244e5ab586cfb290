"""Everything that is chosen about a run, checked before any work begins."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from primetime.competition.kind import KindParts
from primetime.competition.task import Task
from primetime.features.registry import checked, is_article, possible
from primetime.models.base import Model, Params
from primetime.runtime import plugins
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError, unknown

# The runner reads these, so every model has them.
_ANY_MODEL = {"fit_rows": 0}


DEFAULT = "default"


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
    ) -> "RunConfig":
        model, preset, kind = plugins.canonical(model), (preset or DEFAULT).lower(), task.kind
        found = model_class(kind, model, preset)
        # A built-in model names the sets of every kind that it serves.
        own = [n for n in found.features if n in kind.builders or plugins.is_file(model)]
        usual = possible(task, checked(kind, own, preset), tell=not features)
        chosen = possible(task, checked(kind, features, preset)) if features else usual
        if not chosen:
            raise PrimetimeError("No feature set is left. Choose others with --features.")
        if seeds < 1:
            raise PrimetimeError(f"seeds is {seeds}. Expected 1 or more.")
        defaults = {**_ANY_MODEL, **found.defaults}
        typed = {key: _typed(key, value, defaults) for key, value in (params or {}).items()}
        changes = {key: value for key, value in typed.items() if value != defaults[key]}
        same = set(chosen) == set(usual)
        return cls(model, preset, usual if same else chosen, changes, seeds, same, kind)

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
        return {**_ANY_MODEL, **self.model_class.defaults}

    @property
    def params(self) -> dict[str, Any]:
        return {**self.model_class.defaults, **self.changes}

    @property
    def settings(self) -> dict[str, Any]:
        """Return what the user chose, which stays the same if defaults change or the folder
        moves.
        """
        return {
            "model": plugins.short_name(self.model)
            + (".py" if plugins.is_file(self.model) else ""),
            "preset": self.preset,
            "features": None
            if self.default_features
            else list(map(plugins.short_name, self.features)),
            "params": self.changes,
            "seeds": self.seeds,
        }

    @property
    def name(self) -> str:
        """Return the run's default name: the model's name, extended if the settings are not
        default.
        """
        name = plugins.short_name(self.model) + (
            "" if self.preset == DEFAULT else f"-{self.preset}"
        )
        plain = self.default_features and not self.changes and self.seeds == 1
        shadows = plugins.is_file(self.model) and name in self.kind.models
        return name if plain and not shadows else f"{name}-{digest(self.settings)[:6]}"

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "kind": self.kind.name}


def _typed(key: str, value: Any, defaults: Params) -> Any:
    """Convert `value`, which may be text from the command line, to the type of the default."""
    if key not in defaults:
        raise unknown("parameter", key, defaults)
    kind, typed = type(defaults[key]), value.item() if hasattr(value, "item") else value
    if isinstance(value, str) and kind is not str:
        try:
            typed = (
                float(value) if kind in (int, float) else tomllib.loads(f"v = {value.lower()}")["v"]
            )
        except ValueError:
            typed = value
    number = type(typed) in (int, float) and math.isfinite(typed)
    if number and (kind is float or (kind is int and typed == int(typed))):
        typed = kind(typed)
    if (type(typed) is not kind and defaults[key] is not None) or (kind is float and not number):
        expected = {int: "a whole number", float: "a number", bool: "true or false"}.get(
            kind, "a value"
        )
        raise PrimetimeError(f'{key} is "{value}". Expected {expected}, such as {defaults[key]}.')
    if number and typed < 0 <= (defaults[key] or 0):
        raise PrimetimeError(f"{key} is {value}. Expected 0 or more, such as {defaults[key]}.")
    return typed
