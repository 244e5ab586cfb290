"""A run's score in groups of users, and whether one group is weaker than noise explains."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from primetime.competition.scoring.metrics import Array
from primetime.competition.tasks.log_task import LogTask
from primetime.reports.html.drawing import bars, drawn
from primetime.reports.leaderboard import figure

# A group with fewer rows, or fewer of the rarer answer, has a score that is mostly chance.
_FEWEST_ROWS, FEWEST_ANSWERS = 30, 10
_DRAWS, _FALSE_ALARMS = 40, 0.05
_SILENCES = {
    "last active in the last week": 1,
    "last active 1 to 4 weeks before": 4,
    "last active 4 to 8 weeks before": 8,
    "not active for 8 weeks": np.inf,
}


@dataclass(frozen=True)
class Group:
    """The `score` of some `rows`, with its standard `error`."""

    name: str
    rows: int
    score: float
    error: float


def scored(
    score: Callable[[Array, Array], float], parts: Mapping[str, tuple[Array, Array]]
) -> list[Group]:
    """Score each named pair of truth and predictions, and leave out those that are too small."""
    groups, random = [], np.random.default_rng(0)
    for name, (truth, predicted) in parts.items():
        if (rows := len(truth)) < _FEWEST_ROWS:
            continue
        rarer = min(int(np.count_nonzero(truth != end)) for end in (truth.min(), truth.max()))
        if rarer < FEWEST_ANSWERS:
            continue
        # A large group gets smaller bootstrap draws, whose spread is then scaled to its size.
        times = np.clip(min(rows, rarer) // 50, 1, _DRAWS)
        draws = random.integers(rows, size=(_DRAWS, rows // times))
        again = [score(truth[draw], predicted[draw]) for draw in draws if np.ptp(truth[draw])]
        error = np.ma.masked_invalid(again).std(ddof=1) / np.sqrt(times)
        if np.isfinite(found := score(truth, predicted)):
            groups.append(Group(name, rows, found, float(error)))
    return groups


def weakest(groupings: Sequence[Sequence[Group]], sign: int) -> Group | None:
    """Return the worst of the groups that surely score below the others of their grouping.

    The worst of many always looks bad, so the bar rises with their number. Where all are alike,
    one is named at most once in twenty times. `sign` is 1 if higher scores are better.
    """
    compared, weak = [groups for groups in groupings if len(groups) > 1], []
    for groups in compared:
        bar = stdtrit(_DRAWS - 1, 1 - _FALSE_ALARMS / sum(map(len, compared)))
        rows, scores, errors = np.transpose([(g.rows, g.score, g.error) for g in groups])
        # A small group may show no spread by luck, as when none of its lists has a hit.
        variances = np.maximum(errors**2, np.median(errors**2 * rows) / rows)
        for at, group in enumerate(groups):
            others, spreads = np.delete(scores, at), np.delete(variances, at)
            noise = np.sqrt(variances[at] + spreads.mean() / len(others))
            if sign * (others.mean() - group.score) > bar * noise:
                weak.append(group)
    return min(weak, key=lambda group: sign * group.score, default=None)


def draw_groups(panels: list[Any], task: LogTask, truth: Array, predicted: Array) -> list[str]:
    """Add the score by recency and by activity to the panels.

    Return a sentence on the weakest group, or none if no group stands out from noise.
    """
    metric, groupings = task.metric, []
    for by, masks in (
        ("when users were last active", _by_recency(task)),
        ("how active users are", _by_activity(task)),
    ):
        groups = scored(metric.score, {n: (truth[own], predicted[own]) for n, own in masks.items()})
        groupings.append(groups)
        if len(groups) < 2:
            continue
        caption = (
            f"The {len(truth):,} {task.unit}s that are scored, by their events until then. "
            f"{'Higher' if metric.sign > 0 else 'Lower'} is better. "
            "Each score is good to within its \u00b1, 19 times in 20."
        )
        with drawn(panels, f"{metric.name} by {by}", caption, 0.6 + 0.45 * len(groups)) as axes:
            names = [
                f"{g.name}: {g.rows:,} {task.unit}s (\u00b1{figure(2 * g.error)})" for g in groups
            ]
            bars(axes, names, [group.score for group in groups], ".3f")
    if not (group := weakest(groupings, metric.sign)):
        return []
    return [
        f"It is weakest, by more than noise, on the {group.rows:,} of {len(truth):,} scored "
        f"{task.unit}s {group.name}: {metric.name} {figure(group.score)}."
    ]


def _by_recency(task: LogTask) -> dict[str, Array]:
    weeks = np.nan_to_num(task.silence(task.train), nan=np.inf)
    place = np.searchsorted(list(_SILENCES.values()), weeks)
    return {name: place == at for at, name in enumerate(_SILENCES)}


def _by_activity(task: LogTask) -> dict[str, Array]:
    """Return masks of the rows without events, and of the others in quarters by their number."""
    blocks = task.history(task.train).blocks()
    events = np.concatenate([np.bincount(b.column("row"), minlength=len(b.users)) for b in blocks])
    masks, low = {"with no events": events == 0}, 1
    if events.any():
        ends = np.quantile(events[events > 0], [0.25, 0.5, 0.75, 1], method="lower")
        for high in np.unique(ends).tolist():
            span = f"{low:,} to {high:,}" if low < high else f"{high:,}"
            name = "with 1 event" if high == 1 else f"with {span} events"
            masks[name], low = (events >= low) & (events <= high), high + 1
    return masks
