"""The report's sections on videos: how good the forecasts are, and the data."""

from typing import Any

import numpy as np
import polars as pl

from primetime.competition.folds import OOF
from primetime.competition.videos.tables import PREDICTION
from primetime.competition.videos.task import UNDATED, VideoTask
from primetime.models.training.runs import Run
from primetime.reports.html.drawing import GREY, bars, drawn, heat_map, plain_numbers, short
from primetime.reports.html.parts import Section
from primetime.reports.sections.posting_effects import WEEKDAYS

_POINTS, _CATEGORIES = 1200, 12
_FEWEST = 20


def accuracy(task: VideoTask, run: Run) -> Section:
    """Return the report's section on how accurate the forecasts are."""
    ids, actual = task.ids(task.train.rows), task.counts(task.train.rows)
    predicted = task.table(ids, run.predictions(OOF).at(ids))[PREDICTION].to_numpy()
    panels: list[Any] = []
    some = np.random.default_rng(0).permutation(len(ids))[:_POINTS]
    caption = (
        f"{len(some):,} validation rows, each forecast by a model of the videos before its fold."
    )
    with drawn(panels, "Predicted against actual", caption, 3.6) as axes:
        axes.scatter(predicted[some] + 1, actual[some] + 1, s=7, alpha=0.35, linewidths=0)
        axes.plot(ends := [actual.min() + 1, actual.max() + 1], ends, color=GREY, linestyle=":")
        axes.set(
            xscale="log", yscale="log", xlabel=f"predicted {task.target.counted}", ylabel="actual"
        )
        plain_numbers(axes.xaxis)
        plain_numbers(axes.yaxis)
    factors = np.exp(np.abs(np.log1p(predicted) - np.log1p(actual)))
    starts = [task.history(split.train).cutoff for split in task.splits[:-1]]
    typical = [float(np.median(factors[task.folds == fold])) for fold in np.unique(task.folds)]
    caption = "Half of the forecasts are within this factor of the count."
    with drawn(panels, "Error by fold", caption, 0.5 + 0.45 * len(starts)) as axes:
        bars(axes, [f"published from {start:%Y-%m-%d}" for start in starts], typical, ".2f")
    half, most = np.quantile(factors, [0.5, 0.8])
    headlines = [
        f"Half of the forecasts are within a factor of {half:.2f} of the {task.target.counted}, "
        f"and four in five within {most:.2f}. They hold only {task.population}.",
        *([UNDATED] if UNDATED in task.describe() else []),
    ]
    return Section(f"How good {run.name} is", (), panels, headlines, modelling=True)


def catalogue(task: VideoTask) -> Section:
    """Return the report's section that describes the videos."""
    videos = task.history(task.everyone(task.test.period)).videos
    panels: list[Any] = []
    weekly = videos.group_by(week=pl.col("clock").dt.truncate("1w")).len().sort("week")
    with drawn(
        panels, "Videos by week of publication", "The test set begins at the dotted line."
    ) as axes:
        marker = "." if len(weekly) < 60 else ""
        axes.plot(weekly["week"].to_numpy(), weekly["len"].to_numpy(), marker=marker)
        axes.axvline(task.history(task.test).cutoff, color=GREY, linestyle=":")
        axes.set_ylim(bottom=0)
    name = pl.col("category_name").fill_null("all videos" if "category" not in task.has else "none")
    days = videos.group_by(name).agg(
        (pl.col("clock").dt.weekday() == day + 1).sum().alias(words)
        for day, words in enumerate(WEEKDAYS)
    )
    top = days.sort(pl.sum_horizontal(WEEKDAYS), "category_name", descending=[True, False]).head(
        _CATEGORIES
    )
    top = top.filter((pl.sum_horizontal(WEEKDAYS) >= _FEWEST) | (pl.int_range(pl.len()) == 0))
    counts = top.select(WEEKDAYS).to_numpy()
    caption = (
        f"The share of each category's videos that is published on each weekday ({task.timezone})."
    )
    with drawn(panels, "Category by weekday", caption, 0.8 + 0.3 * len(top)) as axes:
        names = [short(name, 16) for name in top["category_name"]]
        heat_map(axes, counts / counts.sum(axis=1, keepdims=True), names, WEEKDAYS, ".0%")
    return Section("The data", task.describe(), panels, modelling=True)
