"""The answer about a video: one of its counts, which models learn as a logarithm."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.answers.base import Answer, Scored
from primetime.competition.reading.grids import Content, Grid
from primetime.competition.scoring.metrics import Array, Metric
from primetime.competition.scoring.objectives import Objective
from primetime.competition.spec import Spec
from primetime.competition.videos import tables
from primetime.competition.videos.target import Target
from primetime.runtime.errors import PrimetimeError


@dataclass(frozen=True)
class VideoCount(Answer):
    """A count of a video, or of one day of it. A file's values are (rows, 2): count and days."""

    target: Target

    def read(self, path: Path, content: Content, spec: Spec | None = None) -> Grid:
        column = self.target.counted if content == "labels" else tables.PREDICTION
        return tables.read_counts(path, column, self.target.daily)

    def objective(self, metric: Metric, is_amount: Callable[[], bool], logged: bool) -> Objective:
        return self.target.objective

    def named_metric(self, name: str | None) -> Metric | None:
        return None if name else self.target.metric

    def targets(self, values: Array, metric: Metric, source: str) -> Array:
        return np.asarray(np.log1p(values[:, :1]) / values[:, 1:])

    def fits_files(self, submission: Path, answers: Path, is_named: bool) -> bool:
        return tables.holds_answers(answers, self.target)

    def at(self, grid: Grid, keys: pl.Series, whose: str) -> Array:
        """Return the file's values for these keys, which it must all have."""
        rows = keys.replace_strict(grid.ids, range(len(grid.ids)), default=None)
        if rows.has_nulls():
            raise PrimetimeError(
                f"{grid.name} lacks {rows.null_count():,} of the rows of {whose}, such as "
                f'"{keys.filter(rows.is_null())[0]}". It needs each of them.'
            )
        return np.asarray(grid.values[rows.to_numpy()])

    def scored(self, predicted: Grid, truth: Grid, metric: Metric) -> Scored:
        values, (counts, days) = self.at(predicted, truth.ids, truth.name), truth.values.T
        labels, logs = (self.targets(each, metric, "")[:, 0] for each in (truth.values, values))
        also = tables.side_scores(self.target, counts, values[:, 0])
        if self.target.daily:
            naive = tables.by_age(days, labels, days)
            also = {"age only, fitted on these answers": metric.score(labels, naive), **also}
        return Scored(metric.name, metric.score(labels, logs), also)
