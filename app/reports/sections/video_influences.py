"""The report's section on what moves a video's forecast, in the words that `explain` uses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from primetime.competition.calendar import DAY
from primetime.competition.folds import OOF, Sample
from primetime.competition.videos.task import VideoTask
from primetime.features.base import Array
from primetime.features.videos.glossary import Measure, is_controlled, measure, topic
from primetime.models.training.runs import Run
from primetime.models.training.shap import Attribution, attribute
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

_SHAP_ROWS, _BARS, _SWARMS, _CURVES_EACH = 400, 10, 8, 3
# A flag or a category's level has too few values to make a curve.
_FEWEST_VALUES = 5


@dataclass(frozen=True)
class _Topic:
    """The features that are about one thing, with their SHAP values summed for each row.

    `values` are those of its strongest feature that has a `measure`, and NaN if none has.
    """

    words: str
    controlled: bool
    effects: Array
    measure: Measure | None
    values: Array

    @property
    def size(self) -> float:
        return float(np.abs(self.effects).mean())


def influences(task: VideoTask, run: Run) -> Section:
    """Return the report's section on what raises and lowers the forecasts."""
    split = task.splits[-2]
    rows = np.sort(np.random.default_rng(0).permutation(split.predicts[OOF].rows)[:_SHAP_ROWS])
    if not (found := attribute(task, run, Sample(split.train.period, rows), [split.name])):
        advice = "No run has trees to give SHAP values. `primetime oof DIR lgbm` makes one."
        return Section("What matters", [advice])
    topics = _topics(found)
    top = topics[:_BARS]
    panels: list[Any] = []
    caption = (
        f"The mean size of the effect on the log count, on {len(rows):,} rows of the last fold."
    )
    with drawn(panels, "By topic", caption, 0.4 + 0.4 * len(top)) as axes:
        bars(axes, [each.words for each in top], [each.size for each in top], ".3f")
    _swarms(panels, top[:_SWARMS])
    curved = [each for each in topics if each.size and _distinct(each.values) >= _FEWEST_VALUES]
    for controlled in (True, False):
        for each in [each for each in curved if each.controlled == controlled][:_CURVES_EACH]:
            _dependence(panels, each, task.target.counted)
    own = [each.words for each in top if each.controlled]
    headline = f"What moves them most is {top[0].words}." + (
        f" Of what a creator decides, it is {own[0]}." if own else ""
    )
    return Section("What matters", [found.coverage(run)], panels, [headline])


def _topics(found: Attribution) -> list[_Topic]:
    """Return the features' topics, the strongest first."""
    effects, values = found.effects[:, :, 0], found.values[:, :, 0]
    places: dict[str, list[int]] = {}
    for at in np.argsort(-effects.std(axis=1), kind="stable"):
        places.setdefault(topic(found.names[at]), []).append(at)
    topics = []
    for words, own in places.items():
        readable = (
            (scale, values[at])
            for at in own
            if (scale := measure(found.names[at])) and _distinct(values[at]) > 1
        )
        scale, shown = next(readable, (None, np.full(values.shape[1], np.nan)))
        controlled = is_controlled(found.names[own[0]])
        topics.append(_Topic(words, controlled, effects[own].sum(axis=0), scale, shown))
    return sorted(topics, key=lambda each: -each.size)


def _distinct(values: Array) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def _swarms(panels: list[Any], topics: list[_Topic]) -> None:
    caption = (
        "A dot is a row. Orange is a high value of what stands under the topic, and blue a low "
        "one. Grey dots have no such value."
    )
    with drawn(panels, "SHAP summary", caption, 0.7 + 0.62 * len(topics)) as axes:
        for line, each in enumerate(topics):
            colours = np.full(len(each.values), GREY)
            if each.measure:
                middle = np.nanmean(each.values)
                colours[each.values > middle], colours[each.values <= middle] = COLOURS[1::-1]
                under = {"fontsize": 8, "color": COLOURS[-1], "in_layout": False}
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
    caption = "A dot is a row. This is an association, not a cause."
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
