"""The default audit: bursts against curves that are fitted to other videos."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from primetime.audit.bursts import weigh
from primetime.audit.curves import Residuals, amounts, blind_steps, both_kinds, with_opening
from primetime.audit.departures import Departures
from primetime.audit.lags import without_lags
from primetime.audit.reference import FOLDS, Reference, folds_of
from primetime.audit.result import Audit, PowerLaw, Wording, verdict
from primetime.audit.shifts import without_shifts
from primetime.audit.snapshots import (
    FEWEST_SPANS,
    FEWEST_VIEWS,
    SPAN_DAYS,
    Snapshots,
    judged,
    spans,
)
from primetime.audit.windows import Windows, chunks
from primetime.competition.log.history import changes
from primetime.competition.scoring.metrics import Array

# A video is flagged if a burst explains it three times as well as none does.
FLAGGED = np.log(3)
_MOST_BURSTS = 5
# A day is judged from both sides, so two of its sigmas are this many of a single step's.
_BAND = 2 / np.sqrt(2)
_EIGHTY_PERCENT = 1.2816
_WORDING = Wording(
    "80% interval",
    f"The score is the evidence for a burst. A flag needs over {FLAGGED:.1f}, and also a day above "
    "the video's band.",
)
_SCORES = {"video": pl.UInt32, "score": pl.Float64, "doubt": pl.Float64}


@dataclass(frozen=True)
class _Findings:
    """The search's results for each step.

    They are its residual from the video's own curve, the usual size of that, and the log lift that
    bursts give to the span after it.
    """

    left: Array
    usual: Array
    lift: Array


def audit_fitted(snapshots: Snapshots, reference: Reference) -> Audit:
    """Audit the videos for bursts, against curves that were fitted to other videos."""
    every = spans(snapshots).with_row_index("span")
    usable = judged(with_opening(every)).with_columns(days=SPAN_DAYS, counted="views")
    video_folds = folds_of(snapshots.videos["video_id"])
    usable, corrections = _evenly_counted(usable, reference, video_folds)
    kinds, stepped = both_kinds(usable), ~changes(usable["video"].to_numpy())
    video, after = kinds[0].video, amounts(usable, "counted")
    folds = video_folds[video]
    found, scores = _Findings(*np.zeros((3, len(video)))), [pl.DataFrame(schema=_SCORES)]
    for fold in range(FOLDS):
        for own in chunks(video, np.flatnonzero(folds == fold)):
            steps = Residuals.of(reference.curves[fold], kinds, after, own)
            score, part = _search(steps, reference.rates[fold])
            found.left[own], found.usual[own], found.lift[own] = part.left, part.usual, part.lift
            scores.append(score)

    def per_span(values: Array, first: float) -> pl.Series:
        filled = np.full(len(usable), first, np.float64)
        filled[stepped] = values
        return pl.Series(filled, nan_to_null=True)

    usable = usable.with_columns(
        lift=per_span(found.lift, 0),
        shape=per_span(kinds[0].change - found.left, 0),
        usual=per_span(found.usual, np.nan).backward_fill(),
        sigmas=per_span(found.left / found.usual, np.nan),
    )
    bands = _bands(usable)
    every = every.join(bands, "span", "left", maintain_order="left").drop("span")
    notes = [f"The curves are from {reference.videos:,} videos, each left out of its own."]
    notes += corrections
    verdicts = _verdicts(snapshots, every, pl.concat(scores))
    return Audit(verdicts, every, *_power_laws(usable), notes, _WORDING)


def _bands(usable: pl.DataFrame) -> pl.DataFrame:
    """Return each span's `expected` views, its band, and the excess that is counted against it.

    In a burst, the expected views are those without it. Elsewhere they follow the video's curve, at
    the median level of the span and its two neighbours.
    """
    lift, counted, video = pl.col("lift"), pl.col("counted"), pl.col("video")
    level = (pl.col("views") / pl.col("days")).log() - lift - pl.col("shape").cum_sum().over(video)
    nearby = level.rolling_median(3, center=True).over(video).fill_null(level)
    # Bands and excess are in views as they were counted, like every other figure the user sees.
    usable = usable.with_columns(
        expected=counted * pl.when(lift > 0).then(-lift).otherwise(nearby - level).exp()
    )
    expected, width = pl.col("expected"), (_BAND * pl.col("usual")).exp()
    above = (counted > expected * width) & (lift > 0).any().over(video)
    return usable.select(
        "span",
        "sigmas",
        "expected",
        low=expected / width,
        high=expected * width,
        non_organic=pl.when(above).then(counted - expected).otherwise(0),
    )


def _evenly_counted(
    usable: pl.DataFrame, reference: Reference, folds: Array
) -> tuple[pl.DataFrame, list[str]]:
    """Return the spans without shifts and lags, and notes on those. `folds` is by video."""

    def residuals(own: pl.DataFrame) -> Array:
        steps = blind_steps(own)
        return reference.blind_residuals(steps, folds[steps.video])

    if usable.is_empty():
        return usable, []
    blind = residuals(usable)
    if shifts := reference.shifts_in(Departures.of(usable, blind)):
        usable = without_shifts(usable, shifts)
        blind = residuals(usable)
    usable, lagged = without_lags(usable, blind[0])
    notes = [shift.note() for shift in shifts]
    if lagged:
        notes.append(f"Videos whose count lagged and caught up, which is no excess: {lagged:,}.")
    return usable, notes


def _search(steps: Residuals, rates: Array) -> tuple[pl.DataFrame, _Findings]:
    """Return each video's score and findings.

    After a burst is found, take it away and search again.
    """
    lift, rows = np.zeros(len(steps.video)), np.arange(len(steps.video))
    for turn in range(_MOST_BURSTS):
        windows, place = Windows.of(steps), changes(steps.video).cumsum() - 1
        found, at = weigh(steps, windows, rates), np.arange(len(rows))
        flagged = (found.evidence > FLAGGED)[place]
        if not turn:
            columns = [steps.video[found.first], found.evidence, found.doubt]
            kind = found.kind[place] * flagged
            left = steps.left[kind, at]
            usual = steps.spread[kind, at] * windows.roughness[kind, place]
        lift[rows] += flagged * found.lift
        if not len(rows := rows[flagged]):
            break
        edges = (at == found.first[place]) | (at == found.end[place])
        steps = steps.without(found.lift, edges).only(flagged)
    return pl.DataFrame(columns, _SCORES, orient="col"), _Findings(left, usual, lift)


def _verdicts(snapshots: Snapshots, every: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    """Return each video's verdict. Only a flagged video has an interval."""
    totals = every.group_by("video").agg(
        pl.sum("non_organic"),
        usable=pl.sum("usable"),
        judged=pl.col("views").filter("usable").sum(),
    )
    table = snapshots.videos.join(totals, "video", "left").join(scores, "video", "left")
    flagged, width = pl.col("non_organic") > 0, (_EIGHTY_PERCENT * pl.col("doubt")).exp()
    excess = pl.when(pl.col("score").is_not_null()).then("non_organic")
    reason = (
        pl.when(pl.col("score").is_not_null())
        .then(None)
        .when(pl.col("usable").fill_null(0) < FEWEST_SPANS)
        .then(pl.lit(f"too little history: under {FEWEST_SPANS + 1} daily counts that rise"))
        .otherwise(pl.lit(f"too few views: under {FEWEST_VIEWS} a day"))
    )
    why_not = (
        pl.when(pl.col("score") > FLAGGED)
        .then(pl.lit("the score is high, but no day is above the band, so no excess is counted"))
        .otherwise(pl.lit("the evidence for a burst is too weak"))
    )
    return table.select(
        *snapshots.videos.columns,
        non_organic=excess,
        low=excess / width,
        high=pl.when(flagged, excess * width < pl.col("judged")).then(excess * width),
        score=pl.col("score").round(4),
        flagged=flagged.fill_null(False),
        reason=reason,
    ).with_columns(verdict("a burst explains its views best, and rises above the band", why_not))


def _power_laws(usable: pl.DataFrame) -> tuple[dict[str, PowerLaw], PowerLaw | None]:
    """Return a typical video's curves for the report, from the videos' median slope and level."""

    def usual(logs: pl.Expr) -> PowerLaw | None:
        points = usable.select("video", age=(pl.col("age") + 0.5).log(), logs=logs).drop_nulls()
        slopes = points.group_by("video").agg(slope=pl.cov("age", "logs") / pl.var("age"))["slope"]
        if not len(slopes := slopes.filter(slopes.is_finite())):
            return None
        slope = float(np.median(slopes))
        return PowerLaw(float(np.exp(np.median(points["logs"] - slope * points["age"]))), slope)

    organic = pl.col("views").log() - pl.col("lift")
    per_like = usual(organic - pl.when(pl.col("likes") > 0).then("likes").log())
    daily = usual(organic - pl.col("days").log())
    return {"all videos": per_like} if per_like else {}, daily and PowerLaw(1, daily.power)
