"""Whether a video has each of the commonest categories, languages, channels or tags."""

from datetime import datetime
from typing import ClassVar

import polars as pl

from primetime.features.videos.base import Features, State, VideoBuilder, Videos, numbers


class TopValues(VideoBuilder):
    """A builder of flags for the training period's most common values of the detail in `needs`."""

    seeded = False
    most: ClassVar[int]
    shown_as: ClassVar[str | None] = None

    def fit(self, data: Videos, cutoff: datetime) -> State:
        name = pl.coalesce(self.shown_as, "value") if self.shown_as else pl.col("value")
        values = data.videos.with_columns(value=self._values()).explode("value").drop_nulls("value")
        counts = values.group_by("value").agg(videos=pl.col("video").n_unique(), name=name.min())
        top = counts.sort("videos", "value", descending=[True, False]).head(self.most)
        # Two channels may share a name.
        unique = pl.when(pl.col("name").is_unique()).then("name")
        return {
            "values": top.with_columns(name=unique.otherwise(pl.format("{} ({})", "name", "value")))
        }

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        values = pl.col("values").list
        columns = (
            values.contains(pl.lit(value)).fill_null(False).alias(f"is_{name}")
            for value, name in state["values"].select("value", "name").rows()
        )
        return numbers(data, data.rows.select(values=self._values()).select(columns))

    def _values(self) -> pl.Expr:
        return pl.concat_list(self.needs[0])


class Category(TopValues):
    """A builder of a flag for each common category."""

    needs, most, shown_as = ("category",), 30, "category_name"


class Language(TopValues):
    """A builder of a flag for each common language."""

    needs, most = ("language",), 8


class TopChannels(TopValues):
    """A builder of a flag for each of the channels with the most videos."""

    needs, most, shown_as = ("channel",), 100, "channel_name"


class Tags(TopValues):
    """A builder of a flag for each common tag."""

    needs, most = ("tags",), 30
