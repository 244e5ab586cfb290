"""What the builders for videos share."""

import polars as pl

from primetime.competition.videos.view import Videos
from primetime.features.base import Builder, Features, State

__all__ = ["Features", "State", "VideoBuilder", "Videos", "numbers"]


class VideoBuilder(Builder[Videos]):
    """`fit` sees the videos published before a fold, and `transform` a block of rows."""

    reads = Videos
    pretrains = False


def numbers(data: Videos, table: pl.DataFrame) -> Features:
    """Return features from a table with a line for each of `data.rows`. Nulls become missing."""
    return Features(
        data.users, {column.name: column.to_numpy() for column in table.cast(pl.Float32)}
    )
