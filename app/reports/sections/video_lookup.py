"""The report's look-up of a test video: its forecast, and what raised and lowered it."""

import polars as pl

from primetime.competition.folds import TEST, Sample
from primetime.competition.videos.tables import ID, PREDICTION
from primetime.competition.videos.task import VideoTask
from primetime.competition.videos.view import Videos
from primetime.models.training.runs import Run
from primetime.models.training.shap import Attribution
from primetime.reports.explain.video_reasons import HEADINGS, reasons, strongest
from primetime.reports.html.parts import Details, Lookup, Section
from primetime.submissions.forecasts import forecasts

# SHAP values take most of the report's time, and titles most of its size.
_EXPLAINED, _TITLE, _LISTED_BYTES = 800, 100, 1_500_000
# About what a row's numbers and ids take.
_ROW_BYTES = 50


def explained_rows(task: VideoTask) -> Sample:
    """Return the rows that get reasons on the page: the last of each of the latest test videos."""
    is_last = pl.Series(task.groups(task.test.rows)).is_last_distinct().to_numpy()
    return Sample(task.test.period, task.test.rows[is_last][-_EXPLAINED:])


def look_up(task: VideoTask, run: Run, found: Attribution | None, explained: Videos) -> Section:
    """Return the report's section with the search box. `found` is for the `explained` rows."""
    rows, daily = _latest_rows(task, run), task.target.daily
    entries = rows.unique(ID, keep="last", maintain_order=True)
    details = _reasons(found, explained, entries[ID]) if found else []
    if daily:
        line = "Day {days}: {prediction:,.0f}\n{low:,.0f} to {high:,.0f}; actual {actual:,.0f}"
        details.append(Details("Day by day, with 80% intervals", rows, {"": line}))
    about = "{name}: {videos:,.0f} in the data, with a median of {usual:,.0f} "
    channels = _channels(task)
    details.append(Details("Its channel", channels, {"": f"{about}{task.target.counted}."}))
    lookup = Lookup(
        "Test videos",
        "video",
        entries.reverse(),
        {
            "Video": "{title}\n{channel}\n{video_id}" + ("\nday {days}" if daily else ""),
            "Forecast": "{prediction:,.0f}",
            "80% interval": "{low:,.0f} to {high:,.0f}",
            "Actual": "{actual:,.0f}",
        },
        ids=[ID, "channel_id"],
        names=["title", "channel"],
        details=details,
        no_match="No match among the data's titles, channel names and ids.",
        absent=_absent(task, entries, channels),
    )
    text = (
        f"Forecasts of {task.target.counted} by {run.name}, {task.population}. Pick a video to see "
        "what raised and lowered its forecast. These are associations, not causes."
    )
    return Section("Look up a channel or a video", [text], [lookup])


def _latest_rows(task: VideoTask, run: Run) -> pl.DataFrame:
    """Return the forecasts for as many of the latest test videos as the page has room for."""
    ids, data = task.submission_ids, task.history(task.test)
    rows = forecasts(task, run, data, ids, run.predictions(TEST).at(ids)).with_columns(
        pl.coalesce("title", ID).str.head(_TITLE).alias("title"),
        pl.col(PREDICTION).round(),
        channel_id=data.rows["channel"],
        actual=task.counts(task.test.rows),
    )
    texts = pl.sum_horizontal(pl.col("title", "channel", "channel_id").str.len_bytes())
    size = _ROW_BYTES + pl.when(pl.col(ID).is_first_distinct()).then(texts).otherwise(0)
    rows = rows.with_columns(size=size.cum_sum(reverse=True))
    return rows.filter(pl.max("size").over(ID) <= _LISTED_BYTES)


def _reasons(found: Attribution, explained: Videos, listed: pl.Series) -> list[Details]:
    each = reasons(found, explained)
    each = each.select(explained.ids.gather(each["row"]).alias(ID), pl.all())
    columns = {"What": "{words}", "Effect": "{change:+.0%}"}
    advice = (
        f"The page has reasons for the latest {len(explained.users):,} videos. For this one, run: "
        "primetime explain DIR {video_id}"
    )
    others = listed.filter(~listed.is_in(explained.ids.implode())).to_frame()
    return [
        *(Details(title, strongest(each, own), columns) for own, title in HEADINGS.items()),
        Details("Why", others, {"": advice}),
    ]


def _channels(task: VideoTask) -> pl.DataFrame:
    """Return each channel's `name`, its number of `videos`, and their `usual` highest count."""
    best = task.catalogue.rows.group_by("video").agg(pl.max("target"))
    return (
        task.catalogue.videos.join(best, "video", maintain_order="left")
        .drop_nulls("channel")
        .group_by(channel_id="channel")
        .agg(
            name=pl.coalesce("channel_name", "channel").last(),
            videos=pl.len(),
            usual=pl.median("target"),
        )
        .sort("videos", "channel_id", descending=[True, False])
    )


def _absent(task: VideoTask, entries: pl.DataFrame, channels: pl.DataFrame) -> pl.DataFrame:
    """Return the channels and videos that the data has and the look-up lacks, with the reasons."""
    ask = "`primetime explain DIR ID` gives what is known of it."
    channels = channels.join(entries, "channel_id", "anti", maintain_order="left")
    videos = task.catalogue.videos.filter(~pl.col("id").is_in(entries[ID].implode())).reverse()
    reason = (
        pl.when(~pl.col("video").is_in(task.catalogue.rows["video"].implode()))
        .then(pl.lit(f"Its {task.target.counted} are not known. `primetime predict` forecasts it."))
        .when(pl.col("published") < task.starts[task.test.period])
        .then(pl.lit(f"It was published before the test set begins. {ask}"))
        .otherwise(pl.lit(f"The page has room only for later videos. {ask}"))
    )
    unlisted = pl.lit(f"This channel has no video among the latest. {ask}")
    return pl.concat(
        [
            channels.select(id="channel_id", name="name", reason=unlisted),
            videos.select("id", name=pl.col("title").str.head(_TITLE), reason=reason),
        ]
    )
