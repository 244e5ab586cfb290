"""Let any model of yes or no predict classes: one fit for each class, against all the others."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from primetime.competition.scoring.metrics import normalised
from primetime.features.base import Array, Features

_FILE = "shares.npy"


class OneVsRest:
    """A stand-in for a model, with its methods. `make` returns a new model of yes or no."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make

    def import_library(self) -> None:
        self.make().import_library()

    def in_words(self) -> str:
        rules = Counter(model.in_words() for model in self.models.values())
        return f"for each class {'; or '.join(rule for rule, _ in rules.most_common())}"

    def announce(self, data: Any, fits: int) -> None:
        first = replace(data, targets=data.targets[:, :1])
        self.make().announce(first, fits * data.targets.shape[1])

    def fit(self, data: Any) -> None:
        self._prepare(data.targets.mean(axis=0))
        for at, model in self.models.items():
            model.fit(replace(data, targets=data.targets[:, [at]]))

    def predict(self, features: Features) -> Array:
        """Return (rows, classes) chances, which add up to 1 in each row."""
        chances = np.tile(self.shares, (len(features), 1))
        for at, model in self.models.items():
            chances[:, at] = np.reshape(model.predict(features), len(features))
        # A model that is sure and wrong must not make the log loss infinite.
        return normalised(chances.clip(1e-6))

    def contributions(self, features: Features) -> dict[str, Array]:
        """Return each feature's (rows, classes) part in each class's log odds."""
        found: dict[str, Array] = {}
        for at, model in self.models.items():
            for name, effects in model.contributions(features).items():
                found.setdefault(name, np.zeros((len(features), len(self.shares))))
                found[name][:, at] = effects[:, 0]
        return found

    def save(self, folder: Path) -> None:
        np.save(folder / _FILE, self.shares)
        for at, model in self.models.items():
            (folder / f"class-{at}").mkdir()
            model.save(folder / f"class-{at}")

    def load(self, folder: Path) -> None:
        self._prepare(np.load(folder / _FILE))
        for at, model in self.models.items():
            model.load(folder / f"class-{at}")

    def _prepare(self, shares: Array) -> None:
        """Make a model for each class, but for one that none of a fold's rows has, or all have."""
        self.shares = shares
        self.models = {at: self.make() for at, share in enumerate(shares) if 0 < share < 1}
