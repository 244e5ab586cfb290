"""The plain learner: one fit of a library, on a table with a row for each value to predict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from primetime.features.base import CATEGORY
from primetime.models import layout
from primetime.models.base import Array, Batch, Features, Params
from primetime.models.fitting.pretraining import sampled_cells, without_selection_bias
from primetime.models.tabular.library import Library, Rows


class Learner(Protocol):
    """The plain learner, or a wrapper that adds one step to it. Margins are (rows, outputs)."""

    def fit(self, data: Batch, weight: Array | None) -> None: ...

    def margin(self, features: Features) -> Array: ...

    def training_margin(self, features: Features) -> Array:
        """Return margins for the rows just fitted, whose errors a further model can learn."""

    def contributions(self, features: Features) -> dict[str, Array]:
        """Return each feature's part of the margins."""

    def save(self, folder: Path) -> None: ...

    def load(self, folder: Path) -> None: ...


@dataclass
class Plain:
    """One fit of a library. It samples `negatives`, and stops early with `patience`.

    A table of fewer than `refit_rows` rows is then learned again whole, for about as many rounds.

    It is saved as the file `name`, and its features' names are in the model's metadata under `key`.
    `held_out` is the share of the users that early stopping watches.
    """

    model: Library
    name: str = "label_week"
    key: str = "columns"
    held_out: float = 0.2
    fitted: Any = None

    def fit(self, data: Batch, weight: Array | None) -> None:
        level = self.model.metadata["level"] = self.model.objective.level(data.targets, weight)
        self.fit_from(np.full(data.targets.shape, level), data, self.model.params, weight)

    def fit_from(
        self, start: Array, data: Batch, params: Params, weight: Array | None = None
    ) -> None:
        """Learn what to add to the `start` margins."""
        model, cells = self.model, np.ones(data.targets.shape, bool)
        model.metadata[self.key] = list(data.features.columns)
        if not data.features.columns:
            return
        if "negatives" in params and model.objective.loss == "binary":
            cells, added = sampled_cells(data.targets, params["negatives"], model.seed, start)
            start = start + added
        params = model.for_table(params, data.targets[cells])
        table = layout.for_outputs(data.features, model.objective.axis)
        categories = [at for at, name in enumerate(self.names(table)) if name.endswith(CATEGORY)]

        def rows(mask: Array) -> Rows:
            weights = None if weight is None else weight[np.nonzero(mask)[0]]
            matrix = self._columns(layout.long(table, mask))
            return Rows(matrix, data.targets[mask], start[mask], weights, categories)

        held = data.held_out(self.held_out, model.seed)[:, None] & cells
        if params.get("patience") and held.any() and not np.array_equal(held, cells):
            self.fitted = model.train(rows(cells & ~held), rows(held), params)
            if cells.sum() >= params.get("refit_rows", 0):
                return
            # A small table cannot spare the held-out rows. With them, a few more rounds pay.
            rounds = round(model.rounds(self.fitted) / (1 - self.held_out)) + params["patience"]
            params = {**params, "rounds": min(rounds, params["rounds"])}
        self.fitted = model.train(rows(cells), None, params)

    def margin(self, features: Features) -> Array:
        return np.asarray(np.float64(self.model.metadata["level"]) + self.added(features))

    def training_margin(self, features: Features) -> Array:
        if (unseen := self.model.out_of_bag()) is None:
            return self.margin(features)
        return np.asarray(np.float64(self.model.metadata["level"]) + unseen[:, None])

    def added(self, features: Features) -> Array:
        """Return what the library's model adds to the margins that it started from."""
        if self.fitted is None:
            return np.zeros((len(features), self._outputs(features)))

        def margins(matrix: Array) -> Array:
            return self.model.margin(self.fitted, np.ascontiguousarray(self._columns(matrix)))

        return layout.each_cell(self.table(features), self._outputs(features), margins)

    def contributions(self, features: Features) -> dict[str, Array]:
        if self.fitted is None:
            return {}
        table, cells = self.table(features), np.ones((len(features), self._outputs(features)), bool)
        matrix = np.ascontiguousarray(self._columns(layout.long(table, cells)))
        parts = self.model.shap(self.fitted, matrix).T[:-1].reshape(-1, *cells.shape)
        return dict(zip(self.names(table), parts.astype(float), strict=True))

    def table(self, features: Features) -> Features:
        """Return the features that were learned from, with one value a row or one an output."""
        # A run in format 1 has no list, and learned from them all.
        names = self.model.metadata.get(self.key, features.columns)
        known = layout.only(without_selection_bias(features), names)
        return layout.for_outputs(known, self.model.objective.axis)

    def names(self, table: Features) -> list[str]:
        """Return the names of the matrix's columns."""
        return layout.long_names(table) if self.model.objective.axis else list(table.columns)

    def save(self, folder: Path) -> None:
        if self.fitted is not None:
            self.model.write(self.fitted, folder / f"{self.name}{self.model.suffix}")

    def load(self, folder: Path) -> None:
        # Video runs in format 1 named the file after what it held.
        for name in (self.name, "trees", "nodes", "linear", "weights"):
            if (file := folder / f"{name}{self.model.suffix}").exists():
                self.fitted = self.model.read(file)

    def _outputs(self, features: Features) -> int:
        """Return how many outputs these features have. If none says, as many as were learned."""
        axis = self.model.objective.axis
        along = (v for n, v in features.with_axes(2).items() if axis and features.axis(n) == axis)
        return next((v.shape[1] for v in along), int(self.model.metadata.get("slots", 1)))

    def _columns(self, matrix: Array) -> Array:
        """Return a long matrix without its first column, the output's place, if that has no use."""
        return matrix if self.model.objective.axis else matrix[:, 1:]
