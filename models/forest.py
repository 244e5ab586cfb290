"""scikit-learn's trees. Their nodes are kept as plain arrays, which any version can load."""

from typing import Any, ClassVar

import numpy as np

from primetime.models.base import Array, Params, Space
from primetime.models.tabular.learner import Rows, Tabular

_MOST_ROWS = 20_000


class Forest(Tabular):
    """A random forest, or extra trees with `extra`. Each tree is trained on at most 20,000 rows."""

    defaults: ClassVar[Params] = {"trees": 150, "min_leaf": 4, "colsample": 0.4, "extra": True}
    space: ClassVar[Space] = {"min_leaf": (1, 100, "log"), "colsample": (0.1, 1.0)}
    _out_of_bag: Array | None = None

    def trees(self, matrix: Array, target: Array, weight: Array | None) -> list[Any]:
        from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

        forest = (ExtraTreesRegressor if self.params["extra"] else RandomForestRegressor)(
            self.params["trees"],
            min_samples_leaf=self.params["min_leaf"],
            max_features=self.params["colsample"],
            bootstrap=True,
            max_samples=min(len(target), _MOST_ROWS),
            oob_score="text_alpha" in self.params,
            n_jobs=-1,
            random_state=self.seed,
        ).fit(matrix, target, weight)
        self._out_of_bag = getattr(forest, "oob_prediction_", None)
        return list(forest.estimators_)

    def train(self, rows: Rows, valid: Rows | None, params: Params) -> dict[str, Array]:
        # A missing value is put just below the known ones.
        known = np.ma.masked_invalid(rows.matrix)
        gap = (known.min(axis=0) - known.std(axis=0)).filled(0).astype(np.float32)
        trees = self.trees(known.filled(gap), rows.labels - rows.offset, rows.weight)
        return {"gap": gap, **nodes_of([tree.tree_ for tree in trees])}

    def out_of_bag(self) -> Array | None:
        # A forest predicts its own training rows almost exactly, and would leave the texts nothing.
        return self._out_of_bag

    def margin(self, fitted: Any, matrix: Array) -> Array:
        rows = np.where(np.isnan(matrix), fitted["gap"], matrix)
        at, before = np.tile(fitted["roots"], (len(rows), 1)), np.zeros(0)
        while not np.array_equal(at, before):
            right = np.take_along_axis(rows, fitted["column"][at], 1) > fitted["threshold"][at]
            at, before = fitted["children"][right.view(np.int8), at], at
        return np.asarray(fitted["value"][at].mean(axis=1))


class Tree(Forest):
    """A single decision tree."""

    defaults = {"max_depth": 8, "min_leaf": 40}
    space = {"max_depth": (2, 16), "min_leaf": (1, 300, "log")}

    def trees(self, matrix: Array, target: Array, weight: Array | None) -> list[Any]:
        from sklearn.tree import DecisionTreeRegressor

        smallest = max(min(self.params["min_leaf"], len(target) // 8), 1)
        tree = DecisionTreeRegressor(
            max_depth=self.params["max_depth"], min_samples_leaf=smallest, random_state=self.seed
        )
        return [tree.fit(matrix, target, weight)]


def nodes_of(trees: list[Any]) -> dict[str, Array]:
    """Return the nodes of all trees as flat arrays. A leaf is its own child."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    sides = [
        np.where(t.children_left < 0, np.arange(t.node_count), [t.children_left, t.children_right])
        + root
        for t, root in zip(trees, roots, strict=True)
    ]
    return {
        "roots": roots.astype(np.int32),
        "children": np.hstack(sides).astype(np.int32),
        "column": np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.int16),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.concatenate([tree.value.ravel() for tree in trees]).astype(np.float32),
    }
