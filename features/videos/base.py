"""What the builders for videos share."""

import polars as pl

from primetime.competition.videos.view import Videos
from primetime.features.base import Builder, Features, State

__all__ = ["Features", "State", "VideoBuilder", "Videos", "numbers"]


class VideoBuilder(Builder[Videos]):
    """The base class of feature builders for videos.

    `fit` sees the videos published before a fold, and `transform` a block of rows.

    Parameters
    ----------
    seed : int, default 0
        The seed for whatever the builder draws at random.

    Attributes
    ----------
    needs : tuple of str
        The optional columns that must be in `data.has`.

    Examples
    --------
    >>> class TitleLength(VideoBuilder):
    ...     def transform(self, state, data, cutoff):
    ...         return numbers(data, data.rows.select(length=pl.col("title").str.len_chars()))
    >>> from primetime import api
    >>> from primetime.kinds import load_task
    >>> task = load_task(api.simulate("charts", users=300, kind="velocity"))
    >>> data = task.history(task.train)
    >>> list(TitleLength().transform({}, data, data.cutoff).columns)
    ['length']
    """

    reads = Videos
    pretrains = False


def numbers(data: Videos, table: pl.DataFrame) -> Features:
    """Return features from a table with a line for each of `data.rows`. Nulls become missing."""
    return Features(
        data.users, {column.name: column.to_numpy() for column in table.cast(pl.Float32)}
    )
