"""All that is known of the videos, and the rows to predict that follow from it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from primetime.competition.calendar import DAY
from primetime.competition.clocks import to_clocks
from primetime.competition.videos.headers import COUNTS, FLAGS
from primetime.competition.videos.reading import TEXTS

DETAILS = (*TEXTS, "tags", "length", *FLAGS)
# An undated count stands for what a video had at this age.
SETTLED = 30 * DAY
_PARTS = ("videos", "counts", "rows")


@dataclass(frozen=True)
class Catalogue:
    """The videos, their counts and the rows to predict, as three tables in order of publication.

    Times are microseconds since 1970.

    `videos` has `video`, its number; `id`, `published` and the `DETAILS` as first seen.
    `counts` has `video`, `observed`, the `COUNTS`, and from when on they were `visible`.
    `rows` is what gets predicted: a count each, with its `key`, `days` and `target`.
    """

    videos: pl.DataFrame
    counts: pl.DataFrame
    rows: pl.DataFrame

    def save(self, folder: Path) -> None:
        for name in _PARTS:
            getattr(self, name).write_parquet(folder / f"{name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> "Catalogue":
        return cls(*(pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in _PARTS))


def videos_and_counts(listed: pl.DataFrame, counted: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the tables of videos and of counts, whatever the order of the input's rows.

    `counted` is the date given to counts that have none.
    """
    details = [name for name in DETAILS if name != "tags"]
    first = listed.sort("observed", "published", *details, pl.col("tags").list.join("|"))
    videos = (
        first.unique("id", keep="first")
        .select("id", "published", *DETAILS)
        .with_columns(
            pl.coalesce("channel", "channel_name"), pl.coalesce("category", "category_name")
        )
        .sort("published", "id")
        .with_row_index("video")
    )
    counts = listed.drop("published").join(videos.select("id", "video", "published"), on="id")
    counts = counts.select(
        "video",
        *COUNTS,
        dated=pl.col("observed").is_not_null(),
        observed=pl.coalesce("observed", "counted", counted),
        visible=pl.coalesce("visible", pl.col("published") + SETTLED),
    )
    # Of two counts at one time, such as a video listed twice, the higher is the later.
    counts = counts.sort("video", "observed", *COUNTS).unique(["video", "observed"], keep="last")
    return videos, counts.sort("video", "observed")


def with_days(counts: pl.DataFrame, videos: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Add each count's age in calendar `days`. The day of publication is day 1."""
    joined = counts.join(
        videos.select("video", "id", "published"), on="video", maintain_order="left"
    )
    last, first = (to_clocks(joined[at], timezone).dt.date() for at in ("observed", "published"))
    return joined.with_columns(days=((last - first).dt.total_days() + 1).clip(1))


def with_category_names(videos: pl.DataFrame, folders: Sequence[Path]) -> pl.DataFrame:
    """Add category names, from the file's own column, a JSON file beside it, or else the id."""
    names: dict[str, str] = {}
    for file in category_files(folders):
        try:
            found = json.loads(file.read_bytes())
            items = found.get("items")
            names |= {str(i["id"]): i["snippet"]["title"] for i in items} if items else found
        except (ValueError, KeyError, TypeError, AttributeError):
            continue  # Names only label the report, and ids serve as well.
    texts = {key: name for key, name in names.items() if isinstance(name, str)}
    named = pl.col("category").replace_strict(texts, default=None, return_dtype=pl.String)
    plain = pl.col("category").str.replace(r"^(\d+)$", "category ${1}")
    return videos.with_columns(category_name=pl.coalesce("category_name", named, plain))


def category_files(folders: Sequence[Path]) -> list[Path]:
    """Return the JSON files in these folders that may name the categories."""
    return sorted({file for folder in folders for file in folder.glob("*[cC]ategor*.json")})
