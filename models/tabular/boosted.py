"""What XGBoost and LightGBM share: their default settings and their SHAP values."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from primetime.features.engine.registry import OWN_DATA
from primetime.models import layout
from primetime.models.base import FIT_ROWS, Array, Features, Params, Space
from primetime.models.tabular.learner import EARLIER, FINAL, Rows, Tabular
from primetime.models.tabular.linear_start import LinearStart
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
        "correction_columns": 16,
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

    @abstractmethod
    def shap(self, fitted: Any, matrix: Array) -> Array:
        """Return (rows, columns + 1) values: each column's part of the margin, then the mean."""

    def contributions(self, features: Features) -> dict[str, Array]:
        """Return each feature's SHAP values, summed over the boosters and the linear parts.

        Calibration is not included.
        """
        cells, numbers = np.ones((len(features), self.outputs), bool), self.numbers(features)
        seen = {FINAL: numbers}
        if EARLIER in self.stages:
            seen = {EARLIER: self.pretrained_columns(features), **seen}
        found = {name: np.zeros(cells.shape) for rows in seen.values() for name in self.names(rows)}
        for stage, fitted in self.stages.items():
            rows = seen[stage]
            values = self.shap(
                fitted,
                np.ascontiguousarray(
                    self.table(layout.long(layout.for_outputs(rows, self.objective.axis), cells))
                ),
            )
            share = self.metadata.get("trust", 1) if stage == FINAL else 1
            share *= 1 if self.objective.loss == "poisson" else self.unit
            for name, column in zip(self.names(rows), values.T, strict=False):
                found[name] += share * column.reshape(cells.shape)
        if linear := self.metadata.get("linear"):
            for name, part in LinearStart(linear).parts(seen[EARLIER]).items():
                if name in found:  # One output has no column of slots.
                    found[name] += part
        # The marks of selection bias are 0 in every row that is predicted.
        found = {
            name: values for name, values in found.items() if "hindsight" not in name or "." in name
        }
        if (base := self.objective.relative_to or "") in found:
            found[base] += features.columns[base][:, None] - self.metadata["offset"]
        texts = self.texts.parts(features) if self.texts else {}
        found |= {name: part[:, None] for name, part in texts.items()}
        # A label that was learned directly is scaled back too.
        if self.per and self.per in features.columns and not self.objective.per:
            return {
                name: part * features.columns[self.per][:, None] for name, part in found.items()
            }
        return found
