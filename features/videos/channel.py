"""How a channel's earlier videos did, by the counts that were visible before this one."""

from datetime import datetime

import polars as pl

from primetime.features.videos.base import Features, State, VideoBuilder, Videos, numbers

QUARTER_DAYS = 90
HALF_LIVES = (14, 90, 365)


class Quarter(VideoBuilder):
    """A builder of the Bilibili write-up's channel features: the last quarter, and category
    shares.
    """

    needs = ("channel",)
    seeded = False

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        def recent(column: str) -> pl.Expr:
            return pl.col(column).filter(pl.col("ago") <= QUARTER_DAYS)

        columns = {"videos": recent("views").len()}
        for name in ("views", "likes", "comments", "onscreen"):
            columns |= {name: recent(name).mean().log1p()} if name in data.has else {}
        earlier = data.earlier.join(
            data.videos.select("video", own="category"), "video", maintain_order="left"
        )
        if "category" in data.has:
            columns["category_share"] = (pl.col("category") == pl.col("own")).mean()
            columns["main_category_share"] = pl.col("category").unique_counts().max() / pl.len()
        found = data.by_row(earlier.group_by("video").agg(**columns))
        return numbers(data, found.with_columns(pl.col("videos").fill_null(0)))


class Channel(VideoBuilder):
    """A builder of the log counts of a channel's latest and most similar videos, at several
    decays.
    """

    needs = ("channel",)
    seeded = False

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        own = data.videos.select(
            "video", own_category="category", own_length="length", own_title="title"
        )
        earlier = data.earlier.join(own, "video", maintain_order="left")
        views, ago = pl.col("views").log1p(), pl.col("ago")
        freshness = {days: 0.5 ** ((ago - ago.min()) / days) for days in HALF_LIVES}
        columns = {
            "videos": pl.len(),
            "days_since_last": ago.min(),
            "days_since_first": ago.max(),
            "last": views.last(),
            "last_3": views.tail(3).mean(),
            "mean": views.mean(),
            "median": views.tail(20).median(),
            "best": views.max(),
            "worst": views.min(),
            "spread": views.std(),
            **{f"mean_{days}d": _mean(views, weight) for days, weight in freshness.items()},
        }
        usual = freshness[HALF_LIVES[1]]
        for name in ("likes", "dislikes", "comments", "onscreen"):
            if name in data.has:
                known = pl.when(pl.col(name) > 0).then(pl.col(name).log())
                columns |= {
                    name: _mean(known, usual),
                    f"{name}_per_view": _mean(known - views, usual),
                }
        if "dislikes" in data.has and "likes" in data.has:
            columns["dislikes_per_like"] = _mean(
                pl.col("dislikes").log1p() - pl.col("likes").log1p(), usual
            )
        if "category" in data.has:
            columns["same_category"] = _mean(
                views, usual * (pl.col("category") == pl.col("own_category"))
            )
        if "length" in data.has:
            longer = (pl.col("own_length") / pl.col("length")).log()
            columns["longer_than_usual"] = _mean(longer, usual)
            columns["similar_length"] = _mean(views, usual * (-2 * longer.abs()).exp())
        if "title" in data.has:
            earlier = earlier.with_columns(likeness=_likeness(earlier))
            columns["title_likeness"] = pl.col("likeness").max()
            columns["similar_title"] = _mean(views, usual * (pl.col("likeness") + 0.05) ** 3)
        if data.target.daily:
            first, age = pl.col("first_views").log1p(), pl.col("hours").log1p()
            first_age = pl.col("first_hours").log1p()
            columns |= {
                "age": _mean(age, usual),
                "last_age": age.last(),
                "first_count": _mean(first, usual),
                "first_age": _mean(first_age, usual),
                # Views grow about as the root of the age, so this is what each had after a day.
                "after_a_day": _mean(first - (first_age - 3.2) / 2, usual),
                "last_after_a_day": (first - (first_age - 3.2) / 2).last(),
            }
        found = data.by_row(earlier.group_by("video").agg(**columns))
        if data.target.daily:
            due = pl.col("after_a_day") + (data.rows["hours"].log1p() - 3.2) / 2
            found = found.with_columns(at_this_age=due)
        return numbers(data, found.with_columns(pl.col("videos").fill_null(0)))


def _mean(values: pl.Expr, weight: pl.Expr) -> pl.Expr:
    return (values * weight).sum() / weight.filter(values.is_not_null()).sum()


def _likeness(pairs: pl.DataFrame) -> pl.Series:
    """Return the share of words that two titles have in common. A Chinese character is one word."""
    one, other = (
        pl.col(name).str.to_lowercase().str.extract_all(r"\p{Han}|[\w&&\P{Han}]+")
        for name in ("title", "own_title")
    )
    words = pairs.select(one, other)
    shared = pl.col("title").list.set_intersection("own_title").list.len()
    return words.select(
        shared / pl.col("title").list.set_union("own_title").list.len().clip(1)
    ).to_series()
