"""XGBoost."""

from pathlib import Path
from typing import Any

import numpy as np

from primetime.models import curves, devices
from primetime.models.base import Array, Params
from primetime.models.boosted import PATIENCE, Boosted, Rows
from primetime.runtime import progress


def boost(
    settings: Params, train: Any, valid: Any, rounds: int, patience: int, share: float = 1
) -> Any:
    """Train on XGBoost matrices and keep the best round. The fit is `share` of the progress."""
    import xgboost

    class Report(xgboost.callback.TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            progress.advance(share / rounds)
            curves.record(epoch + 1, next(iter(evals_log["valid"].values()))[-1])
            return False

    stop = xgboost.callback.EarlyStopping(rounds=patience, save_best=True)
    common = {"objective": "binary:logistic", "eval_metric": "logloss", "tree_method": "hist"}
    return xgboost.train(
        {**common, **settings, "device": devices.for_xgboost()},
        train,
        rounds,
        evals=[(valid, "valid")],
        callbacks=[Report(), stop],
        verbose_eval=False,
    )


def shap_values(trees: Any, matrix: Array) -> Array:
    import xgboost

    return np.asarray(trees.predict(xgboost.DMatrix(matrix), pred_contribs=True))


def save_booster(trees: Any, path: Path) -> None:
    # Python writes the file, since the tree libraries may not notice a full disk.
    path.write_bytes(trees.save_raw("ubj"))


def read_booster(path: Path) -> Any:
    import xgboost

    return xgboost.Booster(model_file=bytearray(path.read_bytes()))


class Xgb(Boosted):
    features = (*Boosted.features, "sessions", "simulcast", "platform", "connection")
    suffix = ".ubj"

    def grow(self, train: Rows, valid: Rows, params: Params) -> Any:
        import xgboost

        bins = 64
        learn = xgboost.QuantileDMatrix(
            train.matrix, train.labels, base_margin=train.offset, max_bin=bins
        )
        watch = xgboost.DMatrix(valid.matrix, valid.labels, base_margin=valid.offset)
        settings = {
            "eta": params["learning_rate"],
            "max_depth": params["max_depth"],
            "min_child_weight": params["min_child_weight"],
            "subsample": params["subsample"],
            "colsample_bytree": params["colsample"],
            "lambda": params["l2"],
            "max_bin": bins,
            "base_score": 0.5,
            "seed": self.seed,
        }
        return boost(settings, learn, watch, params["rounds"], PATIENCE)

    def margin(self, trees: Any, matrix: Array) -> Array:
        return np.asarray(
            trees.inplace_predict(np.ascontiguousarray(matrix), predict_type="margin")
        )

    def shap(self, trees: Any, matrix: Array) -> Array:
        return shap_values(trees, matrix)

    def write(self, trees: Any, path: Path) -> None:
        save_booster(trees, path)

    def read(self, path: Path) -> Any:
        return read_booster(path)
