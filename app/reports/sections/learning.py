"""The report's sections on what the models learned: features, curves and searches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from primetime.competition.folds import Sample
from primetime.competition.task import Task
from primetime.features.glossary import family
from primetime.models.fitting import curves
from primetime.models.training.runs import Run
from primetime.models.training.shap import attribute
from primetime.reports.html.drawing import COLOURS, bars, drawn
from primetime.reports.html.parts import Section

_SHAP_CELLS, _FEATURES, _RUNS = 2000, 12, 6
_STUDIES, _DRAWN_STUDIES = 6, 2


def importance(task: Task, run: Run) -> Section:
    """Return the report's section on feature importance."""
    split = task.splits[0]
    held = next(iter(split.predicts.values()))
    users = np.random.default_rng(0).permutation(held.rows)[: _SHAP_CELLS // task.labels.shape[1]]
    if not (found := attribute(task, run, Sample(held.period, np.sort(users)), [split.name])):
        text = ["No run has trees to give SHAP values. `primetime oof DIR xgb` makes one."]
        return Section("What matters", text, modelling=True)

    def sizes(groups: Sequence[str]) -> list[tuple[str, float]]:
        sums = {g: found.effects[np.array(groups) == g].sum(axis=0) for g in dict.fromkeys(groups)}
        means = ((group, float(np.abs(total).mean())) for group, total in sums.items())
        return sorted(means, key=lambda pair: -pair[1])[:_FEATURES]

    panels: list[Any] = []
    features = sizes(list(map(family, found.names)))
    sets = sizes([name.partition(".")[0] for name in found.names])
    unit = task.objective.margins_are
    caption = (
        f"The mean size of the SHAP value, in {unit}, on {len(users):,} held-out {task.unit}s."
    )
    for title, top in (("Features", features), ("Feature sets", sets)):
        with drawn(panels, title, caption, 0.4 + 0.4 * len(top)) as axes:
            bars(axes, [name for name, _ in top], [size for _, size in top], ".3f")
    most = "; ".join(name for name, size in features[:3] if size)
    text = [f"What moves the trees most: {most}."] if most else []
    return Section("What matters", [*text, found.coverage(run)], panels, modelling=True)


def learning_curves(task: Task, runs: Sequence[Run]) -> Section:
    """Return the report's section on the models' learning curves."""
    panels: list[Any] = []
    for run in sorted(runs, key=lambda run: -task.metric.sign * run.score):
        fits = (split.name for split in task.splits if task.validations[-1] in split.predicts)
        folders = [run.folder / "models" / f"seed-{run.seed}" / name for name in fits]
        folds = [found for found in map(curves.stored, folders) if found]
        if not folds or len(panels) == _RUNS:
            continue
        caption = "The loss during each fit, with a line for each fold."
        with drawn(panels, run.name, caption, 2.6) as whole:
            figure = whole.figure
            whole.remove()
            stages = figure.subplots(1, len(folds[0]), squeeze=False)[0]
            for axes, stage, colour in zip(stages, folds[0], COLOURS, strict=False):
                for curve in {
                    tuple(map(tuple, fold[stage])): None for fold in folds if stage in fold
                }:
                    axes.plot(*zip(*curve, strict=True), color=colour, linewidth=1.2)
                axes.set_xlabel(f"steps on {stage}")
                axes.locator_params(nbins=4)
    text = [] if panels else ["No run has one. The trees and the compact networks record theirs."]
    return Section("Learning curves", text, panels, modelling=True)


def tuning(task: Task) -> Section:
    """Return the report's section on the parameter searches, the latest first."""
    if not (task.home / "studies" / "studies.db").exists():
        text = ["There is no study yet. `primetime tune DIR xgb` starts one."]
        return Section("Tuning", text, modelling=True)
    from primetime.models.training.studies import histories
    from primetime.reports.sections.searches import draw_study

    text, panels = [], list[Any]()
    for name, trials in list(histories(task).items())[::-1][:_STUDIES]:
        text.append(draw_study(panels, name, trials, task.metric, len(text) < _DRAWN_STUDIES))
    note = (
        f"Trials are scored on {task.searched}, so their scores are not the leaderboard's. The "
        "best of many is also partly lucky."
        if text
        else "No trial has finished on this data, folds and metric. `primetime tune` goes on."
    )
    return Section("Tuning", [*text, note], panels, modelling=True)
