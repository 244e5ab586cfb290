"""LightGBM."""

from pathlib import Path
from typing import Any

import numpy as np

from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.models.base import Array, Params
from primetime.models.fitting import devices
from primetime.models.fitting.stopping import EarlyStopping
from primetime.models.tabular import native
from primetime.models.tabular.boosted import BINNED_ROWS, Boosted
from primetime.models.tabular.learner import Rows
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError

_OBJECTIVES = {"binary": "binary", "squared": "l2", "poisson": "poisson", "absolute": "l1"}
_USUAL_LEAVES = 31


class Lgbm(Boosted):
    """A LightGBM model. Trees have `leaves` leaves, or else as many as `max_depth` allows.

    A `max_depth` of 0 is no limit, and leaves LightGBM's own number of leaves.
    """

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
    choices = native.LIGHTGBM_CHOICES
    native = native.LIGHTGBM
    library = "lightgbm"
    suffix = ".txt"

    def __init__(self, params: Params, seed: int, objective: Objective = BINARY) -> None:
        for name in ("monotone_constraints", "linear_tree"):
            if params.get(name) and objective.loss == "absolute":
                raise PrimetimeError(f"LightGBM has no {name} for the metric mae. Leave it out.")
        super().__init__(params, seed, objective)

    def train(self, rows: Rows, valid: Rows | None, params: Params) -> Any:
        import lightgbm

        depth = params.get("max_depth", 0)
        leaves = params.get("leaves") or (2 ** min(depth, 12) if depth > 0 else _USUAL_LEAVES)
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
            **self.library_params(rows),
        }
        if "num_leaves" in params:
            settings["max_depth"] = depth
        if native.uses_goss(params):
            settings |= {"bagging_fraction": 1, "bagging_freq": 0}
        watch = learn = lightgbm.Dataset(
            rows.matrix,
            rows.labels,
            None,
            rows.weight,
            None,
            rows.offset,
            categorical_feature=list(rows.categories) or "auto",
        )
        if valid:
            watch = learn.create_valid(valid.matrix, valid.labels, valid.weight, None, valid.offset)
        stops_early = valid and params.get("boosting") != "dart"
        stopping = EarlyStopping(params["patience"] if stops_early else 0)

        def metric(values: Array, _: Any) -> tuple[str, float, bool]:
            labels, margin = (valid or rows).labels, self.objective.margin(values)
            return "metric", self.objective.watched(labels, margin, self.unit)[1], False

        def after_round(now: Any) -> None:
            progress.advance(1 / params["rounds"])
            done, results = now.iteration + 1, now.evaluation_result_list
            if stopping.stops(done, *(result[2] for result in results)) or done == params["rounds"]:
                raise lightgbm.EarlyStopException(stopping.best_step - 1, results)

        own: Any = metric if valid and self.objective.stopping else None
        return lightgbm.train(
            settings, learn, params["rounds"], [watch], None, own, callbacks=[after_round]
        )

    def margin(self, fitted: Any, matrix: Array) -> Array:
        return np.asarray(fitted.predict(matrix, raw_score=True))

    def rounds(self, fitted: Any) -> int:
        return int(fitted.best_iteration or fitted.current_iteration())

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
