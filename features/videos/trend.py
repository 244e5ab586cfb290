"""How everyone's videos were doing just before this one was published."""

from datetime import datetime

import polars as pl

from primetime.features.videos.base import Features, State, VideoBuilder, Videos, numbers


class Trend(VideoBuilder):
    """A builder of all videos' recent mean log views or, for dislikes, log dislikes per view."""

    seeded = False
    always_drifts = ("",)

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        measure = pl.col("views").log1p()
        if data.target.beside_counts:
            measure = pl.col("dislikes").log1p() - measure
        columns = {f"everyone_{days}d": data.level(measure, days)["mean"] for days in (14, 90)}
        for detail in sorted(data.has & {"category", "language"}):
            columns[f"{detail}_180d"] = data.level(measure, 180, detail)["mean"]
        return numbers(data, pl.DataFrame(columns))
