"""The audit's report: the verdict on each video, and below it the curves and their residuals."""

from typing import Any

import numpy as np
import polars as pl

from primetime.audit.result import Audit, PowerLaw
from primetime.audit.snapshots import SPAN_DAYS
from primetime.reports.html.document import render
from primetime.reports.html.drawing import COLOURS, GREY, drawn
from primetime.reports.html.parts import Details, Lookup, Section

DAYS = (2, 6, 12)
_DRAWN_DAYS, _TITLE, _MINUTE = 21, 100, 60_000_000
# The page's room, and the most of it that the videos' rows and their charts may take. The rest
# holds the other videos' ids and verdicts.
_BYTES, _ROW_BYTES, _CHART_BYTES = 4_300_000, 1_400_000, 1_300_000
# About what a video's numbers take, and one day of its chart.
_A_ROW, _A_SPAN = 60, 36


def audit_report(name: str, audit: Audit) -> str:
    """Return the audit's report as an HTML page."""
    spans = audit.spans.filter(pl.col("high").is_not_null()).with_columns(
        day=pl.col("age").ceil().cast(pl.Int64), days=SPAN_DAYS
    )
    method = [_curves(audit, spans), _residuals(spans)] if len(spans) else []
    return render(name, audit.summary(), [_videos(audit, spans), *method], "How they were judged")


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
    return Section("The curves", audit.notes, panels, modelling=True)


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
    return Section("Residuals", text, panels, modelling=True)


def _videos(audit: Audit, spans: pl.DataFrame) -> Section:
    """Return the section in which every video can be looked up, with as much of it as fits."""
    videos = _in_order(audit)
    listed = videos.filter(pl.col("bytes").cum_sum() <= _ROW_BYTES)
    days = listed.select("video", "video_id").join(spans, "video", maintain_order="left_right")
    # A video's chart is whole or absent.
    reach = pl.int_range(1, pl.len() + 1).alias("reach")
    days = days.with_columns(reach).filter(pl.max("reach").over("video") * _A_SPAN <= _CHART_BYTES)
    lookup = Lookup(
        "The most suspect first",
        "video",
        listed,
        {
            "Video": "{title}\n{video_id}",
            "Verdict": "{outcome}",
            "Views": "{views:,.0f}",
            "Excess": "{non_organic:,.0f}",
            "Share": "{share:.0%}",
            "Score": "{score:.2f}",
        },
        ids=["video_id"],
        names=["title"],
        details=[*_findings(audit, listed, days["video"]), _chart(days)],
        no_match="No video in the audited files has this id or title, so it was not assessed.",
        absent=videos.slice(len(listed)).select(
            id="video_id",
            name="title",
            reason=pl.col("words")
            + " The page has no room for its row, which is in the audit's table.",
        ),
        absent_bytes=_BYTES - int(listed["bytes"].sum()) - _A_SPAN * len(days),
        caption="Pick a video for its days, or a heading to sort by it. The share is the estimated "
        f"excess over the views. {audit.wording.score}",
    )
    text = ["Search by title or id, or paste a video's address."]
    if len(listed) < len(videos):
        text.append(
            f"The table holds {len(listed):,} of the {len(videos):,} videos. For the others, the "
            "search gives the verdict alone."
        )
    return Section("Each video's verdict", text, [lookup])


def _in_order(audit: Audit) -> pl.DataFrame:
    """Return the videos: the flagged first, each group by score, and last the unassessed."""
    verdict, excess = pl.col("verdict"), pl.col("non_organic")
    title = pl.when(pl.col("title") != "").then(pl.col("title").str.head(_TITLE))
    sentence = verdict.str.head(1).str.to_uppercase() + verdict.str.slice(1)
    unassessed = ", and so not cleared, for " + pl.col("reason")
    return audit.verdicts.sort(
        "flagged", "score", "views", "video", descending=True, nulls_last=True
    ).with_columns(
        title=title,
        outcome=verdict.str.split(":").list.first(),
        words=sentence + unassessed.fill_null("") + ".",
        share=excess / pl.col("views").clip(1),
        bytes=pl.col("video_id").str.len_bytes() + title.str.len_bytes().fill_null(0) + _A_ROW,
    )


def _findings(audit: Audit, listed: pl.DataFrame, drawn_videos: pl.Series) -> list[Details]:
    """Return the details that say in words and numbers what was found in a video."""
    undrawn = pl.col("reason").is_null() & ~pl.col("video").is_in(drawn_videos.implode())
    no_room = pl.lit("The page has no room for its chart. The option --daily writes its days.")
    words = listed.select("video_id", "words", chart=pl.when(undrawn).then(no_room))
    sizes = listed.filter("flagged").select(
        "video_id",
        "non_organic",
        "low",
        "high",
        at_least=pl.when(pl.col("high").is_null()).then("low"),
    )
    interval = "{low:,.0f} to {high:,.0f}\n{at_least:,.0f} or more"
    columns = {"Estimate": "{non_organic:,.0f}", audit.wording.interval.capitalize(): interval}
    return [
        Details("Verdict", words, {"Verdict": "{words}\n{chart}"}),
        Details("Views above its organic curve", sizes, columns),
    ]


def _chart(days: pl.DataFrame) -> Details:
    start, end = pl.col("start") // _MINUTE, pl.col("end") // _MINUTE
    rows = days.select(
        "video_id", start, (end - start).alias("length"), "views", "low", "high", "non_organic"
    )
    columns = {name: f"{{{name}}}" for name in rows.columns[1:]}
    return Details("Views a day against its band", rows, columns, chart="drawBand")
