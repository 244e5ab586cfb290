"""The audit's report: its curves, their residuals, and each video against its band."""

from typing import Any

import numpy as np
import polars as pl

from primetime.audit.result import Audit, PowerLaw
from primetime.audit.snapshots import SPAN_DAYS
from primetime.reports.html.document import render
from primetime.reports.html.drawing import COLOURS, GREY, drawn
from primetime.reports.html.parts import Section

DAYS = (2, 6, 12)
_DRAWN_DAYS, _MOST_SPANS, _TITLE = 21, 100_000, 100


def audit_report(name: str, audit: Audit) -> str:
    """Return the audit's report as an HTML page."""
    spans = audit.spans.filter(pl.col("high").is_not_null()).with_columns(
        day=pl.col("age").ceil().cast(pl.Int64), days=SPAN_DAYS
    )
    sections = (
        [_videos(audit, spans), _curves(audit, spans), _residuals(spans)] if len(spans) else []
    )
    return render(name, audit.summary(), sections)


def _curves(audit: Audit, spans: pl.DataFrame) -> Section:
    panels: list[Any] = []
    early = spans.filter(pl.col("day") <= _DRAWN_DAYS)

    def draw(title: str, measure: pl.Expr, laws: dict[str, PowerLaw]) -> None:
        quartiles = (measure.quantile(q).alias(str(q)) for q in (0.25, 0.5, 0.75))
        points = early.group_by("day").agg(quartiles).drop_nulls().sort("day").to_numpy().T
        if not points.size:
            return
        with drawn(panels, title, "The dots are the videos' median, in their middle half.") as axes:
            axes.fill_between(points[0], points[1], points[3], color=GREY, alpha=0.25, linewidth=0)
            axes.plot(points[0], points[2], "o", color=COLOURS[-1], markersize=3)
            days = np.linspace(1, points[0].max(), 60)
            for words, law in laws.items():
                axes.plot(days, law.scale * days**law.power, label=f"{words}: {law}")
            axes.set(xlabel="day", ylim=(0, None))
            axes.locator_params("x", integer=True)
            axes.legend() if laws else None

    draw(
        "Views per like",
        pl.when(pl.col("likes") > 0).then(pl.col("views") / pl.col("likes")),
        dict(audit.per_like),
    )
    if daily := audit.daily:
        # A video first seen later is put on the curve there.
        rate, first = pl.col("views") / pl.col("days"), pl.col("age").first() + 0.5
        early = early.with_columns(share=(rate / rate.first() * first**daily.power).over("video"))
        draw("Daily views, as a share of the first day's", pl.col("share"), {"curve": daily})
    return Section("The curves", audit.notes, panels)


def _residuals(spans: pl.DataFrame) -> Section:
    known, text = spans.drop_nulls("sigmas"), []
    panels: list[Any] = []
    for day in DAYS:
        sigmas = known.filter(pl.col("day") == day)["sigmas"].to_numpy()
        if not len(sigmas):
            text.append(f"No video has a residual on day {day}.")
            continue
        under = f"{(sigmas < 2).mean():.1%} of {len(sigmas):,} videos are under 2 sigma."
        caption = f"{under} The end bars hold all beyond."
        with drawn(panels, f"Residuals on day {day}", caption, 2.4) as axes:
            axes.hist(sigmas.clip(-5, 5), np.linspace(-5.25, 5.25, 22))
            axes.axvline(2, color=COLOURS[1], linestyle=":")
            axes.set(xlabel="sigma", ylabel="videos")
    if len(known):
        always = known.group_by("video").agg(pl.max("sigmas") < 2)["sigmas"].to_numpy().mean()
        days = (known["sigmas"] < 2).to_numpy().mean()
        text.insert(
            0,
            f"{days:.1%} of all days are under 2 sigma, and {always:.1%} of the videos always. "
            "A normal curve would have 97.7% of the days; real views have heavier tails.",
        )
    return Section("Residuals", text, panels)


def _videos(audit: Audit, spans: pl.DataFrame) -> Section:
    """Return the section that lists every flagged video, and as many of the others as fit."""
    counts = pl.col("views", "low", "high", "non_organic").round().cast(pl.Int64)
    seconds = (pl.col("start", "end") // 1_000_000).cast(pl.Int64)
    series = spans.group_by("video").agg(spans=pl.concat_list(seconds, counts))
    judged = (
        audit.verdicts.drop_nulls("score")
        .join(series, "video")
        .sort("flagged", "score", "video", descending=[True, True, False])
    )
    shown = judged.filter(pl.col("flagged") | (pl.col("spans").list.len().cum_sum() <= _MOST_SPANS))
    rows = shown.select(
        pl.col("title").fill_null("").str.head(_TITLE),
        counts,
        "score",
        "flagged",
        "spans",
        "video_id",
    ).rename({"video_id": "id", "non_organic": "excess"})
    note = f"This shows the {len(shown):,} most suspect of {len(judged):,} videos."
    text = [note] if len(shown) < len(judged) else []
    return Section("Each video against its band", text, bands=rows.to_dicts())
