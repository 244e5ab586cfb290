"""LightGBM."""

from pathlib import Path
from typing import Any

import numpy as np

from primetime.models.base import Array, Params
from primetime.models.parts import curves, devices, native
from primetime.models.parts.boosted import BINNED_ROWS, Boosted
from primetime.models.parts.tabular import Rows
from primetime.runtime import progress

_OBJECTIVES = {"binary": "binary", "squared": "l2", "poisson": "poisson", "absolute": "l1"}


class Lgbm(Boosted):
    """A LightGBM model. Trees have `leaves` leaves, or else as many as `max_depth` allows."""

    defaults = {
        **Boosted.defaults,
        "max_depth": 5,
        "min_child_weight": 40.0,
        "subsample": 1.0,
        "colsample": 0.25,
        "rounds": 160,
        "learning_rate": 0.09,
        "negatives": 2.5,
    }
    native = native.LIGHTGBM
    library = "lightgbm"
    suffix = ".txt"

    def train(self, rows: Rows, valid: Rows | None, params: Params) -> Any:
        import lightgbm

        leaves = params.get("leaves") or 2 ** min(params.get("max_depth", 1), 12)
        settings = {
            "objective": _OBJECTIVES[self.objective.loss],
            "learning_rate": params["learning_rate"],
            "num_leaves": max(leaves, 2),
            "min_sum_hessian_in_leaf": params.get("min_child_weight", 1e-3),
            "min_data_in_leaf": min(params.get("min_leaf", 20), len(rows.labels) // 8),
            "bagging_fraction": params["subsample"],
            "bagging_freq": params.get("bagging_freq", 5),
            "feature_fraction": params["colsample"],
            "lambda_l2": params["l2"],
            "max_bin": params.get("max_bin", 64) - 1,
            "extra_trees": params.get("extra_trees", False),
            "bin_construct_sample_cnt": BINNED_ROWS,
            "seed": self.seed,
            "device_type": devices.for_lightgbm(),
            # Left alone, LightGBM times both layouts and takes the faster, so results would vary.
            "force_col_wise": True,
            "deterministic": True,
            "verbosity": -1,
            **self.native_params(),
        }
        if "num_leaves" in params and params.get("max_depth") != self.defaults.get("max_depth"):
            settings["max_depth"] = params["max_depth"]
        watch = learn = lightgbm.Dataset(
            rows.matrix,
            rows.labels,
            None,
            rows.weight,
            None,
            rows.offset,
            categorical_feature=list(rows.categories) or "auto",
        )
        callbacks: list[Any] = [
            lambda _: progress.advance(1 / params["rounds"]),
            lambda now: curves.record(now.iteration + 1, now.evaluation_result_list[0][2]),
        ]
        if valid:
            watch = learn.create_valid(valid.matrix, valid.labels, valid.weight, None, valid.offset)
            callbacks.append(lightgbm.early_stopping(params["patience"], verbose=False))

        def watched(values: Array, _: Any) -> tuple[str, float, bool]:
            margin = self.objective.margin(values)
            return (
                "metric",
                self.objective.watched((valid or rows).labels, margin, self.unit),
                False,
            )

        own: Any = watched if valid and self.objective.stopping else None
        settings |= {"metric": "None"} if own else {}
        return lightgbm.train(
            settings, learn, params["rounds"], [watch], None, own, callbacks=callbacks
        )

    def margin(self, fitted: Any, matrix: Array) -> Array:
        return np.asarray(fitted.predict(matrix, raw_score=True))

    def gains(self, fitted: Any) -> Array:
        return np.asarray(fitted.feature_importance("gain"))

    def shap(self, fitted: Any, matrix: Array) -> Array:
        return np.asarray(fitted.predict(matrix, pred_contrib=True))

    def write(self, fitted: Any, path: Path) -> None:
        path.write_bytes(fitted.model_to_string().encode())

    def read(self, path: Path) -> Any:
        import lightgbm

        # On Windows, LightGBM cannot open a path that is not ASCII.
        return lightgbm.Booster(model_str=path.read_bytes().decode())
