"""What XGBoost and LightGBM share: their default settings and their SHAP values."""

from typing import Any, ClassVar

from primetime.features.engine.registry import OWN_DATA
from primetime.models.base import FIT_ROWS, Array, Features, Params, Space
from primetime.models.fitting.pretraining import SELECTION_MARKS
from primetime.models.tabular.learner import Rows, Tabular
from primetime.models.tabular.native import BY_COLUMN
from primetime.runtime.errors import PrimetimeError

# The edges of a feature's bins are found on about this many rows.
BINNED_ROWS = 40_000


class Boosted(Tabular):
    """The base of the gradient-boosted tree models."""

    features: ClassVar[tuple[str, ...]] = ("habits", "hours", *OWN_DATA)
    defaults: ClassVar[Params] = {
        "pretrain_rows": 150_000,
        "fit_rows": FIT_ROWS,
        "linear_rows": 20_000,
        "negatives": 3.0,
        "rounds": 130,
        "patience": 20,
        "learning_rate": 0.11,
        "max_depth": 4,
        "min_child_weight": 10.0,
        "subsample": 0.7,
        "colsample": 0.4,
        "l2": 100.0,
        "correction_depth": 3,
        "correction_columns": 0,
    }
    space: ClassVar[Space] = {
        "learning_rate": (0.04, 0.3, "log"),
        "max_depth": (3, 9),
        "min_child_weight": (1.0, 300.0, "log"),
        "subsample": (0.4, 1.0),
        "colsample": (0.15, 1.0),
        "l2": (0.1, 1000.0, "log"),
        "correction_depth": (1, 6),
    }
    least_squares = False
    reads_categories = True
    memory = (0.3e9, 3.0)

    @classmethod
    def longer(cls, params: Params) -> Params:
        doubled = ("rounds", "patience", "negatives", "pretrain_rows", "linear_rows")
        more = {name: 2 * params[name] for name in doubled if name in params}
        return more | {"learning_rate": round(params["learning_rate"] / 1.6, 4)}

    def library_params(self, rows: Rows) -> dict[str, Any]:
        """Return `native_params`, with each list of a value per column as wide as the matrix."""
        given, columns = self.native_params(), rows.matrix.shape[1]
        lists = {name: v for name, v in given.items() if name in BY_COLUMN and isinstance(v, list)}
        places = [at + 1 for group in given.get("interaction_constraints", []) for at in group]
        widths = {name: len(values) for name, values in lists.items()}
        for name, width in {**widths, "interaction_constraints": max(places, default=0)}.items():
            if width > columns:
                raise PrimetimeError(f"{name} covers {width} columns, but there are {columns}.")
        return given | {n: v + [BY_COLUMN[n]] * (columns - len(v)) for n, v in lists.items()}

    def for_table(self, params: Params, labels: Array) -> Params:
        """Lower `min_child_weight` and the default `l2` to a twelfth of a small table's weight.

        The usual ones would allow no split at all, or outweigh the rows. Margins that were
        calibrated to the table are meant to change little, and keep the usual ones.
        """
        if "min_child_weight" not in params or "calibration" in self.metadata:
            return params
        most = len(labels) * (labels.var() if self.objective.loss == "binary" else 1) / 12
        l2 = min(params["l2"], most) if params["l2"] == self.defaults["l2"] else params["l2"]
        return {**params, "min_child_weight": min(params["min_child_weight"], most), "l2": l2}

    def contributions(self, features: Features) -> dict[str, Array]:
        """Return each feature's SHAP values, summed over the boosters and the linear parts.

        Calibration is not included, nor the small part of the marks of selection bias.
        """
        unit = 1 if self.objective.loss == "poisson" else self.unit
        parts = self.learner.contributions(features)
        # The marks of selection bias are 0 in every row that is predicted.
        found = {name: unit * part for name, part in parts.items() if name not in SELECTION_MARKS}
        if (base := self.objective.relative_to or "") in found:
            found[base] += features.columns[base][:, None] - self.metadata["offset"]
        # A label that was learned directly is scaled back too.
        if self.per and self.per in features.columns and not self.objective.per:
            factor = features.columns[self.per][:, None]
            return {name: part * factor for name, part in found.items()}
        return found
