"""The report's sections on the runs: the leaderboard, public scores, and the blend."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from primetime.competition.predictions import aligned
from primetime.competition.task import Task
from primetime.models.training.runs import Run
from primetime.reports import leaderboard
from primetime.reports.html.drawing import COLOURS, GREY, bars, drawn, heat_map, short
from primetime.reports.html.parts import Section, Table
from primetime.reports.leaderboard import SCORE_NAMES, Entry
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
    text = _public_scores(task, panels)
    low, high = ranges[chosen.name]
    headline = (
        f"The run to submit is {chosen.name}, with a {SCORE_NAMES[task.validations[0]]} {metric} "
        f"of {chosen.score:.4f} (95% interval {low:.3f} to {high:.3f})"
        + (f"; {leaderboard.beside(chosen.also)}." if chosen.also else ".")
    )
    return Section("The leaderboard", text, panels, [headline + _rivals(rows)])


def _rivals(rows: Sequence[Entry]) -> str:
    level = [row.name for row in rows[1:] if row.low <= 0 <= row.high]
    if len(rows) == 1:
        return " It is the only run."
    if not level:
        return (
            f" {rows[0].name} is surely ahead of {rows[1].name}, by {abs(rows[1].difference):.4f}."
        )
    return f" This data cannot tell {rows[0].name} from {', '.join(level[:4])}."


def _public_scores(task: Task, panels: list[Any]) -> list[str]:
    known = [entry for entry in recorded(task) if entry.public_score is not None]
    if not known:
        return ["No public score is recorded yet. `primetime record DIR SCORE` keeps one."]
    caption = "A point a submission. If they rise together, the validation score is a good guide."
    with drawn(panels, "Public against validation score", caption) as axes:
        for entry in known:
            place = (entry.score, entry.public_score)
            axes.plot(*place, "o", color=COLOURS[0])
            axes.annotate(short(entry.run), place, (0, 6), textcoords="offset points", ha="center")
        axes.axline((known[0].score,) * 2, slope=1, color=GREY, linestyle=":")
        axes.set(xlabel=f"validation {task.metric.name}", ylabel="public score")
        axes.locator_params(nbins=5)
        both = [score for entry in known for score in (entry.score, entry.public_score or 0)]
        room = max(np.ptp(both) / 5, 0.002)
        axes.set(xlim=(span := (min(both) - room, max(both) + room)), ylim=span)
    rows = [[e.run, e.created[:10], f"{e.score:.4f}", f"{e.public_score:.4f}"] for e in known]
    panels.append(Table("Submissions", ["Run", "Made", "Validation", "Public"], rows))
    return []


def blending(task: Task, runs: Sequence[Run], chosen: Run) -> Section:
    """Return the report's section on the blend."""
    best_first = sorted(runs, key=lambda run: -task.metric.sign * run.score)
    singles = [run for run in best_first if not run.origin.members][:_COMPARED]
    if len(singles) < 2:
        return Section("The blend", ["A blend needs two runs. `primetime oof DIR lgbm` adds one."])
    ids, names = task.ids(task.train.rows[:_ROWS]), [run.name for run in singles]
    _, values = aligned([run.predictions(task.validations[0]) for run in singles], ids)
    with np.errstate(invalid="ignore"):
        correlation = np.asarray(np.corrcoef(values.reshape(len(singles), -1)))
    panels: list[Any] = []
    caption = "Of the validation predictions. The less two good runs agree, the more a blend gains."
    with drawn(panels, "Correlation between runs", caption, 3.4) as axes:
        heat_map(axes, correlation, names, names, ".3f")
        axes.tick_params("x", labelrotation=30)
    blends = [chosen] if chosen.origin.members else [r for r in best_first if r.origin.members]
    for blend in blends[:1]:
        weights = sorted(blend.origin.details["weights"].items(), key=lambda pair: -pair[1])[
            :_DRAWN
        ]
        gain = task.metric.sign * (blend.score - singles[0].score)
        verdict = "better" if gain > 0 else "worse"
        caption = f"It scores {abs(gain):.4f} {verdict} than {singles[0].name} alone."
        with drawn(panels, f"Weights of {blend.name}", caption, 0.4 + 0.42 * len(weights)) as axes:
            bars(axes, [name for name, _ in weights], [weight for _, weight in weights], ".2f")
    return Section("The blend", (), panels)
