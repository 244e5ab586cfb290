"""What a feature builder is shown of videos: each row's details, and counts from before it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import DAY, HOUR
from primetime.competition.clocks import to_clocks
from primetime.competition.videos.catalogue import DETAILS, Catalogue
from primetime.competition.videos.headers import COUNTS
from primetime.competition.videos.target import Target

BLOCK_ROWS, LATEST = 20_000, 100


@dataclass(frozen=True)
class Videos:
    """Some rows of a table of videos, as a feature builder sees them.

    No count is handed out for a row unless it was visible before that row's video was published.
    The one exception is `dislikes`, whose rows have their own views, likes and comments.

    Attributes
    ----------
    rows : polars.DataFrame
        Each row's video and its details.
    users : numpy.ndarray
        Primetime's numbers for the rows.
    target : Target
        What is predicted.
    timezone : str
        The time zone of the platform's clock.
    has : frozenset of str
        The optional columns that exist.
    period : int
        The number of the period that a builder's state is fitted on.
    cutoff : datetime
        The end of that period.

    Examples
    --------
    >>> from primetime import api
    >>> from primetime.kinds import load_task
    >>> task = load_task(api.simulate("charts", users=300, kind="velocity"))
    >>> "title" in task.history(task.train).rows.columns
    True
    """

    _catalogue: Catalogue
    target: Target
    timezone: str
    has: frozenset[str]
    period: int
    cutoff: datetime
    users: NDArray[np.int32]

    @property
    def ids(self) -> pl.Series:
        """Return the id of each row's video, in the order of `users`."""
        return self._catalogue.rows["id"].gather(self.users)

    @property
    def shapes(self) -> str:
        return "(rows,), or (rows, length) for the codes of a text"

    def allows(self, shape: tuple[int, ...], axis: str) -> bool:
        return shape[:1] == self.users.shape and len(shape) <= 2

    def with_keys(self, keys: pl.Series) -> "Videos":
        """Return only the rows that have these keys, which name a video or one day of it."""
        own = self._catalogue.rows["key"].gather(self.users)
        return replace(self, users=self.users[own.is_in(keys.implode()).to_numpy()])

    def blocks(self) -> Iterator["Videos"]:
        for at in range(0, len(self.users), BLOCK_ROWS):
            yield replace(self, users=self.users[at : at + BLOCK_ROWS])

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Return each row's `video`, its details, and `published`, also as a local `clock`.

        Also `days` and `hours`, the age at which it is counted, except for `views`.
        """
        own = self._catalogue.rows[self.users]
        videos = self._catalogue.videos[own["video"]].select("video", "published", *DETAILS)
        videos = videos.with_columns(clock=to_clocks(videos["published"], self.timezone))
        if self.target.settled:
            return videos
        age = own.select("days", hours=((pl.col("observed") - pl.col("published")) / HOUR).clip(0))
        counts = own.select(["views", "likes", "comments"] if self.target.beside_counts else [])
        return videos.with_columns(*age, *counts)

    @cached_property
    def videos(self) -> pl.DataFrame:
        """Return `rows` with one line for each video."""
        return self.rows.unique("video", keep="first", maintain_order=True)

    def by_row(self, table: pl.DataFrame) -> pl.DataFrame:
        """Expand a table with a line for some of the `video`s to one with a line for each row."""
        return (
            self.rows.select("video")
            .join(table, "video", "left", maintain_order="left")
            .drop("video")
        )

    @cached_property
    def earlier(self) -> pl.DataFrame:
        """Return the latest earlier videos of each `video`'s channel, with their visible counts."""
        catalogue = self._catalogue
        listed = catalogue.videos.drop_nulls("channel").select(
            "video", "channel", place=pl.int_range(pl.len()).over("channel")
        )
        pairs = (
            self.videos.select("video", "published")
            .join(listed, "video")
            .with_columns(place=pl.int_ranges((pl.col("place") - LATEST).clip(0), "place"))
            .explode("place")
            .join(listed.rename({"video": "other"}), ["channel", "place"])
            .select("video", "other", "published")
        )
        first = {"first_views": "views", "first_observed": "observed"}
        counts = catalogue.counts.drop_nulls("views").with_columns(
            pl.first(column).over("video").alias(name) for name, column in first.items()
        )
        seen = pairs.sort("published").join_asof(
            counts.rename({"video": "other"}).sort("visible", "observed"),
            left_on="published",
            right_on="visible",
            by="other",
            check_sortedness=False,
        )
        others = catalogue.videos.select(
            "category", "length", "title", other="video", then="published"
        )
        return (
            seen.drop_nulls("visible")
            .join(others, "other")
            .sort("video", "other")
            .select(
                "video", "category", "length", "title", *COUNTS, "first_views",
                ago=(pl.col("published") - pl.col("then")) / DAY,
                hours=((pl.col("observed") - pl.col("then")) / HOUR).clip(0),
                first_hours=((pl.col("first_observed") - pl.col("then")) / HOUR).clip(0),
            )
        )  # fmt: skip

    def level(self, measure: pl.Expr, days: float, by: str | None = None) -> pl.DataFrame:
        """Return each row's `mean` and `number` of a measure over all channels' recent counts."""
        group = pl.col(by) if by else pl.lit("")
        details = self._catalogue.videos.select("video", "published", group=group)
        totals = (
            self._catalogue.counts.join(details, "video")
            .select(
                "video",
                "group",
                value=measure,
                at=pl.max_horizontal("visible", pl.col("published") + 1),
            )
            .drop_nulls()
            .sort("at", "video", "value")
            # Sum whole numbers, so that one count cannot change the rounding of another window's
            # sum.
            .with_columns((pl.col("value") * 1e6).cast(pl.Int64))
            .select(
                "group",
                "at",
                total=pl.col("value").cum_sum().over("group"),
                number=pl.col("value").cum_count().over("group"),
            )
        )
        last = int(totals["at"].to_numpy().max(initial=0))
        own = self.rows.select("published", group=group).with_row_index()

        def until(shift: float) -> pl.DataFrame:
            asked = own.with_columns(
                at=pl.col("published").clip(None, last) - int(shift * DAY)
            ).sort("at")
            found = asked.join_asof(totals, on="at", by="group", check_sortedness=False)
            return found.sort("index").select("total", "number").fill_null(0).cast(pl.Int64)

        window = until(0) - until(days)
        mean = pl.when(pl.col("number") > 0).then(pl.col("total") / pl.col("number") / 1e6)
        return window.select("number", mean=mean)
