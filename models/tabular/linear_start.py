"""A logistic regression with one row for each user and output.

It is a model of its own, and the start from which trees pretrain: they need hundreds of rounds to
draw the smooth curves that it finds at once.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from primetime.competition.scoring.objectives import SLOT
from primetime.models import layout
from primetime.models.base import Array, Batch, Features
from primetime.models.fitting.pretraining import sampled_cells
from primetime.models.fitting.scaling import (
    fit_skewed,
    scaled,
    scaled_cells,
    scaled_names,
    squeezed,
)

_CHUNK_USERS = 2048


@dataclass(frozen=True)
class LinearStart:
    """The regression, as a record in JSON's types."""

    record: dict[str, Any]

    @classmethod
    def fit(
        cls,
        features: Features,
        targets: Array,
        negatives: float,
        c: float,
        seed: int,
        axis: str | None = SLOT,
    ) -> "LinearStart":
        """Fit to all positives and `negatives` times as many negatives, with the penalty 1/c."""
        from sklearn.linear_model import LogisticRegression

        outputs = targets.shape[1]
        features = layout.for_outputs(features, axis)
        scaler = fit_skewed(features)
        cells, added = sampled_cells(targets, negatives, seed)
        row, slot = np.nonzero(cells)
        slots = np.eye(outputs, dtype=np.float32)[slot]
        matrix = np.hstack(
            [scaled(features, scaler)[row], scaled_cells(features, scaler, cells), slots]
        )
        weights, intercept = np.zeros(matrix.shape[1]), 0.0
        if 0 < targets.mean() < 1:
            solver = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-3)
            solver.fit(matrix, targets[cells])
            weights, intercept = solver.coef_[0], solver.intercept_[0]
        # Without a margin, the sampling adds the same to every cell.
        fitted = {"weights": weights.tolist(), "intercept": float(intercept - added.flat[0])}
        return cls({"scaler": scaler, "slots": outputs, "axis": axis, **fitted})

    @classmethod
    def for_pretraining(cls, data: Batch, rows: int, seed: int, axis: str | None) -> "LinearStart":
        """Fit to about this many of the rows, which is plenty for so few weights."""
        some = data.rows(slice(None, None, -(-len(data) // rows)))
        return cls.fit(some.features, some.targets, 3, 0.01, seed, axis)

    def margin(self, features: Features) -> Array:
        """Return the (users, outputs) log odds."""
        margin = np.empty((len(features), self.record["slots"]), np.float32)
        for at in range(0, len(features), _CHUNK_USERS):
            rows = slice(at, at + _CHUNK_USERS)
            margin[rows] = sum(self.parts(features.rows(rows)).values())
        return margin + np.float32(self.record["intercept"])

    def parts(self, features: Features) -> dict[str, Array]:
        """Return what each feature adds to the log odds, in shapes that broadcast to theirs."""
        outputs, scaler = self.record["slots"], self.record["scaler"]
        features = layout.for_outputs(features, self.record.get("axis", SLOT))
        weights = iter(self.record["weights"])
        parts: dict[str, Array] = {}
        for shape in ((), (outputs,)):
            for name, is_gap in scaled_names(features, scaler, shape):
                values = features.columns[name].reshape(len(features), -1)
                term = np.isnan(values) if is_gap else squeezed(values, *scaler["moments"][name])
                parts[name] = parts.get(name, 0) + np.float32(next(weights)) * term
        return parts | {"slot": np.array([list(weights)], np.float32)}
