"""What an audit finds: for each video, and for each of its days and chart weeks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from primetime.competition.calendar import DAY
from primetime.runtime.display import printable

CAUTION = (
    "An excess is an estimate, and no proof of wrongdoing: it may be advertising or a viral moment "
    "as well as bots."
)
NOT_CLEARED = "Not flagged does not mean cleared: a small, even or very early excess goes unseen."
COLUMNS = ("video_id", "views", "non_organic", "low", "high", "score", "flagged")
# 1970 began on a Thursday, so Fridays are the days 1, 8, 15 and so on.
_FRIDAY = 1
_NAMED, _TITLE = 3, 60


@dataclass(frozen=True)
class PowerLaw:
    """A curve in which a value is a constant times a power of the video's age."""

    scale: float
    power: float

    def __str__(self) -> str:
        return f"{self.scale:.3g} x day^{self.power:.2f}"


@dataclass(frozen=True)
class Wording:
    """What a method calls the range from `low` to `high`, and its sentence on the score."""

    interval: str
    score: str


def verdict(why_flagged: str, why_not: pl.Expr) -> pl.Expr:
    """Return each video's `verdict` in words: what it is and, if it was assessed, why."""
    return (
        pl.when(pl.col("reason").is_not_null())
        .then(pl.lit("not assessed"))
        .when("flagged")
        .then(pl.lit(f"flagged: {why_flagged}"))
        .otherwise("not flagged: " + why_not)
        .alias("verdict")
    )


@dataclass(frozen=True)
class Audit:
    """The result of an audit: a verdict on each video, and the days that it rests on.

    Attributes
    ----------
    videos : polars.DataFrame
        The table of videos, the most suspect first.
    verdicts : polars.DataFrame
        `video`, `title`, the `COLUMNS`, a `reason` where a video is not assessed, and the `verdict`
        in words. `low` and `high` are the ends of an interval for `non_organic`, which is 80% in
        the default method. `high` is null where it is unknown: for a video that the default method
        does not flag, and where the bound would be all the views that were judged.
    spans : polars.DataFrame
        A row for each stretch between two counts of a `video`. All amounts are for the whole
        stretch, not for a day. The last five columns are null where it was not judged.

        - `start` and `end` are microseconds since 1970, and `age` is in days, at its middle.
        - `views` and `likes` are what the video gained.
        - `expected` is the organic views from which an excess is counted.
        - `low` and `high` are the band around those.
        - `non_organic` is the excess that was counted. In a flagged video it is `views - expected`
          wherever `views` is above `high`, and 0 elsewhere. It adds up to the verdict's.
        - `sigmas` is the residual, in units of its usual size.
    per_like : dict of str to PowerLaw
        The organic curves of views per like.
    daily : PowerLaw or None
        The organic curve of daily views.
    notes : list of str
        What was read and left out.
    wording : Wording
        What the method's interval and score mean.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("charts", users=300, kind="velocity")
    >>> "date" in api.audit(folder).by_day().columns
    True
    """

    verdicts: pl.DataFrame
    spans: pl.DataFrame
    per_like: Mapping[str, PowerLaw]
    daily: PowerLaw | None
    notes: list[str]
    wording: Wording

    @property
    def videos(self) -> pl.DataFrame:
        """Return the table of videos, the most suspect first."""
        verdicts = self.verdicts.sort("score", "video", descending=[True, False], nulls_last=True)
        table = verdicts.select(*COLUMNS, pl.exclude(*COLUMNS, "video", "title", "published"))
        return table.with_columns(_whole(table))

    def by_day(self) -> pl.DataFrame:
        """Return the results by UTC date. A span's views are spread evenly over its time."""
        return self._by(pl.col("day"), "date")

    def by_week(self) -> pl.DataFrame:
        """Return the results by chart week, which runs from a Friday to a Thursday."""
        return self._by(pl.col("day") - (pl.col("day") - _FRIDAY) % 7, "friday")

    def summary(self) -> list[str]:
        """Return the audit's answer in sentences: how many are flagged, which, and who is left."""
        judged = self.verdicts.filter(pl.col("reason").is_null())
        flagged, reasons = judged.filter("flagged"), self.verdicts["reason"].drop_nulls()
        answer = (
            f"Flagged: {len(flagged):,} of the {len(judged):,} videos that were assessed, with "
            f"about {flagged['non_organic'].sum():,.0f} views above their organic curves."
        )
        if flagged.is_empty():
            answer = f"No video is flagged, of the {len(judged):,} that were assessed."
        clearest = flagged.sort("score", "video", descending=[True, False]).head(_NAMED)
        left_out = reasons.value_counts().sort("reason").rows()
        return [
            answer if len(judged) else "No video could be assessed.",
            *map(self._excess, clearest.with_columns(_whole(clearest)).to_dicts()),
            *(f"Not assessed, and so not cleared: {n:,}, for {reason}." for reason, n in left_out),
            *([NOT_CLEARED, CAUTION] if len(judged) else []),
        ]

    def _excess(self, video: dict[str, Any]) -> str:
        title = video["title"] or ""
        title = title if len(title) <= _TITLE else f"{title[: _TITLE - 1]}\u2026"
        name = f"{title} ({video['video_id']})" if title else video["video_id"]
        # A stranger's title must not steer the terminal, nor pass for a command on the page.
        name = printable(name).replace("`", "'")
        upper = "or more" if video["high"] is None else f"to {video['high']:,}"
        return (
            f"Among the highest scores: {name}, with an excess of about {video['non_organic']:,} "
            f"of its {video['views']:,} views "
            f"({self.wording.interval}: {video['low']:,} {upper})."
        )

    def _by(self, period: pl.Expr, name: str) -> pl.DataFrame:
        start, end, day = pl.col("start"), pl.col("end"), pl.col("day")
        inside = pl.min_horizontal(end, (day + 1) * DAY) - pl.max_horizontal(start, day * DAY)
        # What came before a first count long after publication cannot be placed.
        unplaced = pl.col("video").is_first_distinct() & (end - start > 60 * DAY)
        known = self.spans.filter(pl.col("video").is_in(self._judged) & ~unplaced)
        days = known.with_columns(day=pl.int_ranges(start // DAY, (end - 1) // DAY + 1)).explode(
            "day"
        )
        shares = (pl.col("views", "non_organic").fill_null(0) * inside / (end - start)).sum()
        sums = (
            days.group_by("video", period.cast(pl.Date).alias(name)).agg(shares).sort("video", name)
        )
        named = self.verdicts.select("video", "video_id").join(
            sums, "video", maintain_order="right"
        )
        return named.drop("video").with_columns(_whole(named))

    @property
    def _judged(self) -> pl.Series:
        return self.verdicts.filter(pl.col("reason").is_null())["video"].implode()


def _whole(table: pl.DataFrame) -> pl.Expr:
    counts = [name for name, kind in table.schema.items() if kind.is_float() and name != "score"]
    return pl.col(counts).round().cast(pl.Int64)
