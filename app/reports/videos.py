"""The report's sections on videos: the forecasts, what moves them, the data and the search box."""

from typing import Any

import numpy as np
import polars as pl

from primetime.competition.folds import OOF, TEST, Sample
from primetime.competition.videos.tables import PREDICTION
from primetime.competition.videos.task import UNDATED, VideoTask
from primetime.features.videos.glossary import is_controlled, topic
from primetime.models.training.runs import Run
from primetime.models.training.shap import Attribution, attribute
from primetime.reports.drawing import COLOURS, GREY, bars, drawn, heat_map, short
from primetime.reports.parts import Section
from primetime.submissions.forecasts import forecasts

_POINTS, _SHAP_ROWS, _SWARMS, _CATEGORIES, _TITLE = 1200, 400, 8, 12, 100
_FEWEST = 20
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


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
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda value, _: _rounded(value))
            axis.set_minor_formatter("")
    factors = np.exp(np.abs(np.log1p(predicted) - np.log1p(actual)))
    starts = [task.history(split.train).cutoff for split in task.splits[:-1]]
    typical = [float(np.median(factors[task.folds == fold])) for fold in np.unique(task.folds)]
    caption = "Half of the forecasts are within this factor of the count."
    with drawn(panels, "Error by fold", caption, 0.5 + 0.45 * len(starts)) as axes:
        bars(axes, [f"published from {start:%Y-%m-%d}" for start in starts], typical, ".2f")
    half, most = np.quantile(factors, [0.5, 0.8])
    headlines = [
        f"Half of its forecasts are within a factor of {half:.2f} of the {task.target.counted}, "
        f"and four in five within {most:.2f}. They hold only {task.population}.",
        *[UNDATED] * (UNDATED in task.describe()),
    ]
    return Section(f"How good {run.name} is", (), panels, headlines)


def influences(task: VideoTask, run: Run) -> Section:
    """Return the report's section on what raises and lowers the forecasts."""
    split = task.splits[-2]
    rows = np.sort(np.random.default_rng(0).permutation(split.predicts[OOF].rows)[:_SHAP_ROWS])
    if not (found := attribute(task, run, Sample(split.train.period, rows), [split.name])):
        return Section(
            "What matters",
            ["No run has trees to give SHAP values. `primetime oof DIR lgbm` makes one."],
        )
    effects, topics = found.effects[:, :, 0], np.array(list(map(topic, found.names)))
    sizes = {
        name: float(np.abs(effects[topics == name].sum(axis=0)).mean()) for name in topics.tolist()
    }
    top = sorted(sizes, key=sizes.__getitem__, reverse=True)[:10]
    panels: list[Any] = []
    caption = (
        f"The mean size of the effect on the log count, on {len(rows):,} rows of the last fold."
    )
    with drawn(panels, "By topic", caption, 0.4 + 0.4 * len(top)) as axes:
        bars(axes, top, [sizes[name] for name in top], ".3f")
    varied = [at for at in np.argsort(-np.abs(effects).mean(axis=1)) if _distinct(found, at) > 1]
    _swarms(panels, found, varied[:_SWARMS])
    # A category's or a language's level stands for few values, which make no curve.
    smooth = [at for at in varied if _distinct(found, at) > 4 and "trend." not in found.names[at]]
    for at in dict.fromkeys(
        [*smooth[:1], *[at for at in smooth if is_controlled(found.names[at])][:3]]
    ):
        caption = f"About {topic(found.names[at])}. An association, not a cause."
        with drawn(panels, f"Dependence on {found.names[at]}", caption, 2.7) as axes:
            values = found.values[at, :, 0]
            axes.scatter(values, 100 * np.expm1(effects[at]), s=8, alpha=0.5, linewidths=0)
            low, high = np.nanquantile(values, [0, 0.98])
            axes.axhline(0, color=GREY, linestyle=":")
            axes.set_xlim(low - (high - low) / 30, high + (high - low) / 30)
            axes.set(
                xlabel=short(found.names[at], 40), ylabel=f"change in {task.target.counted}, %"
            )
    own = [name for name in top if any(map(is_controlled, np.array(found.names)[topics == name]))]
    headline = f"What moves them most is {top[0]}." + (
        f" Of what a creator decides, it is {own[0]}." if own else ""
    )
    return Section("What matters", [found.coverage(run)], panels, [headline])


def _distinct(found: Attribution, at: int) -> int:
    values = found.values[at, :, 0]
    return len(np.unique(values[~np.isnan(values)]))


def _swarms(panels: list[Any], found: Attribution, places: list[int]) -> None:
    caption = "A dot a row. Orange is a high value of the feature, blue a low one, and grey none."
    with drawn(panels, "SHAP summary", caption, 0.9 + 0.42 * len(places)) as axes:
        for line, at in enumerate(places):
            values, effect = found.values[at, :, 0], found.effects[at, :, 0]
            colours = np.where(
                np.isnan(values), GREY, np.where(values > np.nanmean(values), *COLOURS[1::-1])
            )
            spread = np.random.default_rng(0).uniform(-0.3, 0.3, len(effect))
            axes.scatter(effect, line + spread, 5, colours.tolist(), alpha=0.5, linewidths=0)
        axes.set_yticks(
            range(len(places)), [short(found.names[at], 26) for at in places], fontsize=9
        )
        axes.invert_yaxis()
        axes.axvline(0, color=GREY, linestyle=":")
        axes.set_xlabel("effect on the log count")


def catalogue(task: VideoTask) -> Section:
    """Return the report's section that describes the videos."""
    videos = task.history(task.everyone(task.test.period)).videos
    panels: list[Any] = []
    weekly = videos.group_by(week=pl.col("clock").dt.truncate("1w")).len().sort("week")
    with drawn(
        panels, "Videos by week of publication", "The test set begins at the dotted line."
    ) as axes:
        axes.plot(
            weekly["week"].to_numpy(), weekly["len"].to_numpy(), marker="." * (len(weekly) < 60)
        )
        axes.axvline(task.history(task.test).cutoff, color=GREY, linestyle=":")
        axes.set_ylim(bottom=0)
    name = pl.col("category_name").fill_null("all videos" if "category" not in task.has else "none")
    days = videos.group_by(name).agg(
        (pl.col("clock").dt.weekday() == day + 1).sum().alias(words)
        for day, words in enumerate(_WEEKDAYS)
    )
    top = days.sort(pl.sum_horizontal(_WEEKDAYS), "category_name", descending=[True, False]).head(
        _CATEGORIES
    )
    top = top.filter((pl.sum_horizontal(_WEEKDAYS) >= _FEWEST) | (pl.int_range(pl.len()) == 0))
    counts = top.select(_WEEKDAYS).to_numpy()
    caption = (
        f"The share of each category's videos that is published on each weekday ({task.timezone})."
    )
    with drawn(panels, "Category by weekday", caption, 0.8 + 0.3 * len(top)) as axes:
        names = [short(name, 16) for name in top["category_name"]]
        heat_map(axes, counts / counts.sum(axis=1, keepdims=True), names, _WEEKDAYS, ".0%")
    return Section("The data", task.describe(), panels)


def search(task: VideoTask, run: Run) -> Section:
    """Return the report's section with the search box."""
    ids, data = task.submission_ids, task.history(task.test)
    table = forecasts(task, run, data, ids, run.predictions(TEST).at(ids))
    tested = table.select(
        "video_id",
        pl.col("title").fill_null("").str.head(_TITLE),
        pl.col("channel").fill_null(""),
        channel_id=data.rows["channel"].fill_null(""),
        days=pl.col("days") if task.target.daily else 0,
        forecast=pl.col(PREDICTION).round().cast(pl.Int64),
        low="low",
        high="high",
        actual=pl.Series(task.counts(task.test.rows)).cast(pl.Int64),
    )
    best = task.catalogue.rows.group_by("video").agg(pl.max("target"))
    channels = (
        task.catalogue.videos.join(best, "video", maintain_order="left")
        .drop_nulls("channel")
        .group_by("channel")
        .agg(
            name=pl.coalesce("channel_name", "channel").last(),
            videos=pl.len(),
            usual=pl.median("target").cast(pl.Int64),
        )
        .sort("videos", "channel", descending=[True, False])
    )
    lookup = {"counted": task.target.counted, "videos": tested.rows(), "channels": channels.rows()}
    text = f"Forecasts of {run.name} for the test videos, with 80% intervals, {task.population}."
    return Section("Look up a channel or a video", [text], lookup=lookup)


def _rounded(count: float) -> str:
    size, mark = next(
        ((s, m) for s, m in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if count >= s), (1, "")
    )
    return f"{count / size:g}{mark}"
