"""What a model is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from primetime.features.base import Array, Features
from primetime.models.attributes import load_attributes, save_attributes

if TYPE_CHECKING:
    from optuna import Trial

__all__ = ["Array", "Batch", "Features", "Model", "Params"]

Params = Mapping[str, Any]

PRIOR = "prior"
# After pretraining, the label week only corrects a model. This is more than KKTV's folds have.
FIT_ROWS = 60_000


@dataclass(frozen=True)
class Batch:
    """Rows to learn from: `targets` is (rows, outputs), and `period` (rows,) is each one's week.

    `forecast` says that the model will predict a later period, so that whatever is peculiar to
    this one, such as a holiday, should not be carried over. `hindsight` is `Task.hindsight` for
    the rows of earlier weeks.
    """

    features: Features
    targets: Array
    period: Array
    forecast: bool = False
    hindsight: Array = field(default_factory=lambda: np.zeros(1))

    def __len__(self) -> int:
        return len(self.targets)

    def rows(self, chosen: Array) -> "Batch":
        hindsight = np.broadcast_to(self.hindsight, len(self))[chosen]
        return Batch(
            self.features.rows(chosen),
            self.targets[chosen],
            self.period[chosen],
            self.forecast,
            hindsight,
        )

    def with_features(self, features: Features) -> "Batch":
        return replace(self, features=features)

    def held_out(self, share: float, seed: int) -> Array:
        """(rows,): True for the rows of a random share of the users, to stop early on."""
        users, place = np.unique(self.features.users, return_inverse=True)
        chosen: Array = np.random.default_rng(seed).permutation(len(users)) < max(
            share * len(users), 1
        )
        return chosen[place]


class Model(ABC):
    """Fits one fold and predicts. It never sees the fold loop, nor the labels it is scored on.

    `features` names its default feature sets, and `defaults` every parameter. With a positive
    `pretrain_rows` among them, the runner calls `pretrain` once, saves the model, and loads that
    into each fold's model before `fit`. A fit takes about `memory[0]` bytes, and `memory[1]` times
    its rows' features.
    """

    features: ClassVar[tuple[str, ...]] = ("habits",)
    defaults: ClassVar[Params] = {}
    memory: ClassVar[tuple[float, float]] = (0.3e9, 3)

    def __init__(self, params: Params, seed: int, kind: str = "slots") -> None:
        self.params, self.seed, self.kind = params, seed, kind

    @classmethod
    def usual_features(cls, kind: str) -> tuple[str, ...]:
        """Those that are not for this kind of competition are left out."""
        return cls.features

    def announce(self, data: Batch, fits: int) -> None:
        """A chance to say something before `fits` fits on data like this begin."""

    def pretrain(self, data: Batch) -> None:
        """Learn from earlier periods."""

    def prior(self, features: Features) -> Array:
        """What the pretrained model says of these rows, if that is worth working out only once.

        Where a model defines this, `fit` and `predict` may find its result in the column `PRIOR`.
        """
        raise NotImplementedError

    @abstractmethod
    def fit(self, data: Batch) -> None: ...

    @abstractmethod
    def predict(self, features: Features) -> Array:
        """(rows, outputs)."""

    def effects(self, features: Features) -> dict[str, Array]:
        """Each feature's SHAP values, (rows, outputs), where the model's library gives them."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        """Save the model's attributes, without pickle.

        Arrays, numbers, containers, frames and scikit-learn estimators are kept. Override this and
        `load` to keep anything else, such as a Keras network.
        """
        given = ("params", "seed", "kind")
        save_attributes({n: value for n, value in vars(self).items() if n not in given}, folder)

    def load(self, folder: Path) -> None:
        vars(self).update(load_attributes(folder))

    @classmethod
    def search_space(cls, trial: "Trial") -> None:
        """Suggest the parameters by their own names, in ranges that hold the defaults."""
