"""LightGBM."""

from pathlib import Path
from typing import Any

import numpy as np

from primetime.models import curves, devices
from primetime.models.base import Array, Params
from primetime.models.boosted import PATIENCE, Boosted, Rows
from primetime.runtime import progress


class Lgbm(Boosted):
    defaults = {**Boosted.defaults, "max_depth": 5, "min_child_weight": 40.0, "colsample": 0.3}
    suffix = ".txt"

    def grow(self, train: Rows, valid: Rows, params: Params) -> Any:
        import lightgbm

        settings = {
            "objective": "binary",
            "learning_rate": params["learning_rate"],
            "num_leaves": 2 ** min(max(params["max_depth"], 1), 12),
            "min_sum_hessian_in_leaf": params["min_child_weight"],
            "bagging_fraction": params["subsample"],
            "bagging_freq": 5,
            "feature_fraction": params["colsample"],
            "lambda_l2": params["l2"],
            "max_bin": 63,
            "seed": self.seed,
            "device_type": devices.for_lightgbm(),
            # Left alone, LightGBM times both layouts and takes the faster, so results would vary.
            "force_col_wise": True,
            "deterministic": True,
            "verbosity": -1,
        }
        learn = lightgbm.Dataset(train.matrix, train.labels, init_score=train.offset)
        watch = learn.create_valid(valid.matrix, valid.labels, init_score=valid.offset)
        callbacks: list[Any] = [
            lightgbm.early_stopping(PATIENCE, verbose=False),
            lambda _: progress.advance(1 / params["rounds"]),
            lambda now: curves.record(now.iteration + 1, now.evaluation_result_list[0][2]),
        ]
        return lightgbm.train(settings, learn, params["rounds"], [watch], callbacks=callbacks)

    def margin(self, trees: Any, matrix: Array) -> Array:
        return np.asarray(trees.predict(np.ascontiguousarray(matrix), raw_score=True))

    def shap(self, trees: Any, matrix: Array) -> Array:
        return np.asarray(trees.predict(matrix, pred_contrib=True))

    def write(self, trees: Any, path: Path) -> None:
        path.write_bytes(trees.model_to_string().encode())

    def read(self, path: Path) -> Any:
        import lightgbm

        # On Windows, LightGBM cannot open a path that is not ASCII.
        return lightgbm.Booster(model_str=path.read_bytes().decode())
