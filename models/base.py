"""What a model is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from primetime.competition.scoring.objectives import BINARY, CLASS, Objective
from primetime.features.base import Array, Features
from primetime.models.one_vs_rest import OneVsRest
from primetime.runtime.attributes import load_attributes, save_attributes

if TYPE_CHECKING:
    from optuna import Trial

__all__ = ["Array", "Batch", "Features", "Model", "Params"]

Params = Mapping[str, Any]

# For each parameter to search: (low, high), (low, high, "log"), (low, high, step) or a list.
Space = Mapping[str, tuple[Any, ...] | list[Any]]
# After pretraining, the label week is only a correction, so cap its rows. KKTV's folds have fewer.
FIT_ROWS = 60_000


@dataclass(frozen=True)
class Batch:
    """The rows that a model learns from.

    Attributes
    ----------
    features : Features
        The rows' features.
    targets : numpy.ndarray
        The (rows, outputs) answers.
    period : numpy.ndarray
        The period that each row's answers are from.
    forecast : bool
        Whether the model will predict a later period. Whatever is peculiar to this one, such as a
        holiday, should then not be carried over.
    selection_bias : numpy.ndarray
        The task's measure of that name, for the rows of earlier periods.
    groups : numpy.ndarray, optional
        A number for each row. Rows that share one are held out together. By default it is
        `features.users`.

    Examples
    --------
    >>> features = Features(np.arange(2), {"events": np.array([10.0, 3.0])})
    >>> data = Batch(features, targets=np.array([[1], [0]]), period=np.zeros(2))
    >>> len(data.rows(np.array([True, False])))
    1
    """

    features: Features
    targets: Array
    period: Array
    forecast: bool = False
    selection_bias: Array = field(default_factory=lambda: np.zeros(1))
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def users(self) -> Array:
        """Return a number for whose each row is: its `groups`, or else its features' users."""
        return self.features.users if self.groups is None else self.groups

    def rows(self, chosen: Array | slice) -> "Batch":
        return Batch(
            self.features.rows(chosen),
            self.targets[chosen],
            self.period[chosen],
            self.forecast,
            np.broadcast_to(self.selection_bias, len(self))[chosen],
            self.users[chosen],
        )

    def with_features(self, features: Features) -> "Batch":
        return replace(self, features=features)

    def held_out(self, share: float, seed: int) -> Array:
        """Return a (rows,) mask of a random share of the users, to hold out for early stopping."""
        users, place = np.unique(self.users, return_inverse=True)
        chosen: Array = np.random.default_rng(seed).permutation(len(users)) < max(
            share * len(users), 1
        )
        return chosen[place]


class Model(ABC):
    """The base class of models, which fit one fold and predict.

    Define `fit` and `predict`. A model never sees the fold loop, nor the labels it is scored on.

    Parameters
    ----------
    params : dict
        The `defaults`, with the user's changes.
    seed : int
        The seed for whatever the model draws at random.
    objective : Objective, default BINARY
        What the task asks for, such as probabilities or numbers.

    Attributes
    ----------
    features : tuple of str
        The default feature sets.
    defaults : dict
        Every parameter, with its default. With a positive `pretrain_rows` among them, the runner
        calls `pretrain` once, saves the model, and loads that into each fold's model before `fit`.
    space : dict
        The range of each parameter that `tune` searches.
    memory : tuple of float
        A fit takes about `memory[0]` bytes, plus `memory[1]` times the size of its rows' features.

    Examples
    --------
    >>> class Mean(Model):
    ...     def fit(self, data):
    ...         self.mean = data.targets.mean(axis=0)
    ...
    ...     def predict(self, features):
    ...         return np.tile(self.mean, (len(features), 1))
    >>> features = Features(np.arange(2), {"events": np.array([10.0, 3.0])})
    >>> data = Batch(features, targets=np.array([[1], [0]]), period=np.zeros(2))
    >>> model = Mean({}, seed=0)
    >>> model.fit(data)
    >>> model.predict(features).tolist()
    [[0.5], [0.5]]
    """

    features: ClassVar[tuple[str, ...]] = ("habits",)
    defaults: ClassVar[Params] = {}
    space: ClassVar[Space] = {}
    # The library's own parameters, by any of their names. They are in `params` only if given.
    native: ClassVar[Mapping[str, str]] = {}
    # The values that work, for those of them that take a word.
    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    library: ClassVar[str] = ""
    # Whether it takes category columns as codes. Other models get a flag for each common value.
    reads_categories: ClassVar[bool] = False
    # Whether it scores each output alone, and so can predict fewer than it learned from.
    takes_fewer_outputs: ClassVar[bool] = False
    memory: ClassVar[tuple[float, float]] = (0.3e9, 3)

    def __new__(
        cls, params: Any = None, seed: Any = 0, objective: Any = BINARY, *_: Any, **__: Any
    ) -> Any:
        """Return the model, or for classes a wrapper that fits one such model for each class."""
        if getattr(objective, "axis", None) == CLASS:
            return OneVsRest(lambda: cls(params, seed, replace(objective, axis=None)))
        return super().__new__(cls)

    def __init__(self, params: Params, seed: int, objective: Objective = BINARY) -> None:
        self.params, self.seed, self.objective = params, seed, objective

    @classmethod
    def variant(cls, **attributes: Any) -> type[Self]:
        """Return this model with other class attributes, as a kind of competition sets it up."""
        return type(cls.__name__, (cls,), {"__module__": cls.__module__, **attributes})

    def native_params(self) -> dict[str, Any]:
        """Return the parameters that were given for the library itself, by its own names."""
        own = self.native.keys() - self.defaults.keys() - {"rounds", "patience"}
        return {name: value for name, value in self.params.items() if name in own}

    @classmethod
    def encoded(cls, features: Features) -> Features:
        """Return the features with their category columns in the form that this model takes."""
        return features if cls.reads_categories else features.one_hot()

    @classmethod
    def longer(cls, params: Params) -> Params:
        """Return the changes to `params` that train longer, which `run --budget` may try."""
        return {}

    def in_words(self) -> str:
        """Return what a fitted naive rule does, as a clause that begins with "it"."""
        return ""

    def import_library(self) -> None:
        """Import what a fit needs, in a process that would otherwise only wait for its turn."""

    def announce(self, data: Batch, fits: int) -> None:
        """Tell the user anything worth knowing before `fits` fits on data like this begin."""

    def pretrain(self, data: Batch) -> None:
        """Learn from earlier periods."""

    @abstractmethod
    def fit(self, data: Batch) -> None: ...

    @abstractmethod
    def predict(self, features: Features) -> Array:
        """Return the (rows, outputs) predictions for these features."""

    def contributions(self, features: Features) -> dict[str, Array]:
        """Return each feature's (rows, outputs) SHAP values, if the model's library gives them."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        """Save the model's attributes, without pickle.

        Arrays, numbers, containers, frames and scikit-learn estimators are kept. Override this and
        `load` to keep anything else, such as a Keras network.
        """
        given = ("params", "seed", "objective")
        save_attributes({n: value for n, value in vars(self).items() if n not in given}, folder)

    def load(self, folder: Path) -> None:
        vars(self).update(load_attributes(folder))

    @classmethod
    def search_space(cls, trial: "Trial") -> None:
        """Suggest the parameters by their own names, in ranges that hold the defaults."""
        suggest(trial, cls.space)


def suggest(trial: "Trial", space: Space) -> None:
    """Draw each parameter of the space. A range of two integers gives an integer."""
    for name, choices in space.items():
        if isinstance(choices, list):
            trial.suggest_categorical(name, choices)
            continue
        low, high, *more = choices
        scale: dict[str, Any] = (
            {"log": True} if more == ["log"] else dict(zip(["step"], more, strict=False))
        )
        whole = isinstance(low, int) and isinstance(high, int)
        (trial.suggest_int if whole else trial.suggest_float)(name, low, high, **scale)
