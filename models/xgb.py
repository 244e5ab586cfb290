"""XGBoost."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from primetime.models.base import Array, Params
from primetime.models.fitting import devices
from primetime.models.fitting.stopping import EarlyStopping
from primetime.models.tabular import native
from primetime.models.tabular.boosted import BINNED_ROWS, Boosted
from primetime.models.tabular.learner import Rows
from primetime.runtime import progress

# A leaf moves the log of a count by at most this, as under XGBoost's own Poisson objective.
_POISSON_STEP = 0.7


def boost(
    settings: Params,
    train: Any,
    valid: Any,
    rounds: int,
    patience: int,
    share: float = 1,
    slopes: Callable[[Array, Any], tuple[Array, Array]] | None = None,
    watched: Callable[[Array], tuple[float, float]] | None = None,
) -> Any:
    """Train on XGBoost matrices. With `patience`, keep the round that did best on `valid`.

    The fit is `share` of the progress. `slopes` and `watched` take the trees' margins, and replace
    the log loss in learning and in judging a round.
    """
    import xgboost

    # DART reweighs its earlier trees, so it cannot be cut back to an earlier round.
    stopping = EarlyStopping(0 if settings.get("booster") == "dart" else patience)

    class Watch(xgboost.callback.TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            progress.advance(share / rounds)
            if watched:
                return stopping.stops(epoch + 1, *watched(model.predict(valid, output_margin=True)))
            return stopping.stops(epoch + 1, evals_log["valid"]["logloss"][-1])

    loss: Params = {"objective": "binary:logistic", "eval_metric": "logloss"}
    if slopes:
        loss = {"base_score": 0, "disable_default_eval_metric": True}
    trees = xgboost.train(
        {**loss, "tree_method": "hist", "device": devices.for_xgboost(), **settings},
        train,
        rounds,
        evals=[(valid, "valid")],
        obj=slopes,
        callbacks=[Watch()],
        verbose_eval=False,
    )
    return trees[: stopping.best_step] if stopping.best_step else trees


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


def _as_trained(trees: Any, matrix: Array) -> Array:
    """Return the matrix for these trees. Some stored ones took a gap for the highest value."""
    return np.fmin(matrix, np.float32(1e30)) if trees.attr("gaps") else matrix


class Xgb(Boosted):
    """An XGBoost model. Trees have `max_depth` levels, or else enough to hold `leaves`."""

    features = (*Boosted.features, "sessions", "simulcast", "platform", "connection")
    choices = native.XGBOOST_CHOICES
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
        edges = xgboost.QuantileDMatrix(_sampled(rows), max_bin=bins, **typed)
        learn = xgboost.QuantileDMatrix(rows.matrix, rows.labels, ref=edges, max_bin=bins, **typed)
        watch = xgboost.DMatrix(valid.matrix, valid.labels, **typed) if valid else learn
        smallest = min(params.get("min_leaf", 1), len(rows.labels) // 8)
        settings = {
            "eta": params["learning_rate"],
            "max_depth": params.get("max_depth", max(params.get("leaves", 2) - 1, 1).bit_length()),
            "min_child_weight": params.get("min_child_weight", smallest),
            "subsample": params["subsample"],
            "colsample_bytree": params["colsample"],
            "lambda": params["l2"],
            "max_bin": bins,
            "seed": self.seed,
            "max_delta_step": _POISSON_STEP if self.objective.loss == "poisson" else 0,
            **self.library_params(rows),
        }
        if "monotone_constraints" in settings:
            settings["monotone_constraints"] = tuple(settings["monotone_constraints"])
        if "interaction_constraints" in settings:
            # As a list, XGBoost expects columns' names in it.
            settings["interaction_constraints"] = json.dumps(settings["interaction_constraints"])
        labels, offset = (np.asarray(each, np.float32) for each in (rows.labels, rows.offset))
        weight = np.where(labels == 1, settings.pop("scale_pos_weight", 1), 1).astype(np.float32)
        weight *= 1 if rows.weight is None else rows.weight

        # The offset is added here and not as a base_margin, with which XGBoost 3.5 would predict
        # with all trees in every round. Its own Poisson and absolute losses differ by version, too.
        def slopes(margin: Array, _: Any) -> tuple[Array, Array]:
            slope, curvature = self.objective.slopes(labels, margin + offset)
            return slope * weight, curvature * weight

        def watched(margin: Array) -> tuple[float, float]:
            seen = valid or rows
            return self.objective.watched(seen.labels, margin + seen.offset, self.unit, seen.weight)

        patience = params["patience"] if valid else 0
        return boost(settings, learn, watch, params["rounds"], patience, 1, slopes, watched)

    def margin(self, fitted: Any, matrix: Array) -> Array:
        return np.asarray(
            fitted.inplace_predict(_as_trained(fitted, matrix), predict_type="margin")
        )

    def rounds(self, fitted: Any) -> int:
        return int(fitted.num_boosted_rounds())

    def gains(self, fitted: Any) -> Array:
        gains = fitted.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{at}", 0) for at in range(fitted.num_features())])

    def shap(self, fitted: Any, matrix: Array) -> Array:
        return shap_values(fitted, _as_trained(fitted, matrix))

    def write(self, fitted: Any, path: Path) -> None:
        save_booster(fitted, path)

    def read(self, path: Path) -> Any:
        return read_booster(path)
