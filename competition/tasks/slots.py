"""The slots task: in which of next week's slots will each user watch?"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.folds import Sample
from primetime.competition.reading.grids import check_slots, positions, read_grid
from primetime.competition.scoring.metrics import Array
from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.competition.tasks.log_task import LogTask
from primetime.runtime.errors import PrimetimeError


class SlotTask(LogTask):
    """The task of predicting in which of next week's slots each user will watch."""

    @property
    def objective(self) -> Objective:
        return replace(BINARY, stopping=self.stopping)

    def targets(self, sample: Sample) -> NDArray[np.uint8]:
        """Return (users, slots) labels: 1 where a user has an event in that slot of the sample's
        week.
        """
        if sample.period == 0:
            rows = np.searchsorted(self._arrays["labelled"], sample.rows)
            labels: NDArray[np.uint8] = self._arrays["labels"][rows]
            return labels
        targets = np.zeros((len(sample.rows), self.calendar.slots), np.uint8)
        for block in self.history(replace(sample, period=sample.period + 1)).latest(1).blocks():
            rows = np.searchsorted(sample.rows, block.users)
            targets[rows[block.column("row")], block.column("slot") % self.calendar.slots] = 1
        return targets

    def table(self, ids: pl.Series, values: Array) -> pl.DataFrame:
        return pl.DataFrame(
            {n: ids if slot < 0 else values[:, slot] for n, slot in self._record["header"]}
        )

    def read_table(self, path: Path, ids: pl.Series, whose: str) -> Array:
        grid = read_grid(path, "predictions", self.id_column)
        check_slots(grid, self.calendar.slots, "a week has")
        values: Array = grid.values[positions(ids, grid, whose)]
        if values.min() < 0 or values.max() > 1:
            raise PrimetimeError(
                f"{grid.name} holds values from {values.min():g} to {values.max():g}. "
                "Expected probabilities from 0 to 1."
            )
        return values
