"""Snapshots as they come, turned into each video's counts about a day apart."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from primetime.competition.calendar import DAY, HOUR
from primetime.competition.spec import VideoSpec
from primetime.competition.videos.reading import read_listings
from primetime.runtime import progress

FEWEST_SPANS, FEWEST_VIEWS = 4, 100
SPAN_DAYS = (pl.col("end") - pl.col("start")) / DAY
_NEEDED = ("id", "published", "observed", "views")
_USED = (*_NEEDED, "likes", "title", "ratings_disabled")


@dataclass(frozen=True)
class Snapshots:
    """`videos` has `video`, its number; `video_id`, `title`, `published` and its last `views`.

    `counts` has `video`, `observed`, `views` and `likes`, in order. Times are microseconds.
    """

    videos: pl.DataFrame
    counts: pl.DataFrame


def read_snapshots(files: Sequence[Path], spec: VideoSpec) -> Snapshots:
    """Read the counts, keeping the last of those on one UTC date or under half a day apart.

    Of equal counts only the first is kept, since a count that stands still was merely not updated.
    """
    with tempfile.TemporaryDirectory() as scratch, progress.step("Reading", quiet=True):
        listings = read_listings(files, spec, _NEEDED, Path(scratch), _USED)
    for note in (note for listing in listings for note in listing.notes):
        progress.say(note)
    rows = pl.concat(listing.rows.select(_USED[:-1]) for listing in listings)
    rows = rows.sort("id", "observed", "views", "likes", "published", "title")
    videos = (
        rows.group_by(video_id="id", maintain_order=True)
        .agg(pl.last("title"), pl.first("published"), pl.col("views").drop_nulls().last())
        .with_row_index("video")
    )
    counts = rows.select("observed", "views", "likes", video=pl.col("id").rle_id()).drop_nulls(
        "views"
    )

    def unless_next(same: pl.Expr) -> pl.Expr:
        return ~(same & (pl.col("video") == pl.col("video").shift(-1))).fill_null(False)

    observed, views = pl.col("observed"), pl.col("views")
    counts = (
        counts.filter(unless_next(observed // DAY == observed.shift(-1) // DAY))
        .filter(unless_next(observed.shift(-1) - observed < 12 * HOUR))
        .filter(
            views.ne_missing(views.shift()) | pl.col("video").ne_missing(pl.col("video").shift())
        )
    )
    # Some files write 0 for likes that are hidden.
    return Snapshots(videos, counts.with_columns(pl.when(pl.col("likes") > 0).then("likes")))


def spans(snapshots: Snapshots) -> pl.DataFrame:
    """Return each video's gains between two counts: `start`, `end`, `views`, `likes` and `age`.

    The first span starts at publication. It is not `usable` for judging, and neither is one in
    which the count fell, or may only be coming back: the next three, and any later one that makes
    up half of what is still missing.
    """
    first = pl.col("video").ne_missing(pl.col("video").shift())
    counts = snapshots.counts.join(
        snapshots.videos.select("video", "published"), "video", maintain_order="left"
    )
    gained = counts.select(
        "video",
        "published",
        *(pl.when(first).then(name).otherwise(pl.col(name).diff()) for name in ("views", "likes")),
        start=pl.when(first)
        .then(pl.min_horizontal("published", pl.col("observed") - HOUR))
        .otherwise(pl.col("observed").shift()),
        end="observed",
        first=first,
        missing=(pl.col("views").cum_max() - pl.col("views")).shift().over("video"),
    )
    fell = (pl.col("views") < 0).cast(pl.Int32).rolling_max(4, min_samples=1).over("video") > 0
    returns = pl.col("missing").is_between(1, 2 * pl.col("views"))
    return gained.with_columns(
        age=(((pl.col("start") + pl.col("end")) / 2 - pl.col("published")) / DAY).clip(0.25),
        usable=~(pl.col("first") | fell | returns),
    ).drop("published", "first", "missing")


def judged(every: pl.DataFrame) -> pl.DataFrame:
    """Return the usable spans of the videos that have enough of them, with enough views."""
    daily = pl.col("views") / (pl.col("end") - pl.col("start")) * DAY
    enough = (pl.len() >= FEWEST_SPANS) & (daily.mean() >= FEWEST_VIEWS)
    return every.filter("usable").filter(enough.over("video"))
