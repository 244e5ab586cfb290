"""Simulated video files, under the headers of Bilibili's listing and Kaggle's two sets."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.scoring.metrics import Array

FILE = "videos.csv"
# Each word's effect on the log of the views, and on that of the dislikes.
_WORDS = {
    ("challenge", "挑战"): (0.5, 0.2),
    ("official", "官方"): (0.6, -0.3),
    ("secret", "秘密"): (0.3, 0.5),
    ("prank", "整蛊"): (0.2, 0.9),
    ("recipe", "食谱"): (0.1, -0.4),
    ("review", "测评"): (0, 0.1),
    ("travel", "旅行"): (0, -0.2),
    ("music", "音乐"): (0.2, -0.1),
    ("diary", "日记"): (-0.3, 0),
    ("lecture", "讲座"): (-0.5, -0.3),
    ("update", "更新"): (-0.4, 0.3),
    ("live", "直播"): (-0.3, 0),
}
_END = int(datetime(2021, 12, 13, tzinfo=UTC).timestamp())
_DAY = 86_400


@dataclass(frozen=True)
class Platform:
    """How a simulated file looks: its columns, its categories, its span and its language."""

    columns: Callable[[pl.DataFrame, Array], pl.DataFrame]
    categories: tuple[int, ...] = (10, 17, 20, 22, 24)
    days: int = 300
    chinese: bool = False


def simulate_videos(folder: Path, platform: Platform, videos: int, seed: int) -> None:
    """Write simulated video files into `folder`.

    The counts depend on the channel's reach, the words, the length, the hour and random noise.
    """
    random = np.random.default_rng(seed)
    channel = (random.random(videos) ** 2 * max(videos // 12, 4)).astype(int)
    reach, disliked = random.normal(0, (1, 0.4), (channel.max() + 1, 2))[channel].T
    published = np.sort(random.integers(_END - platform.days * _DAY, _END - 9 * _DAY, videos))
    length = np.exp(random.normal(6, 0.8, videos)).astype(int) + 10
    chosen = random.integers(len(_WORDS), size=(videos, 3))
    effects = np.array(list(_WORDS.values()))[chosen].sum(axis=1)
    evening = (published // 3600 + 8 * platform.chinese) % 24 >= 17
    logs = 12 + reach + effects[:, 0] + 0.25 * np.log(length / 400) + 0.3 * evening
    logs += random.normal(0, 0.45, videos)
    words = np.array([pair[platform.chinese] for pair in _WORDS])[chosen].tolist()
    table = pl.DataFrame(
        {
            "id": [f"{number:011x}" for number in random.permutation(videos) * 7919 + 16**9 * 10],
            "channel": channel,
            "category": np.array(platform.categories)[channel % 5],
            "words": words,
            "published": published,
            "length": length,
            "views": np.exp(logs),
            "like_rate": np.exp(random.normal(-3.5, 0.4, videos)),
            "comment_rate": np.exp(random.normal(-6, 0.4, videos) + effects[:, 1] / 2),
            "dislike_rate": np.exp(random.normal(-7, 0.3, videos) + effects[:, 1] + disliked),
        }
    )
    platform.columns(table, random.random((videos, 2))).write_csv(folder / FILE)


def _count(rate: str | None = None) -> pl.Expr:
    return (pl.col("views") * (pl.col(rate) if rate else 1)).round().cast(pl.Int64)


def _time(seconds: pl.Expr, form: str = "%Y-%m-%dT%H:%M:%SZ") -> pl.Expr:
    return pl.from_epoch(seconds).dt.to_string(form)


_WORDS_IN = pl.col("words").list
_TITLE = pl.format("{} #{}", _WORDS_IN.join(" ").str.to_titlecase(), pl.col("published") % 97)
_DESCRIPTION = pl.format(
    'Our new "{}" video,\nwith more at https://example.org/{}', _WORDS_IN.first(), "id"
)


def _listing(table: pl.DataFrame, chance: Array) -> pl.DataFrame:
    return table.select(
        bvid="BV" + pl.col("id"),
        mid="channel",
        author=pl.format("作者{}", "channel"),
        typeid="category",
        title=_WORDS_IN.join(""),
        description=pl.format("今天的{}视频", _WORDS_IN.last()),
        created="published",
        length=pl.format(
            "{}:{}", pl.col("length") // 60, (pl.col("length") % 60).cast(pl.String).str.zfill(2)
        ),
        play=_count(),
        comment=_count("comment_rate"),
        video_review=_count("like_rate") // 10,
    )


def _trending(table: pl.DataFrame, chance: Array) -> pl.DataFrame:
    first, stay = (chance * (2, 6)).astype(int).T
    days = table.with_columns(day=pl.int_ranges(pl.Series(first + 1), pl.Series(first + stay + 2)))
    days = days.explode("day").with_columns(pl.col("views") * pl.col("day").sqrt() / 2)
    hidden = pl.col("published") % 50 == 0
    return days.select(
        video_id="id",
        title=_TITLE,
        publishedAt=_time(pl.col("published")),
        channelId=pl.format("UC{}", "channel"),
        channelTitle=pl.format("Channel {}", "channel"),
        categoryId="category",
        trending_date=_time((pl.col("published") // _DAY + pl.col("day")) * _DAY),
        tags=_WORDS_IN.head(2).list.join("|"),
        view_count=_count(),
        likes=_count("like_rate") * ~hidden,
        dislikes=_count("dislike_rate") * ~hidden,
        comment_count=_count("comment_rate"),
        thumbnail_link=pl.lit(""),
        comments_disabled=False,
        ratings_disabled=hidden,
        description=_DESCRIPTION,
    ).sort("trending_date", "video_id")


def _dislikes(table: pl.DataFrame, chance: Array) -> pl.DataFrame:
    return table.select(
        video_id="id",
        title=_TITLE,
        channel_id=pl.format("UC{}", "channel"),
        channel_title=pl.format("Channel {}", "channel"),
        published_at=_time(pl.col("published"), "%Y-%m-%d %H:%M:%S"),
        view_count=_count(),
        likes=_count("like_rate"),
        dislikes=_count("dislike_rate"),
        comment_count=_count("comment_rate"),
        tags=_WORDS_IN.head(2).list.join(" "),
        description=_DESCRIPTION,
        comments=pl.lit(" "),
    )


BILIBILI = Platform(_listing, (76, 211, 212, 213, 214), 730, chinese=True)
TRENDING, DISLIKES = Platform(_trending), Platform(_dislikes)
