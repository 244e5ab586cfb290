"""Public scores against validation scores, and whether the one tracks the other."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from primetime.competition.scoring.metrics import Array, Metric
from primetime.reports.html.drawing import COLOURS, drawn
from primetime.reports.html.numbers import gap
from primetime.reports.html.parts import Table
from primetime.runtime.progress import count
from primetime.submissions.records import Recorded

# The room that a point's number needs, as a share of each axis.
_ROOM = (0.09, 0.12)
_FALSE_ALARMS = 0.05


def draw_public_scores(panels: list[Any], records: Sequence[Recorded], metric: Metric) -> list[str]:
    """Add the submissions that have a public score to the panels, and return what they show."""
    known = [entry for entry in records if entry.public_score is not None]
    if not known:
        return ["No public score is recorded yet. `primetime record DIR SCORE` keeps one."]
    text = []
    if today := [entry for entry in known if entry.comparable]:
        points = np.array([(entry.score, entry.public_score) for entry in today])
        text.append(tracking(points))
        numbers = np.argsort(-metric.sign * points[:, 1], kind="stable")
        if len(today) > 1:
            crowd = _draw(panels, "Public against validation score", points, numbers, metric)
            if 2 < len(crowd) < len(today):
                _draw(panels, "The crowded points, closer", points, crowd, metric)
        names = [f"{at + 1}. {entry.run}" for at, entry in enumerate(today)]
        panels.append(_table("Submissions", names, today))
    if others := [entry for entry in known if not entry.comparable]:
        text.append(
            f"Left out of the comparison: {count(len(others), 'submission')} made with other "
            "data, other folds or another metric."
        )
        panels.append(_table("Submissions that are left out", [e.run for e in others], others))
    return text


def tracking(points: Array) -> str:
    """Return a sentence on whether (submissions, 2) validation and public scores rise together."""
    if len(points) == 1:
        return "One public score cannot show whether validation tracks them."
    first, second = np.triu_indices(len(points), 1)
    order = np.sign(points[first] - points[second]).prod(axis=1)
    same, opposite = int((order > 0).sum()), int((order < 0).sum())
    # Kendall's exact test: the chance that a shuffle leaves at least so many pairs in order.
    chances = reduce(np.convolve, (np.full(n, 1 / n) for n in range(1, len(points) + 1)))
    if chances[same:].sum() < _FALSE_ALARMS:
        verdict, luck = "Validation tracks the public scores", ""
    elif chances[opposite:].sum() < _FALSE_ALARMS:
        verdict, luck = "Validation runs against the public scores", ""
    else:
        verdict = "It is not clear that validation tracks the public scores"
        luck = ", as chance could"
    shift = float(np.diff(points).mean())
    return (
        f"{verdict}: they put {same} of {count(len(order), 'pair')} of submissions in the same "
        f"order{luck}. On average the public score is "
        + (f"{gap(shift)} {'higher' if shift > 0 else 'lower'}." if shift else "the same.")
    )


def _draw(panels: list[Any], title: str, points: Array, chosen: Array, metric: Metric) -> Array:
    """Draw the chosen points, each with its number if that has room. Return the largest crowd."""
    shown = points[chosen]
    span = np.maximum(np.ptp(shown, axis=0), 0.0005)
    near = (np.abs(shown[:, None] - shown) < span * _ROOM).all(axis=2)
    named: list[int] = []
    for at in range(len(shown)):
        if not near[at, named].any():
            named.append(at)
    caption = "Each point is a submission, numbered as in the table where there is room."
    with drawn(panels, title, caption) as axes:
        axes.plot(*shown.T, "o", color=COLOURS[0], markersize=5)
        for at in named:
            axes.annotate(chosen[at] + 1, shown[at], (5, 4), textcoords="offset points")
        middle = (shown.min(axis=0) + shown.max(axis=0)) / 2
        across, up = np.transpose([middle - 0.62 * span, middle + 0.62 * span])
        axes.set(xlim=across, ylim=up, xlabel=f"validation {metric.name}", ylabel="public score")
        axes.locator_params(nbins=4)
    return np.asarray(chosen[near[near.sum(axis=1).argmax()]])


def _table(title: str, names: Sequence[str], entries: Sequence[Recorded]) -> Table:
    rows = [
        [name, entry.created[:10], f"{entry.score:.4f}", f"{entry.public_score:.4f}"]
        for name, entry in zip(names, entries, strict=True)
    ]
    return Table(title, ["Run", "Made", "Validation", "Public"], rows)
