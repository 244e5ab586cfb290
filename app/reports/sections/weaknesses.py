"""The report's section on where the chosen run is strong and where it is weak."""

from typing import Any

import numpy as np

from primetime.competition.scoring.metrics import pooled_auc
from primetime.competition.tasks.slots import SlotTask
from primetime.features.base import Array
from primetime.models.training.runs import Run
from primetime.reports.html.drawing import GREY, bars, drawn
from primetime.reports.html.parts import Section
from primetime.reports.sections.viewing import week_map

_RECENT_WEEKS = 4
# Fewer active cells than this give an AUC that is mostly chance.
_FEWEST = 10
# What is predicted, and what a label of 1 and of 0 means.
Words = tuple[str, str, str]


def weaknesses(task: SlotTask, run: Run) -> Section:
    """Return the report's section on where the run is strong and where it is weak."""
    truth = task.labels
    predicted = run.predictions(task.validations[0]).at(task.ids(task.train.rows))
    panels: list[Any] = []
    words = "cells", "an event", "no event"
    draw_roc(panels, truth.ravel(), predicted.ravel(), words)
    calibration = draw_calibration(panels, truth.ravel(), predicted.ravel(), words)
    by_slot = np.array([_auc(*pair) for pair in zip(truth.T, predicted.T, strict=True)])
    caption = (
        "How well users are ranked within each slot. The pooled score also earns from knowing "
        f"which slots are popular. A blank slot has under {_FEWEST} active users."
    )
    with drawn(panels, "AUC by slot", caption) as axes:
        week_map(axes, task, by_slot, ".3f")
    groups = _by_activity(task, truth, predicted)
    caption = f"By their number of active slots in the {_RECENT_WEEKS} weeks before the label week."
    with drawn(panels, "AUC by how active users are", caption, 0.6 + 0.45 * len(groups)) as axes:
        bars(axes, [f"{n}: {s:.0%} of users" for n, s, _ in groups], [a for *_, a in groups], ".3f")
    headlines = [calibration]
    if len(groups) > 1 and not np.isnan(by_slot).all():
        name, share, auc = min(groups, key=lambda group: group[2])
        slot = task.calendar.slot_start(int(np.nanargmin(by_slot)))
        headlines.insert(
            0,
            f"It is weakest on the {share:.0%} of users who had {name} in the last "
            f"{_RECENT_WEEKS} weeks (AUC {auc:.3f}), and in the slot from {slot:%A %H:%M} "
            f"({np.nanmin(by_slot):.3f}).",
        )
    return Section(f"Where {run.name} is strong and weak", (), panels, headlines)


def _auc(truth: Array, predicted: Array) -> float:
    enough = _FEWEST <= np.count_nonzero(truth) <= truth.size - _FEWEST
    return pooled_auc(truth, predicted) if enough else float("nan")


def draw_roc(panels: list[Any], truth: Array, predicted: Array, words: Words) -> None:
    """Add the ROC curve to the panels."""
    rows, yes, no = words
    steps = np.r_[np.unique(np.quantile(predicted, np.linspace(0, 1, 200))), np.inf]
    negatives, positives = (np.sort(predicted[truth == label]) for label in (0, 1))
    false, true = (1 - np.asarray(v.searchsorted(steps)) / len(v) for v in (negatives, positives))
    found = np.interp(0.1, false[::-1], true[::-1])
    caption = f"Taking a tenth of the {rows} with {no} finds {found:.0%} of those with {yes}."
    with drawn(panels, "ROC curve", caption) as axes:
        axes.plot(false, true)
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        axes.set(xlabel=f"share taken, of {rows} with {no}", ylabel=f"share found, with {yes}")


def draw_calibration(panels: list[Any], truth: Array, predicted: Array, words: Words) -> str:
    """Add the calibration curve to the panels, and return a sentence on it."""
    rows, yes, _ = words
    steps = np.unique(np.quantile(predicted, np.linspace(0, 1, 21)[1:], method="higher"))
    place = np.searchsorted(steps, predicted)
    cells = np.bincount(place)
    said, seen = (np.bincount(place, values) / cells for values in (predicted, truth))
    caption = (
        f"The {rows} in twenty groups. On the dotted line, a chance of 20% comes true once in five."
    )
    with drawn(panels, "Calibration", caption) as axes:
        axes.plot(said, seen, marker="o", markersize=4)
        axes.axline((0, 0), slope=1, color=GREY, linestyle=":")
        axes.set(xlabel="predicted chance", ylabel=f"share with {yes}")
    error = float(np.average(np.abs(said - seen), weights=cells))
    verdict = "can be taken as chances" if error < truth.mean() / 5 else "rank, but are not chances"
    return (
        f"Its predictions {verdict}: they are {100 * error:.1f} points off on average, where "
        f"{truth.mean():.1%} of the {rows} have {yes}."
    )


def _by_activity(task: SlotTask, truth: Array, predicted: Array) -> list[tuple[str, float, float]]:
    blocks = task.history(task.train).latest(_RECENT_WEEKS).blocks()
    active = np.concatenate([(block.counts > 0).sum(axis=(1, 2)) for block in blocks])
    ends: Any = (
        np.quantile(active[active > 0], [0.25, 0.5, 0.75, 1], method="lower")
        if active.any()
        else []
    )
    groups, low = [], 0
    for high in np.unique([0, *ends]).tolist():
        own = (active >= low) & (active <= high)
        name = f"{low} to {high} active slots" if low < high else f"{high or 'no'} active slot"
        name += "s" if low == high > 1 else ""
        if not np.isnan(auc := _auc(truth[own], predicted[own])):
            groups.append((name, float(own.mean()), auc))
        low = high + 1
    return groups
