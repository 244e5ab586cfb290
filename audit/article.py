"""The method of K-Pop Daisuki's "Statistics and Probability applied to Kpop Videos"."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from primetime.audit.result import Audit, PowerLaw, Wording, verdict
from primetime.audit.snapshots import Snapshots
from primetime.competition.calendar import DAY
from primetime.competition.log.history import changes
from primetime.competition.scoring.metrics import Array
from primetime.runtime.errors import PrimetimeError

# Its formulas of 14 September 2021, which include the margin.
PER_LIKE = {"low": PowerLaw(23, 0.34), "medium": PowerLaw(13, 0.44), "high": PowerLaw(25, 0.37)}
DAILY = PowerLaw(1.03, -0.92)
TIER_VIEWS = (500_000, 900_000, 1_300_000)
FEWEST_VIEWS, ABSURD, TRIM, MARGIN, SAFE_SAMPLE = 50_000, 3, 0.05, 1.5, 120
# It states only the first of these sizes.
FIRST_DAY, SECOND_DAY, FIRST_SUNDAY = 0.1, 0.05, 0.2
FLAGGED_SHARE = 0.05
_LAST_DAY, _FEWEST_A_DAY, _SUNDAY = 365, 10, 3
_WORDING = Wording(
    "range of the estimates",
    f"The score is that share, and a flag needs over {FLAGGED_SHARE}.",
)
_NO_FIRST_DAY, _TOO_SMALL = "a missing first day", f"under {FEWEST_VIEWS:,} views"


def views_per_like(day: Array, total: Array, laws: Mapping[str, PowerLaw] = PER_LIKE) -> Array:
    """Return the most views per like that count as organic. A parabola joins the three tiers."""
    low, medium, high = (law.scale * day**law.power for law in laws.values())
    at = (np.clip(total, TIER_VIEWS[0], TIER_VIEWS[2]) - TIER_VIEWS[1]) / (
        TIER_VIEWS[2] - TIER_VIEWS[1]
    )
    return np.asarray(medium + at * (high - low) / 2 + at**2 * ((high + low) / 2 - medium))


def audit_article(snapshots: Snapshots, refit: bool) -> Audit:
    """Audit the videos by the write-up's method.

    `refit` fits its formulas to the eligible videos.
    """
    days = _days(snapshots)
    videos = snapshots.videos.with_columns(
        reason=pl.when(~pl.col("video").is_in(days["video"].implode()))
        .then(pl.lit(_NO_FIRST_DAY))
        .when(pl.col("views") < FEWEST_VIEWS)
        .then(pl.lit(_TOO_SMALL))
    )
    sizes = videos.filter(pl.col("reason").is_null()).select("video", total="views")
    days = days.join(sizes, "video", maintain_order="left").with_columns(
        per_like=pl.when(pl.col("likes") > 0).then(pl.col("views") / pl.col("likes")),
        share=pl.col("views") / pl.col("views").first().over("video"),
    )
    eligible, notes = _eligible(videos, days)
    per_like, daily = _refitted(eligible) if refit else (PER_LIKE, DAILY)
    notes.append(
        "The formulas are fitted to those." if refit else "The formulas are those of 2021."
    )

    day, views = pl.col("day"), pl.col("views")
    # Views that are forgiven come on top of the curve.
    forgiven = views * day.replace_strict({1: FIRST_DAY, 2: SECOND_DAY}, default=0.0)
    sunday = 1 + FIRST_SUNDAY * ((day <= 7) & ((pl.col("start") + DAY // 2) // DAY % 7 == _SUNDAY))
    limit = pl.Series(views_per_like(days["day"].to_numpy(), days["total"].to_numpy(), per_like))
    limits = {
        "by_likes": pl.when(pl.col("likes") > 0).then(pl.col("likes") * limit * sunday + forgiven),
        "by_views": views.first().over("video") * daily.scale * day**daily.power * sunday
        + forgiven,
    }
    high = pl.coalesce(limits.values())
    days = days.with_columns(
        **{name: (views - allowed).clip(0) for name, allowed in limits.items()},
        low=pl.lit(0.0),
        high=high,
        expected=high,
        non_organic=(views - high).clip(0),
        sigmas=pl.coalesce(_sigmas("per_like", TRIM), _sigmas("share", TRIM)),
    )
    sums = days.group_by("video").agg(
        pl.sum("non_organic"),
        by_likes=pl.when(pl.col("by_likes").count() > 0).then(pl.sum("by_likes")),
        by_views=pl.sum("by_views"),
    )
    verdicts = videos.join(sums, "video", "left").with_columns(
        low=pl.min_horizontal("non_organic", "by_likes", "by_views"),
        high=pl.max_horizontal("non_organic", "by_likes", "by_views"),
        score=(share := pl.col("non_organic") / views).round(4),
        flagged=(share > FLAGGED_SHARE).fill_null(False),
    )
    limit_words = f"{FLAGGED_SHARE:.0%} of its views are above the write-up's curves"
    words = verdict(f"over {limit_words}", pl.lit(f"at most {limit_words}"))
    return Audit(verdicts.with_columns(words), days, per_like, daily, notes, _WORDING)


def trimmed(values: pl.Expr, share: float = TRIM) -> pl.Expr:
    """Return the values without this share of the highest, and as many of the lowest."""
    known = values.drop_nulls().sort()
    cut = (known.len() * share).floor().cast(pl.Int64)
    return known.slice(cut, known.len() - 2 * cut)


def _days(snapshots: Snapshots) -> pl.DataFrame:
    """Return counts for each whole 24 hours from publication, for videos counted within two days.

    The counts are interpolated. One below an earlier count is left out, as it may come back.
    """
    counts = snapshots.counts.join(
        snapshots.videos.select("video", "published"), "video", maintain_order="left"
    )
    age, views, likes = pl.col("age"), pl.col("views"), pl.col("likes")
    counts = counts.filter(views == views.cum_max().over("video"))
    counts = counts.with_columns(likes.cum_max().over("video"))
    counts = counts.with_columns(age=((pl.col("observed") - pl.col("published")) / DAY).clip(0.01))
    counts = counts.filter(((age.first() <= 2) & (age.last() >= 1)).over("video"))
    born = counts.unique("video").with_columns(age=0.0, views=0.0, likes=pl.lit(0.0))
    counts = pl.concat([born, counts]).sort("video", "age")
    days = (
        counts.group_by("video", "published", maintain_order=True)
        .agg(last=age.last().clip(0, _LAST_DAY).cast(pl.Int64))
        .select("video", "published", day=pl.int_ranges(1, pl.col("last") + 1))
        .explode("day")
    )
    # All videos on one line, far enough apart to interpolate them in one call.
    known, asked = (
        t["video"].to_numpy() * 1e5 + t[name].to_numpy()
        for t, name in ((counts, "age"), (days, "day"))
    )
    first = changes(days["video"].to_numpy())

    def gained(name: str) -> pl.Series:
        total = np.interp(asked, known, counts[name].to_numpy()) if len(days) else asked
        return pl.Series(
            name, np.where(first, total, np.diff(total, prepend=0)).clip(0), nan_to_null=True
        )

    end = pl.col("published") + pl.col("day") * DAY
    return days.select(
        "video",
        "day",
        gained("views"),
        gained("likes"),
        start=end - DAY,
        end=end,
        age=pl.col("day") - 0.5,
    )


def _sigmas(name: str, trim: float) -> pl.Expr:
    usual = trimmed(pl.col(name), trim)
    return ((pl.col(name) - usual.mean()) / usual.std()).over("day").fill_nan(None)


def _eligible(videos: pl.DataFrame, days: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Return the days of the videos that pass all four filters, and notes on the others.

    A video that fails is counted under the first filter that it fails.
    """
    failed = {
        reason: int((videos["reason"] == reason).sum()) for reason in (_NO_FIRST_DAY, _TOO_SMALL)
    }
    absurd = {"an absurd day of views per like": "per_like", "an absurd day of views": "share"}
    days = days.with_columns((_sigmas(name, 0) > ABSURD).alias(why) for why, name in absurd.items())
    for reason in absurd:
        before = days["video"].n_unique()
        days = days.filter(~pl.col(reason).any().over("video"))
        failed[reason] = before - days["video"].n_unique()
    counted = "; ".join(f"{number:,} for {reason}" for reason, number in failed.items())
    return days, [
        f"{days['video'].n_unique():,} of {len(videos):,} videos are eligible. Not so: {counted}."
    ]


def _refitted(eligible: pl.DataFrame) -> tuple[dict[str, PowerLaw], PowerLaw]:
    """Return the refitted curves. As in the write-up, only views per like get the margin."""

    def law(days: pl.DataFrame, name: str, margin: float, what: str) -> PowerLaw:
        usual = trimmed(pl.col(name))
        points = days.group_by("day").agg(
            limit=usual.mean() + margin * usual.std(), videos=usual.len()
        )
        points = points.filter(pl.col("videos") >= _FEWEST_A_DAY, pl.col("limit") > 0).sort("day")
        if len(points) < 3:
            raise PrimetimeError(
                f"Under {_FEWEST_A_DAY} eligible videos have three days of {what}. "
                "Add more, or leave out --refit."
            )
        power, scale = np.polyfit(
            np.log(points["day"]), np.log(points["limit"]), 1, w=np.sqrt(points["videos"])
        )
        return PowerLaw(float(np.exp(scale)), float(power))

    if (videos := eligible["video"].n_unique()) < SAFE_SAMPLE:
        raise PrimetimeError(
            f"Only {videos} videos are eligible, and the write-up's method needs {SAFE_SAMPLE}. "
            "Add more, or leave out --refit."
        )
    daily = law(eligible, "share", 0, "views")
    if not eligible["per_like"].count():
        return PER_LIKE, daily
    tier = (pl.col("total") >= TIER_VIEWS[0]).cast(pl.Int8) + (
        pl.col("total") >= TIER_VIEWS[2]
    ).cast(pl.Int8)
    laws = {
        name: law(eligible.filter(tier == at), "per_like", MARGIN, f"likes in the {name} tier")
        for at, name in enumerate(PER_LIKE)
    }
    return laws, daily
