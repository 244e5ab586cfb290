"""LightGBM and XGBoost for counts. Rounds are fixed, so that the latest rows are learned too."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from primetime.models import curves, devices
from primetime.models.base import Array, Features, Params
from primetime.models.videos.regressor import Regressor
from primetime.models.xgb import read_booster, save_booster, shap_values
from primetime.runtime import progress

if TYPE_CHECKING:
    from optuna import Trial


class Lgbm(Regressor):
    defaults: ClassVar[Params] = {
        **Regressor.defaults,
        "rounds": 600,
        "learning_rate": 0.02,
        "leaves": 20,
        "min_leaf": 20,
        "subsample": 0.8,
        "colsample": 0.3,
        "l2": 10.0,
    }

    def learn(self, matrix: Array, target: Array, weight: Array) -> Array:
        import lightgbm

        settings = {
            "objective": "l2",
            "learning_rate": self.params["learning_rate"],
            "num_leaves": max(self.params["leaves"], 2),
            "min_data_in_leaf": min(self.params["min_leaf"], len(target) // 8),
            "bagging_fraction": self.params["subsample"],
            "bagging_freq": 1,
            "feature_fraction": self.params["colsample"],
            "lambda_l2": self.params["l2"],
            "max_bin": 127,
            "device_type": devices.for_lightgbm(),
            "seed": self.seed,
            "force_col_wise": True,
            "deterministic": True,
            "verbosity": -1,
        }

        def report(now: Any) -> None:
            progress.advance(1 / self.params["rounds"])
            curves.record(now.iteration + 1, now.evaluation_result_list[0][2])

        rows = lightgbm.Dataset(matrix, target, weight=weight)
        self.trees: Any = lightgbm.train(
            settings, rows, self.params["rounds"], [rows], callbacks=[report]
        )
        return self.apply(matrix)

    def apply(self, matrix: Array) -> Array:
        return np.asarray(self.trees.predict(matrix))

    def effects(self, features: Features) -> dict[str, Array]:
        shap = self.shap(self.matrix(features)) if self.facts["columns"] else np.zeros((0, 0))
        return self.with_other_effects(features, shap)

    def shap(self, matrix: Array) -> Array:
        return np.asarray(self.trees.predict(matrix, pred_contrib=True))

    def write(self, folder: Path) -> None:
        (folder / "trees.txt").write_bytes(self.trees.model_to_string().encode())

    def read(self, folder: Path) -> None:
        import lightgbm

        self.trees = lightgbm.Booster(model_str=(folder / "trees.txt").read_bytes().decode())

    @classmethod
    def search_space(cls, trial: "Trial") -> None:
        trial.suggest_float("learning_rate", 0.005, 0.3, log=True)
        trial.suggest_int("leaves", 4, 128, log=True)
        trial.suggest_int("min_leaf", 1, 200, log=True)
        trial.suggest_float("colsample", 0.1, 1)
        trial.suggest_float("half_life", 0, 2)
        trial.suggest_float("text_alpha", 0.5, 50, log=True)


class Xgb(Lgbm):
    """Its trees are as deep as it takes to hold `leaves`."""

    defaults = {**Lgbm.defaults, "leaves": 32, "min_leaf": 10, "subsample": 0.7, "l2": 20.0}

    def learn(self, matrix: Array, target: Array, weight: Array) -> Array:
        import xgboost

        settings = {
            "eta": self.params["learning_rate"],
            "max_depth": max(self.params["leaves"] - 1, 1).bit_length(),
            "min_child_weight": min(self.params["min_leaf"], len(target) // 8),
            "subsample": self.params["subsample"],
            "colsample_bytree": self.params["colsample"],
            "lambda": self.params["l2"],
            "max_bin": 128,
            "base_score": 0,
            "device": devices.for_xgboost(),
            "seed": self.seed,
        }
        rows = xgboost.QuantileDMatrix(matrix, target, weight=weight, max_bin=128)
        losses: dict[str, Any] = {}
        self.trees = xgboost.train(
            settings,
            rows,
            self.params["rounds"],
            evals=[(rows, "train")],
            evals_result=losses,
            verbose_eval=False,
        )
        for step, error in enumerate(losses.get("train", {}).get("rmse", []), 1):
            curves.record(step, error**2)
        return self.apply(matrix)

    def apply(self, matrix: Array) -> Array:
        return np.asarray(self.trees.inplace_predict(matrix))

    def shap(self, matrix: Array) -> Array:
        return shap_values(self.trees, matrix)

    def write(self, folder: Path) -> None:
        save_booster(self.trees, folder / "trees.ubj")

    def read(self, folder: Path) -> None:
        self.trees = read_booster(folder / "trees.ubj")
