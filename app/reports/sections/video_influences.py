"""The report's section on what moves a video's forecast, in the words that `explain` uses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.calendar import DAY
from primetime.competition.videos.task import VideoTask
from primetime.competition.videos.view import Videos
from primetime.features.base import Array
from primetime.features.videos.glossary import Measure, measure, topic
from primetime.models.training.runs import Run
from primetime.models.training.shap import Attribution
from primetime.reports.explain.video_reasons import reasons
from primetime.reports.html.drawing import (
    COLOURS,
    GREY,
    bars,
    drawn,
    name_rows,
    plain_numbers,
    short,
)
from primetime.reports.html.parts import Section
from primetime.runtime.progress import count

_DOTS, _BARS, _SWARMS, _CURVES_EACH, _NAMED = 400, 10, 8, 3, 2
_SMALLEST = 0.001
# A flag or a category's level has too few values to make a curve.
_FEWEST_VALUES = 5


@dataclass(frozen=True)
class _Topic:
    """The features that are about one thing, with their SHAP values summed for each video.

    `size` is the mean size of the effect, in which a video that lacks the topic counts as 0.
    `values` are those of its strongest feature that has a `measure`, and NaN if none has.
    """

    words: str
    controlled: bool
    size: float
    effects: Array
    measure: Measure | None
    values: Array


def influences(task: VideoTask, run: Run, found: Attribution | None, data: Videos) -> Section:
    """Return the report's section on what raises and lowers the forecasts for these videos."""
    if not found:
        advice = "No run has trees to give SHAP values. `primetime oof DIR lgbm` makes one."
        return Section("What else matters", [advice])
    topics = _topics(found, reasons(found, data))
    top = topics[:_BARS]
    panels: list[Any] = []
    caption = (
        "How far each usually moves a forecast, up or down, over the latest "
        f"{count(len(data.users), 'test video')}."
    )
    with drawn(panels, "By topic", caption, 0.4 + 0.4 * len(top)) as axes:
        shown = [each for each in top if each.size >= _SMALLEST] or top[:1]
        bars(axes, [each.words for each in shown], [np.expm1(e.size) for e in shown], ".1%")
    _swarms(panels, top[:_SWARMS])
    curved = [each for each in topics if each.size and _distinct(each.values) >= _FEWEST_VALUES]
    for controlled in (True, False):
        for each in [each for each in curved if each.controlled == controlled][:_CURVES_EACH]:
            _dependence(panels, each, task.target.counted)
    headlines = [
        f"{start}: {'; '.join(named)}."
        for start, controlled in (
            ("What else matters, and is out of a creator's hands", False),
            ("Of what a creator decides, the forecasts use most", True),
        )
        if (named := [e.words for e in shown if e.controlled == controlled][:_NAMED])
    ]
    return Section("What else matters", [found.coverage(run)], panels, [" ".join(headlines)])


def _topics(found: Attribution, each: pl.DataFrame) -> list[_Topic]:
    """Return the topics of these `reasons`, the strongest first."""
    values, topics = found.values[:, :, 0], []
    strongest = np.argsort(-found.effects[:, :, 0].std(axis=1), kind="stable")
    for (words, controlled), own in each.group_by("topic", "controlled", maintain_order=True):
        dots = own.gather_every(len(own) // _DOTS + 1)
        rows, effects = dots["row"].to_numpy(), dots["effect"].to_numpy()
        readable = (
            (scale, values[at, rows])
            for at in strongest
            if topic(found.names[at]) == words
            and (scale := measure(found.names[at]))
            and _distinct(values[at, rows]) > 1
        )
        scale, shown = next(readable, (None, np.full(len(rows), np.nan)))
        size = float(own["effect"].abs().sum()) / values.shape[1]
        topics.append(_Topic(words, controlled, size, effects, scale, shown))
    return sorted(topics, key=lambda each: (-each.size, each.words))


def _distinct(values: Array) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def _swarms(panels: list[Any], topics: list[_Topic]) -> None:
    caption = (
        "A dot is a video. Orange is a high value of what stands under the topic, and blue a low "
        "one. Grey dots have no such value."
    )
    with drawn(panels, "SHAP summary", caption, 0.7 + 0.62 * len(topics)) as axes:
        for line, each in enumerate(topics):
            colours = np.full(len(each.values), GREY)
            if each.measure:
                middle = np.nanmean(each.values)
                colours[each.values > middle], colours[each.values <= middle] = COLOURS[1::-1]
                under = {"color": COLOURS[-1], "in_layout": False}
                words = short(each.measure.words, 70)
                axes.text(0, line - 0.2, words, transform=axes.get_yaxis_transform(), **under)
            spread = np.random.default_rng(0).uniform(-0.12, 0.16, len(colours))
            axes.scatter(each.effects, line + spread, 5, colours.tolist(), alpha=0.5, linewidths=0)
        name_rows(axes, [each.words for each in topics], 0.36)
        axes.set(ylim=(len(topics) - 0.6, -0.7), yticks=[], xlabel="effect on the log count")
        axes.spines["left"].set_visible(False)
        axes.axvline(0, color=GREY, linestyle=":", linewidth=0.8)


def _dependence(panels: list[Any], each: _Topic, counted: str) -> None:
    assert each.measure
    known = ~np.isnan(each.values)
    values, changes = each.values[known].astype(float), 100 * np.expm1(each.effects[known])
    caption = "A dot is a video. This is an association, not a cause."
    if each.words == topic("age.days"):
        caption += " Other videos are counted at each age, so it is no one video's growth."
    with drawn(panels, f"Dependence on {each.words}", caption, 2.7) as axes:
        axes.axhline(0, color=GREY, linestyle=":")
        if each.measure.scale == "date":
            values = (values * DAY).astype("datetime64[us]")
        elif each.measure.scale == "plain":
            # A few very large values would squeeze all others against the edge.
            low, high = np.quantile(values, [0, 0.98], method="higher")
            margin = (high - low) / 30 or 1
            axes.set_xlim(low - margin, high + margin)
        else:
            values = np.exp(values) if each.measure.scale == "ratio" else np.expm1(values).clip(1)
            axes.set_xscale("log")
        axes.scatter(values, changes, s=8, alpha=0.5, linewidths=0)
        if axes.get_xscale() == "log":
            plain_numbers(axes.xaxis)
        axes.set(xlabel=short(each.measure.words, 50), ylabel=f"change in {counted}, %")
