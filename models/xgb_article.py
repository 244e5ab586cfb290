"""The write-up's XGBoost: a row a user, every slot's count as a column, and 28 outputs."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from primetime.models.base import Array, Batch, Features, Model, Params, Space
from primetime.models.layout import wide, wide_contributions
from primetime.models.xgb import boost, read_booster, save_booster, shap_values

_OURS = ("rounds", "patience", "held_out", "fit_rows")


def fit_plain(
    matrix: Array, labels: Array, held: Array, params: Params, seed: int, share: float = 1
) -> Any:
    """Train XGBoost with `params` under its own names, stopping early on the `held` rows."""
    import xgboost

    settings = {name: value for name, value in params.items() if name not in _OURS}
    # XGBoost refuses to start from a mean of exactly 0 or 1, as in a slot that nobody used.
    start = ((labels[~held].sum(axis=0) + 0.5) / (np.count_nonzero(~held) + 1)).tolist()
    train, valid = (xgboost.DMatrix(matrix[rows], labels[rows]) for rows in (~held, held))
    settings |= {"seed": seed, "base_score": start}
    return boost(settings, train, valid, params["rounds"], params["patience"], share)


class ArticleXgb(Model):
    """The write-up's XGBoost model, which predicts all slots from one wide table."""

    features = ("slot_counts",)
    library = "xgboost"
    memory = (0.3e9, 5)
    defaults: ClassVar[Params] = {
        "eta": 0.1,
        "max_depth": 5,
        "subsample": 0.8,
        "colsample_bytree": 0.8,
        "lambda": 1.0,
        "alpha": 0.0,
        "rounds": 1000,
        "patience": 10,
        "held_out": 0.3,
    }
    space: ClassVar[Space] = {
        "eta": (0.02, 0.3, "log"),
        "max_depth": (1, 8),
        "subsample": (0.5, 1.0),
        "colsample_bytree": (0.1, 1.0),
        "lambda": (0.1, 300.0, "log"),
        "alpha": (0.0, 10.0),
    }

    def fit(self, data: Batch) -> None:
        held = data.held_out(self.params["held_out"], self.seed)
        self.trees = fit_plain(wide(data.features), data.targets, held, self.params, self.seed)

    def predict(self, features: Features) -> Array:
        return np.asarray(self.trees.inplace_predict(wide(features)))

    def contributions(self, features: Features) -> dict[str, Array]:
        return wide_contributions(features, shap_values(self.trees, wide(features)))

    def save(self, folder: Path) -> None:
        save_booster(self.trees, folder / "trees.ubj")

    def load(self, folder: Path) -> None:
        self.trees = read_booster(folder / "trees.ubj")
