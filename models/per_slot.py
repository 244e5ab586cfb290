"""A separate XGBoost for each slot: the base models of the write-up's stack."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from primetime.models import layout
from primetime.models.base import Array, Batch, Features, Model, Params
from primetime.models.xgb import read_booster, save_booster, shap_values
from primetime.models.xgb_article import ArticleXgb, fit_plain


class PerSlot(Model):
    """One XGBoost model for each slot, which sees the user's features and those of that slot."""

    features: ClassVar[tuple[str, ...]] = ("habits", "hours")
    defaults: ClassVar[Params] = {
        **ArticleXgb.defaults,
        "max_depth": 3,
        "colsample_bytree": 0.4,
        "lambda": 20.0,
        "held_out": 0.2,
        "max_bin": 32,
    }
    library = "xgboost"
    space = ArticleXgb.space

    def matrices(self, features: Features, slots: int) -> Iterator[Array]:
        plain = layout.without_sequences(features).columns.values()
        for slot in range(slots):
            yield np.stack(
                [v if v.ndim == 1 else v[:, slot] for v in plain], axis=1, dtype=np.float32
            )

    def fit(self, data: Batch) -> None:
        held, slots = data.held_out(self.params["held_out"], self.seed), data.targets.shape[1]
        self.trees: list[Any] = [
            fit_plain(matrix, data.targets[:, slot], held, self.params, self.seed, 1 / slots)
            for slot, matrix in enumerate(self.matrices(data.features, slots))
        ]

    def predict(self, features: Features) -> Array:
        pairs = zip(self.trees, self.matrices(features, len(self.trees)), strict=True)
        return np.stack([trees.inplace_predict(matrix) for trees, matrix in pairs], axis=1)

    def contributions(self, features: Features) -> dict[str, Array]:
        names, values = layout.without_sequences(features).columns, self.shap(features)
        return {name: values[:, :, at] for at, name in enumerate(names)}

    def shap(self, features: Features) -> Array:
        """Return the SHAP values, as (users, slots, columns + 1)."""
        pairs = zip(self.trees, self.matrices(features, len(self.trees)), strict=True)
        return np.stack([shap_values(trees, matrix) for trees, matrix in pairs], axis=1)

    def save(self, folder: Path) -> None:
        for slot, trees in enumerate(self.trees):
            save_booster(trees, folder / f"slot-{slot:03}.ubj")

    def load(self, folder: Path) -> None:
        self.trees = [read_booster(file) for file in sorted(folder.glob("slot-*.ubj"))]


class ArticlePerSlot(PerSlot):
    """One XGBoost model for each slot, on every slot's count and with the write-up's parameters."""

    features = ArticleXgb.features
    defaults = ArticleXgb.defaults

    def matrices(self, features: Features, slots: int) -> Iterator[Array]:
        return repeat(layout.wide(features), slots)

    def contributions(self, features: Features) -> dict[str, Array]:
        return layout.wide_contributions(features, self.shap(features))
