"""A video's own views, likes and comments, from which its dislikes are estimated."""

from datetime import datetime

import polars as pl

from primetime.features.videos.base import Features, State, VideoBuilder, Videos, numbers


class Counts(VideoBuilder):
    """A builder of the video's own counts, each as log(1 + count)."""

    seeded = False

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        views, likes, comments = (pl.col(name).log1p() for name in ("views", "likes", "comments"))
        columns = {
            "views": views,
            "likes": likes,
            "comments": comments,
            "likes_per_view": likes - views,
            "comments_per_view": comments - views,
            "comments_per_like": comments - likes,
        }
        return numbers(data, data.rows.select(**columns))
