"""A video's age when it is counted."""

from datetime import datetime

import polars as pl

from primetime.features.videos.base import Features, State, VideoBuilder, Videos, numbers


class Age(VideoBuilder):
    """A builder of the video's age at the time of each count."""

    always_drifts = ("",)
    seeded = False

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        days = pl.col("days").cast(pl.Float64)
        columns = {
            "days": days,
            "days_squared": days**2,
            "days_root": days.sqrt(),
            "days_log": days.log(),
            "hours_log": pl.col("hours").log1p(),
        }
        return numbers(data, data.rows.select(**columns))
