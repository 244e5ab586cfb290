"""The report's sections on the runs: the leaderboard, public scores, and the blend."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from primetime.competition.predictions import aligned
from primetime.competition.task import Task
from primetime.ensembles.choice import TIE
from primetime.models.training.runs import Run
from primetime.reports import leaderboard
from primetime.reports.html.drawing import COLOURS, GREY, bars, drawn, heat_map, short
from primetime.reports.html.numbers import gap, number
from primetime.reports.html.parts import Section, Table
from primetime.reports.leaderboard import SCORE_NAMES, Entry
from primetime.reports.sections.public_scores import draw_public_scores
from primetime.submissions.records import recorded

_DRAWN, _COMPARED, _ROWS = 12, 7, 20_000


def standings(task: Task, runs: Sequence[Run], chosen: Run) -> Section:
    """Return the report's section with the leaderboard and the public scores."""
    rows, metric = leaderboard.entries(runs, task.metric), task.metric.name
    ranges = {run.name: np.quantile(run.resampled, [0.025, 0.975]) for run in runs}
    header, *body = leaderboard.cells(rows)
    caption = (
        "* is what submit takes. The interval is for the difference from the best run, on the "
        "same resampled rows. If it includes 0, this data cannot tell the two apart."
    )
    panels: list[Any] = [Table("Every run", header, body, caption)]
    shown = rows[:_DRAWN]
    caption = "Each score with its own 95% interval. The paired ones in the table are narrower."
    with drawn(panels, f"Validation {metric}", caption, 1.1 + 0.3 * len(shown)) as axes:
        for at, row in enumerate(shown):
            axes.plot(ranges[row.name], [at, at], color=GREY)
            axes.plot(row.score, at, "o", color=COLOURS[row.chosen])
        axes.set_yticks(range(len(shown)), [short(row.name) for row in shown])
        axes.set_ylim(len(shown) - 0.5, -0.5)
        axes.locator_params("x", nbins=5)
        axes.grid(axis="x")
    text = draw_public_scores(panels, recorded(task), task.metric)
    low, high = ranges[chosen.name]
    headline = (
        f"The run to submit is {chosen.name}, with a {SCORE_NAMES[task.validations[0]]} {metric} "
        f"of {chosen.score:.4f} (95% interval {number(low, '.3f')} to {number(high, '.3f')})"
        + (f"; {leaderboard.beside(chosen.also)}." if chosen.also else ".")
    )
    return Section("The leaderboard", text, panels, [headline + _rivals(rows)], modelling=True)


def _rivals(rows: Sequence[Entry]) -> str:
    level = [row.name for row in rows[1:] if row.low <= 0 <= row.high]
    if len(rows) == 1:
        return " It is the only run."
    if not level:
        return f" {rows[0].name} is surely ahead of {rows[1].name}, by {gap(rows[1].difference)}."
    return f" This data cannot tell {rows[0].name} from {', '.join(level[:4])}."


def blending(task: Task, runs: Sequence[Run], chosen: Run) -> Section:
    """Return the report's section on the blend."""
    best_first = sorted(runs, key=lambda run: -task.metric.sign * run.score)
    singles = [run for run in best_first if not run.origin.members][:_COMPARED]
    if len(singles) < 2:
        beside = " beside the naive rule" if task.has_costly_test else ""
        text = f"A blend needs two runs{beside}. `primetime oof DIR lgbm` adds one."
        return Section("The blend", [text], modelling=True)
    ids, names = task.ids(task.train.rows[:_ROWS]), [run.name for run in singles]
    _, values = aligned([run.predictions(task.validations[0]) for run in singles], ids)
    with np.errstate(invalid="ignore"):
        correlation = np.asarray(np.corrcoef(values.reshape(len(singles), -1)))
    panels: list[Any] = []
    caption = "Of the validation predictions. The less two good runs agree, the more a blend gains."
    with drawn(panels, "Correlation between runs", caption, 3.4) as axes:
        heat_map(axes, correlation, names, names, ".3f", None)
        axes.set_xticklabels([*map(short, names)], rotation=30, ha="right", rotation_mode="anchor")
    blends = [chosen] if chosen.origin.members else [r for r in best_first if r.origin.members]
    for blend in blends[:1]:
        weights = sorted(blend.origin.details["weights"].items(), key=lambda pair: -pair[1])[
            :_DRAWN
        ]
        gain = task.metric.sign * (blend.score - singles[0].score)
        verdict = f"{gap(gain)} {'better' if gain > 0 else 'worse'} than"
        caption = (
            f"It scores {verdict if abs(gain) > TIE else 'the same as'} {singles[0].name} alone."
        )
        with drawn(panels, f"Weights of {blend.name}", caption, 0.4 + 0.42 * len(weights)) as axes:
            bars(axes, [name for name, _ in weights], [weight for _, weight in weights], ".2f")
    return Section("The blend", (), panels, modelling=True)
