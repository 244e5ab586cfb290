"""XGBoost."""

from pathlib import Path
from typing import Any

import numpy as np

from primetime.models.base import Array, Params
from primetime.models.parts import curves, devices, native
from primetime.models.parts.boosted import BINNED_ROWS, Boosted
from primetime.models.parts.tabular import Rows
from primetime.runtime import progress

# The library's objective and metric for each loss, and the prediction whose margin is 0.
_OBJECTIVES = {
    "binary": {"objective": "binary:logistic", "eval_metric": "logloss", "base_score": 0.5},
    "squared": {"objective": "reg:squarederror", "eval_metric": "rmse", "base_score": 0},
    "poisson": {"objective": "count:poisson", "eval_metric": "poisson-nloglik", "base_score": 1},
    "absolute": {"objective": "reg:absoluteerror", "eval_metric": "mae", "base_score": 0},
}
_WORTH_FILLING, _ABOVE_ALL = 100_000, np.float32(1e30)


def boost(
    settings: Params,
    train: Any,
    valid: Any,
    rounds: int,
    patience: int,
    share: float = 1,
    metric: Any = None,
) -> Any:
    """Train on XGBoost matrices. With `patience`, keep the round that did best on `valid`.

    The fit is `share` of the progress. `metric` replaces the loss in judging a round.
    """
    import xgboost

    class Report(xgboost.callback.TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            progress.advance(share / rounds)
            curves.record(epoch + 1, [*evals_log["valid"].values()][-1][-1])
            return False

    stop = (
        [xgboost.callback.EarlyStopping(rounds=patience, save_best=True, maximize=False)]
        if patience
        else []
    )
    return xgboost.train(
        {
            **_OBJECTIVES["binary"],
            "tree_method": "hist",
            "device": devices.for_xgboost(),
            **settings,
        },
        train,
        rounds,
        evals=[(valid, "valid")],
        callbacks=[Report(), *stop],
        verbose_eval=False,
        custom_metric=metric,
    )


def shap_values(trees: Any, matrix: Array) -> Array:
    """Return a booster's SHAP values for the rows of a matrix."""
    import xgboost

    return np.asarray(
        trees.predict(
            xgboost.DMatrix(matrix, feature_types=trees.feature_types, enable_categorical=True),
            pred_contribs=True,
        )
    )


def save_booster(trees: Any, path: Path) -> None:
    # Python writes the file, since the tree libraries may not notice a full disk.
    path.write_bytes(trees.save_raw("ubj"))


def read_booster(path: Path) -> Any:
    import xgboost

    return xgboost.Booster(model_file=bytearray(path.read_bytes()))


def _sampled(rows: Rows) -> Array:
    """Return evenly spaced rows of the matrix, and one for each category that occurs."""
    firsts = (np.unique(rows.matrix[:, at], return_index=True)[1] for at in rows.categories)
    spaced = np.arange(0, len(rows.matrix), len(rows.matrix) // BINNED_ROWS + 1)
    return np.asarray(rows.matrix[np.unique(np.concatenate([spaced, *firsts]))])


def _fill(matrix: Array) -> Array:
    """Put a value above all others in the matrix's gaps, in place, and return it."""
    return np.asarray(np.fmin(matrix, _ABOVE_ALL, out=matrix))


def _with_room_for_gaps(sample: Array, has_gaps: Array, bins: int) -> Array:
    """Return the sample filled, and with rows that put a bin's edge just below the filled value.

    Rare gaps would otherwise share the last bin with a column's largest values.
    """
    more = sample[:: max(bins // 2, 1)]
    high = np.linspace(0.5, 1, len(more), dtype=np.float32)[:, None] * _ABOVE_ALL
    return _fill(np.vstack([sample, np.where(has_gaps, high, more)]))


def _as_trained(trees: Any, matrix: Array) -> Array:
    return _fill(matrix) if trees.attr("gaps") else matrix


class Xgb(Boosted):
    """An XGBoost model. Trees have `max_depth` levels, or else enough to hold `leaves`."""

    features = (*Boosted.features, "sessions", "simulcast", "platform", "connection")
    native = native.XGBOOST
    defaults = {**Boosted.defaults, "max_depth": 6, "min_child_weight": 40.0, "subsample": 0.85}
    library = "xgboost"
    suffix = ".ubj"

    def train(self, rows: Rows, valid: Rows | None, params: Params) -> Any:
        import xgboost

        bins = params.get("max_bin", 64)
        types = ["c" if at in rows.categories else "q" for at in range(rows.matrix.shape[1])]
        typed: Any = {"feature_types": types, "enable_categorical": True} if "c" in types else {}
        # Finding the bins' edges on every row would take as long as the training does.
        sample = _sampled(rows)
        # XGBoost is a third faster on a matrix without gaps, and with this many rows a tree can
        # afford one more split to set them apart.
        is_plain = not typed and "monotone_constraints" not in params
        if fills := is_plain and len(rows.matrix) > _WORTH_FILLING:
            sample = _with_room_for_gaps(sample, np.isnan(rows.matrix.sum(axis=0)), bins)
            for each in filter(None, (rows, valid)):
                _fill(each.matrix)
        edges = xgboost.QuantileDMatrix(sample, max_bin=bins, **typed)
        given = {"weight": rows.weight, "base_margin": rows.offset, "max_bin": bins, **typed}
        learn = xgboost.QuantileDMatrix(rows.matrix, rows.labels, ref=edges, **given)
        watch: Any = learn
        if valid:
            watch = xgboost.DMatrix(
                valid.matrix, valid.labels, weight=valid.weight, base_margin=valid.offset, **typed
            )
        smallest = min(params.get("min_leaf", 1), len(rows.labels) // 8)
        settings = {
            **_OBJECTIVES[self.objective.loss],
            "eta": params["learning_rate"],
            "max_depth": params.get("max_depth", max(params.get("leaves", 2) - 1, 1).bit_length()),
            "min_child_weight": params.get("min_child_weight", smallest),
            "subsample": params["subsample"],
            "colsample_bytree": params["colsample"],
            "lambda": params["l2"],
            "max_bin": bins,
            "seed": self.seed,
            **self.native_params(),
        }

        def watched(values: Array, _: Any) -> tuple[str, float]:
            margin = self.objective.margin(values)
            return "metric", self.objective.watched((valid or rows).labels, margin, self.unit)

        own = watched if valid and self.objective.stopping else None
        patience = params["patience"] if valid else 0
        trees = boost(settings, learn, watch, params["rounds"], patience, metric=own)
        trees.set_attr(gaps="filled" if fills else None)
        return trees

    def margin(self, fitted: Any, matrix: Array) -> Array:
        return np.asarray(
            fitted.inplace_predict(_as_trained(fitted, matrix), predict_type="margin")
        )

    def gains(self, fitted: Any) -> Array:
        gains = fitted.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{at}", 0) for at in range(fitted.num_features())])

    def shap(self, fitted: Any, matrix: Array) -> Array:
        return shap_values(fitted, _as_trained(fitted, matrix))

    def write(self, fitted: Any, path: Path) -> None:
        save_booster(fitted, path)

    def read(self, path: Path) -> Any:
        return read_booster(path)
