"""What raised or lowered the forecast for a video, or for a channel's latest ones."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from primetime.competition.folds import OOF, TEST, Sample
from primetime.competition.videos.task import VideoTask
from primetime.features.base import Array
from primetime.models.training.runs import Run
from primetime.models.training.shap import attribute
from primetime.reports.explain.video_reasons import HEADINGS, reasons, strongest
from primetime.runtime.display import printable
from primetime.runtime.errors import PrimetimeError
from primetime.submissions.forecasts import forecasts

_ROWS = 12


@dataclass(frozen=True)
class VideoExplanation:
    """The forecasts for a video or a channel and the reasons for them. `print` shows them.

    Attributes
    ----------
    forecasts : polars.DataFrame
        The forecast counts.
    effects : polars.DataFrame
        Each `topic`, whether the creator has `controlled` it, its mean `effect` on the log of the
        count, and `words` with the video's own value. A video is explained at its last count.
    lines : list of str
        The explanation in words.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("charts", users=300, kind="velocity")
    >>> run = api.oof(folder, "baseline")
    >>> video = api.export(folder, "test:baseline")["video_id"][0]
    >>> api.explain(folder, video, run="baseline").forecasts.is_empty()
    False
    """

    forecasts: pl.DataFrame
    effects: pl.DataFrame
    lines: list[str]

    def __str__(self) -> str:
        # Titles are untrusted text, so their control characters must not reach the terminal.
        return "\n".join(printable(line) for line in self.lines)


def rows_of(task: VideoTask, given: str) -> Array:
    """Return the rows of the video with this id, or else of the channel with this id or name."""
    rows, videos = task.catalogue.rows, task.catalogue.videos
    chosen = rows["id"] == given.strip()
    if not chosen.any() and (channel := task.channel(given)):
        chosen = rows["video"].is_in(videos.filter(channel=channel)["video"].implode())
    if not chosen.any():
        raise PrimetimeError(
            f'There is no video or channel "{given}" with known {task.target.counted}. The '
            "search box of `primetime report` finds them, and `primetime predict` takes a new one."
        )
    return np.flatnonzero(chosen.to_numpy()).astype(np.int32)


def explain_videos(task: VideoTask, run: Run, rows: Array) -> VideoExplanation:
    """Explain the rows of the latest period that has any, with the model that had not seen them."""
    outputs = [
        (split, name, sample) for split in task.splits for name, sample in split.predicts.items()
    ]
    fitting = [
        (s, name, own)
        for s, name, sample in outputs
        if len(own := np.intersect1d(rows, sample.rows))
    ]
    split, output, rows = fitting[-1] if fitting else (task.splits[-1], None, rows)
    sample = Sample(split.train.period, rows[-_ROWS:])
    ids, data, actual = task.ids(sample.rows), task.history(sample), task.counts(sample.rows)
    if output in (OOF, TEST):
        table = forecasts(task, run, data, ids, run.predictions(output).at(ids)).with_columns(
            actual=actual
        )
        lines = [
            f"Forecasts of {task.target.counted} by {run.name}, {task.population}:",
            *map(forecast_line, table.to_dicts()),
        ]
    else:
        table = task.keys(ids).with_columns(title=data.rows["title"], actual=actual)
        lines = [
            "These videos are in no validation or test set, so there is no fair forecast:",
            *(
                f"  {count:,.0f} {task.target.counted}  {title or ''}"
                for title, count in table.select("title", "actual").rows()
            ),
        ]
    last = Sample(sample.period, sample.rows[data.rows["video"].is_last_distinct().to_numpy()])
    if not (found := attribute(task, run, last, [split.name])):
        advice = (
            f"No run has trees to give SHAP values. `primetime oof {task.folder} lgbm` makes one."
        )
        return VideoExplanation(table, pl.DataFrame(), [*lines, "", advice])
    effects = _averaged(reasons(found, task.history(last)), len(last.rows))
    if len(last.rows) > 1:
        lines += ["", f"The reasons are the mean over these {len(last.rows)} videos."]
    elif len(table) > 1:
        lines += ["", f"The reasons are those for day {table['days'][-1]}."]
    for controlled, heading in HEADINGS.items():
        top = strongest(effects, controlled).select("change", "words").rows()
        lines += ["", f"{heading}:"]
        lines += [f"  {change:+6.0%}  {words}" for change, words in top] or ["  nothing"]
    caveat = "These are associations, not causes: changing one need not change the count."
    return VideoExplanation(table, effects, [*lines, "", caveat, found.coverage(run)])


def _averaged(each: pl.DataFrame, videos: int) -> pl.DataFrame:
    """Return each topic's mean effect, largest first. A value is given only if all share it."""
    shared = (pl.col("words").n_unique() == 1) & (pl.len() == videos)
    some = pl.format("{} ({} of the {} videos)", pl.first("topic"), pl.len(), videos)
    means = each.group_by("topic", "controlled").agg(
        effect=pl.sum("effect") / videos,
        words=pl.when(shared)
        .then(pl.first("words"))
        .when(pl.len() < videos)
        .then(some)
        .otherwise(pl.first("topic")),
    )
    return means.sort(-pl.col("effect").abs(), "topic")


def forecast_line(row: dict[str, object]) -> str:
    """Return one row's forecast as a line of text."""
    day = f"day {row['days']}: " if "days" in row else ""
    actual = f", actual {row['actual']:,.0f}" if "actual" in row else ""
    title = f"  {str(row['title'])[:60]}" if row["title"] else ""
    interval = f"80% interval {row['low']:,} to {row['high']:,}"
    return f"  {day}{row['prediction']:,.0f} ({interval}){actual}{title}"
