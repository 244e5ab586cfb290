"""What the pipeline needs to know of a kind of competition. `primetime.kinds` has the kinds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from primetime.competition.answers.base import Answer


class KindParts(ABC):
    """The parts of a kind that features, models and ensembles are looked up in.

    Worker processes find a kind again by its `address`, so this layer imports no kind.
    """

    name: ClassVar[str]
    answer: ClassVar[Answer]
    # Feature sets by name, as "module:Class", and those that `primetime features` leaves out.
    builders: ClassVar[Mapping[str, str]]
    built_on_request: ClassVar[tuple[str, ...]] = ()
    # The feature sets that `check` builds only if a run uses them.
    slow_builders: ClassVar[tuple[str, ...]] = ()
    # Model classes by name: the default ones, and those of `--preset article`.
    models: ClassVar[Mapping[str, Any]]
    article_models: ClassVar[Mapping[str, Any]] = {}
    # The model that is the naive rule, which every other should beat.
    baseline: ClassVar[str]
    # The feature sets that the method `stack_features` uses by default.
    stacked_features: ClassVar[tuple[str, ...]] = ()
    ensemble_methods: ClassVar[tuple[str, ...]] = ("weighted", "greedy", "stack")

    @abstractmethod
    def load(self, folder: Path) -> Any:
        """Return the folder's `Task`, read and checked, or taken from the cache."""

    @abstractmethod
    def read_inference_data(self, task: Any, folder: Path) -> tuple[Any, Any]:
        """Return the data that `predict` put in `folder`, as builders see it, and its rows' ids."""

    def describe_feature(self, column: str) -> str:
        """Return what the feature "set.name" is, in words."""
        source, _, name = column.partition(".")
        return f"{name} ({source})".replace("_", " ")

    @property
    def address(self) -> str:
        return f"{type(self).__module__}:{type(self).__name__}"


def kind_at(address: str) -> Any:
    """Return the kind whose class is at "module:Class"."""
    module, name = address.split(":")
    return getattr(import_module(module), name)()
