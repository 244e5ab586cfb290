"""The report's section on where the chosen run is strong and where it is weak."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from primetime.competition.scoring.metrics import pooled_auc
from primetime.competition.tasks.slots import SlotTask
from primetime.features.base import Array
from primetime.models.training.finding import held_out
from primetime.models.training.runs import Run
from primetime.reports.html.drawing import GREY, drawn
from primetime.reports.html.parts import Section
from primetime.reports.sections.groups import FEWEST_ANSWERS, draw_groups, scored, weakest
from primetime.reports.sections.viewing import week_map

# What is predicted, and what those with a label of 1 and of 0 did: "users", "left", "stayed".
Words = tuple[str, str, str]
# Bands of equal size would hide the few high chances, which are those that people act on.
_BANDS = (0.001, 0.003, 0.01, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95)
_FEWEST, _ENOUGH, _TOLERANCE = 30, 200, 0.05


def weaknesses(task: SlotTask, run: Run) -> Section:
    """Return the report's section on where the run is strong and where it is weak."""
    truth = task.labels
    predicted = held_out(task, run)
    panels: list[Any] = []
    words = "cells", "had an event", "had none"
    draw_roc(panels, truth.ravel(), predicted.ravel(), words)
    calibration = draw_calibration(panels, truth, predicted, words)
    weak = _draw_slots(panels, task, predicted) + draw_groups(panels, task, truth, predicted)
    text = ["A cell is one user in one slot."]
    if not weak:
        text.append("This data shows no slot or group of users to be weaker by more than noise.")
    title = f"Where {run.name} is strong and weak"
    return Section(title, [*text, *weak, calibration], panels, modelling=True)


def _draw_slots(panels: list[Any], task: SlotTask, predicted: Array) -> list[str]:
    """Add the AUC of each slot to the panels. Return a sentence on the weakest, if there is one."""
    names = [f"{task.calendar.slot_start(slot):%A %H:%M}" for slot in range(predicted.shape[1])]
    pairs = zip(task.labels.T, predicted.T, strict=True)
    slots = scored(pooled_auc, dict(zip(names, pairs, strict=True)))
    scores = {slot.name: slot.score for slot in slots}
    caption = (
        "How well users are ranked within each slot. The pooled score also earns from knowing "
        f"which slots are popular. A blank slot has too few users, or under {FEWEST_ANSWERS} "
        "active ones."
    )
    with drawn(panels, "AUC by slot", caption) as axes:
        week_map(axes, task, np.array([scores.get(name, np.nan) for name in names]), ".3f", None)
    if not (slot := weakest([slots], 1)):
        return []
    return [
        f"It is weakest, by more than noise, in the slot from {slot.name}: AUC {slot.score:.3f}, "
        f"against {np.mean(list(scores.values())):.3f} in an average slot."
    ]


def draw_roc(panels: list[Any], truth: Array, predicted: Array, words: Words) -> None:
    """Add the ROC curve to the panels."""
    rows, yes, no = words
    steps = np.r_[np.unique(np.quantile(predicted, np.linspace(0, 1, 200))), np.inf]
    negatives, positives = (np.sort(predicted[truth == label]) for label in (0, 1))
    false, true = (1 - np.asarray(v.searchsorted(steps)) / len(v) for v in (negatives, positives))
    found = np.interp(0.1, false[::-1], true[::-1])
    caption = f"Taking a tenth of the {rows} that {no} finds {found:.0%} of those that {yes}."
    with drawn(panels, "ROC curve", caption) as axes:
        axes.plot(false, true)
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        axes.set(xlabel=f"share taken, of those that {no}", ylabel=f"share found, that {yes}")


def draw_calibration(panels: list[Any], truth: Array, predicted: Array, words: Words) -> str:
    """Add the calibration curve to the panels, and return whether it holds, in a sentence.

    The arrays are (users,) or (users, slots).
    """
    rows, yes, _ = words
    cells, said, seen, noise = _bands(truth.reshape(len(truth), -1), predicted)
    caption = (
        f"The {rows} in bands by their prediction, with 95% intervals. On the dotted line, a "
        "chance of 20% comes true once in five."
    )
    with drawn(panels, "Calibration", caption) as axes:
        reach = np.minimum(2 * noise, [seen, 1 - seen])
        axes.errorbar(said, seen, reach, marker="o", markersize=4, elinewidth=0.8)
        axes.axline((0, 0), slope=1, color=GREY, linestyle=":")
        axes.set(xlabel="predicted chance", ylabel=f"share that {yes}")
    gap = np.abs(said - seen)
    # Where the answer is rare, 1% for 4% is far off too.
    large = gap > np.minimum(np.maximum(np.maximum(said, seen) / 3, truth.mean() / 5), _TOLERANCE)
    sure = large & (gap > ndtri(1 - 0.025 / len(gap)) * noise)
    at = np.lexsort((gap, large, sure))[-1]
    form = ".0%" if min(said[at], seen[at]) >= 0.095 else ".1%"
    worst = f"of the {cells[at]:,} {rows} given about {said[at]:{form}}, {seen[at]:{form}} {yes}"
    if sure.any():
        way = "high" if said[at] > seen[at] else "low"
        return (
            f"Do not take the predictions as chances. Some are {100 * gap[at]:.1f} points "
            f"too {way}: {worst}."
        )
    if large.any() or noise.max() > _TOLERANCE:
        return f"There are too few {rows} to tell whether the predictions are chances: {worst}."
    return f"The predictions can be taken as chances. Where they are furthest off, {worst}."


def _bands(truth: Array, predicted: Array) -> tuple[Array, Array, Array, Array]:
    """Return each band's size, its mean prediction and answer, and the noise in their gap."""
    users, chances, answers = len(truth), predicted.ravel(), truth.ravel()
    place = np.searchsorted(_BANDS, chances)
    sizes, fewest = np.bincount(place), np.clip(len(place) // 10, _FEWEST, _ENOUGH)
    # From the top down, a band that is too small takes in the next.
    joined, band, held = np.zeros(len(sizes), int), 0, 0
    for at in reversed(range(len(sizes))):
        if held >= fewest and sizes[: at + 1].sum() >= fewest:
            band, held = band + 1, 0
        joined[at], held = band, held + sizes[at]
    place = joined[place]
    cells = np.bincount(place)
    said, seen = (np.bincount(place, values) / cells for values in (chances, answers))
    # One user's cells err together, so their errors are summed before they are squared.
    errors = answers - chances - (seen - said)[place]
    owner = np.arange(users).repeat(truth.shape[1])
    by_user = np.bincount(place * users + owner, errors, len(cells) * users).reshape(-1, users)
    variance = np.maximum(np.square(by_user).sum(axis=1), cells * said * (1 - said))
    return cells, said, seen, np.sqrt(variance) / cells
