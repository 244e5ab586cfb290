"""What a video competition predicts. The three kinds differ in nothing else."""

from dataclasses import dataclass

import polars as pl

from primetime.competition.scoring.metrics import Metric
from primetime.competition.scoring.objectives import Objective


@dataclass(frozen=True)
class Target:
    """A video competition's label: log(1 + the count in `column`), named `counted` in answers.

    With `daily`, there is a row for each day on which a video was counted, and its label is divided
    by the video's age in days. With `settled`, the count is the final one, predicted before the
    video is posted. With `beside_counts`, it is filled in beside the video's other counts.
    With `unwanted`, a creator would rather have fewer.
    """

    column: str
    counted: str
    metric: Metric
    daily: bool = False
    settled: bool = False
    beside_counts: bool = False
    unwanted: bool = False

    @property
    def objective(self) -> Objective:
        per = "age.days" if self.daily else None
        views = "counts.views" if self.beside_counts else None
        return Objective("squared", (0, 30), per, views)

    def one_row_each(self, counts: pl.DataFrame) -> pl.DataFrame:
        """Return the count to predict for each video, or each day of one, with its `key`."""
        by = ["video", "days"] if self.daily else ["video"]
        rows = counts.sort("observed" if self.beside_counts else "views", "observed")
        key = pl.format("{} {}", "id", "days") if self.daily else pl.col("id")
        return rows.unique(by, keep="last").sort(by).with_columns(key=key)
