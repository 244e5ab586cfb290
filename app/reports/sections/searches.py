"""What a search by `tune` found: its winner, and which parameter mattered."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from optuna.trial import FrozenTrial, TrialState
from scipy.special import fdtrc

from primetime.competition.scoring.metrics import Array, Metric
from primetime.reports.html.drawing import COLOURS, GREY, drawn, short
from primetime.reports.html.parts import Table
from primetime.runtime.progress import count

_FEWEST_TRIALS, _FALSE_ALARMS = 10, 0.05


def draw_study(
    panels: list[Any], name: str, trials: Sequence[FrozenTrial], metric: Metric, chart: bool
) -> str:
    """Add the winner's values, and perhaps a chart, to the panels. Return what the study found."""
    # A pruned trial was scored on fewer folds than the others, so here it has no score.
    scores = np.array(
        [t.value if t.state == TrialState.COMPLETE else np.nan for t in trials], float
    )
    best = int(np.nanargmax(metric.sign * scores))
    keys = dict.fromkeys(key for trial in trials for key in trial.params)
    drawn_values = {key: [trial.params.get(key) for trial in trials] for key in keys}
    varied = {key: own for key, own in drawn_values.items() if len(set(map(str, own))) > 1}
    found = _mattered(varied, metric.sign * scores)
    rows = [[key, _shown(own[best]), _shown(own[0])] for key, own in drawn_values.items()]
    caption = "A search begins with the defaults, as far as they lie in its ranges."
    panels.append(Table(f"Study {name}", ["Parameter", "Winner", "First trial"], rows, caption))
    if chart and varied:
        kinds = {key: kind for trial in trials for key, kind in trial.distributions.items()}
        logs = {key for key in varied if getattr(kinds[key], "log", False)}
        ordered = {key: varied[key] for key in [*found, *varied]}
        _draw(panels, f"{metric.name} by parameter, in {name}", ordered, logs, scores, best)
    if len(trials) < _FEWEST_TRIALS:
        verdict = "So few trials cannot tell which parameter mattered."
    elif found:
        verdict = (
            f"The score went with {', then '.join(found)}, by more than chance. More trials may "
            "show that others matter too."
        )
    else:
        verdict = "No parameter stands out from chance. More trials may show one."
    pruned = f" ({number} pruned)" if (number := np.isnan(scores).sum()) else ""
    return (
        f"{name}: The best of {count(len(trials), 'trial')}{pruned} has {scores[best]:.4f}, and "
        f"the first {scores[0]:.4f}. {verdict}"
    )


def _mattered(values: dict[str, list[Any]], gains: Array) -> list[str]:
    """Return the parameters that explain the trials' ranks beyond chance, the strongest first.

    Pruned trials rank last. A search narrows all parameters as it improves, so each must explain
    what the trials' order and the stronger parameters do not (an F test).
    """
    if len(gains) < _FEWEST_TRIALS:
        return []
    ranks = pl.Series(np.nan_to_num(gains, nan=-np.inf)).rank().to_numpy()
    terms = {key: _terms(own) for key, own in values.items()}
    known = np.c_[np.ones(len(ranks)), _terms(list(range(len(ranks))))]

    def fitted(columns: Array) -> tuple[float, int]:
        weights, _, rank, _ = np.linalg.lstsq(columns, ranks)
        return float(np.square(ranks - columns @ weights).sum()) + 1e-9, len(ranks) - int(rank)

    def chance(key: str) -> float:
        (before, had), (after, free) = fitted(known), fitted(np.c_[known, terms[key]])
        if not 0 < free < had:
            return 1
        return float(fdtrc(had - free, free, max(before / after - 1, 0) * free / (had - free)))

    found = []
    while terms and chance(key := min(terms, key=chance)) < _FALSE_ALARMS / len(values):
        found.append(key)
        known = np.c_[known, terms.pop(key)]
    return found


def _terms(values: list[Any]) -> Array:
    """Return columns for a regression: a parabola in a number's rank, or one for each choice."""
    if _are_numbers(values):
        rank = pl.Series(values, dtype=pl.Float64).rank().to_numpy() / len(values)
        return np.column_stack([rank, rank**2])
    return pl.Series(list(map(str, values))).to_dummies().to_numpy()


def _draw(
    panels: list[Any],
    title: str,
    values: dict[str, list[Any]],
    logs: set[str],
    scores: Array,
    best: int,
) -> None:
    pruned, lines = np.isnan(scores), (len(values) + 1) // 2
    caption = "Each dot is a trial, and the winner is orange."
    if pruned.any():
        caption += (
            f" Grey marks at the foot are pruned trials ({pruned.sum()}), which fell behind and "
            "have no whole score."
        )
    with drawn(panels, title, caption, height := 1.6 * lines) as whole:
        figure = whole.figure
        whole.remove()
        # Fixed margins, since fitting them to so many axes takes longer than all the drawing.
        figure.set_layout_engine("none")
        margins = {"top": 1 - 0.3 / height, "bottom": 0.3 / height, "hspace": 0.65}
        grid = figure.add_gridspec(lines, min(len(values), 2), left=0.16, right=0.96, **margins)
        low, high = np.nanmin(scores), np.nanmax(scores)
        room = max(high - low, 0.0005)
        for at, (key, own) in enumerate(values.items()):
            axes = figure.add_subplot(grid[at])
            if _are_numbers(own):
                places = np.log(own) if key in logs else np.array(own, float)
                marked = [places.argmin(), places.argmax()]
            else:
                _, firsts, places = np.unique(list(map(str, own)), True, True)
                marked = list(firsts)
            axes.plot(places, scores, "o", markersize=4, alpha=0.7)
            axes.plot(places[best], scores[best], "o", color=COLOURS[1])
            axes.plot(places[pruned], np.full(pruned.sum(), low - 0.2 * room), "|", color=GREY)
            labels = [short(_shown(own[n]), max(20 // len(marked), 3)) for n in marked]
            axes.set_xticks(places[marked], labels)
            ends = [] if at % 2 else sorted({low, high})
            axes.set_yticks(ends, [f"{end:#.4g}" for end in ends])
            axes.set_ylim(low - 0.3 * room, high + 0.12 * room)
            axes.margins(x=0.15)
            axes.set_title(short(key, 18) + (" (log)" if key in logs else ""), size="medium", y=1)


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
