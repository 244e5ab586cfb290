"""What an audit finds: for each video, and for each of its days and chart weeks."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from primetime.competition.calendar import DAY

CAUTION = (
    "An excess is an estimate, and no proof of wrongdoing: it may be advertising or a viral moment "
    "as well as bots."
)
COLUMNS = ("video_id", "views", "non_organic", "low", "high", "score", "flagged")
# 1970 began on a Thursday, so Fridays are the days 1, 8, 15 and so on.
_FRIDAY = 1


@dataclass(frozen=True)
class PowerLaw:
    """A curve in which a value is a constant times a power of the video's age."""

    scale: float
    power: float

    def __str__(self) -> str:
        return f"{self.scale:.3g} x day^{self.power:.2f}"


@dataclass(frozen=True)
class Audit:
    """The result of an audit: a verdict on each video, and the days that it rests on.

    Attributes
    ----------
    videos : polars.DataFrame
        The table of videos, the most suspect first.
    verdicts : polars.DataFrame
        `video`, `title`, the `COLUMNS`, and a `reason` where there is no verdict. `low` and `high`
        are the ends of an interval for `non_organic`. `high` is null where it is unknown: for a
        video that the default method does not flag, and where the bound would be all the views that
        were judged.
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
        judged = self.verdicts.filter(pl.col("reason").is_null())
        flagged, reasons = judged.filter("flagged"), self.verdicts["reason"].drop_nulls()
        lines = [
            f"Of {len(judged):,} videos assessed, {len(flagged):,} are flagged, with about "
            f"{flagged['non_organic'].sum():,.0f} views above their organic curves."
        ]
        left_out = reasons.value_counts().sort("reason").rows()
        return [*lines, *(f"Not assessed: {n:,}, for {reason}." for reason, n in left_out), CAUTION]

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
