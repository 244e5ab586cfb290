"""The report's section on where a run of one answer, or one list, a user is strong and weak."""

from typing import Any

import numpy as np

from primetime.competition.scoring.decisions import accuracy, likeliest
from primetime.competition.scoring.metrics import pooled_auc
from primetime.competition.tasks.horizon import HorizonTask
from primetime.competition.tasks.one_answer import OneAnswerTask
from primetime.competition.tasks.titles import RECALL, TitlesTask
from primetime.models.training.finding import compared, held_out
from primetime.models.training.runs import Run
from primetime.reports.html.drawing import GREY, bars, drawn
from primetime.reports.html.parts import Section
from primetime.reports.sections.groups import draw_groups
from primetime.reports.sections.title_lists import hits_by_place
from primetime.reports.sections.top_list import outcomes
from primetime.reports.sections.weaknesses import draw_calibration, draw_roc

_CLASSES = 12


def strengths(task: HorizonTask, run: Run, own: Section) -> Section:
    """Return the kind's own panels, followed by the score in groups of users."""
    _, truth, predicted = compared(task, run.predictions(task.validations[0]))
    panels = list(own.panels)
    text = [*own.text, *draw_groups(panels, task, truth, predicted)]
    return Section(
        f"Where {run.name} is strong and weak", text, panels, own.headlines, modelling=True
    )


def chances(task: OneAnswerTask, run: Run) -> Section:
    """Return the ROC curve and the calibration of predicted chances."""
    panels: list[Any] = []
    both = task.labels.ravel(), held_out(task, run).ravel()
    words = f"{task.unit}s", *outcomes(task)[1:]
    draw_roc(panels, *both, words)
    return Section("", (), panels, [draw_calibration(panels, *both, words)])


def each_class(task: Any, run: Run) -> Section:
    """Return how well each of the commonest classes is told from the others."""
    truth, predicted, panels = task.labels, held_out(task, run), list[Any]()
    shares = truth.mean(axis=0)
    common = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), _CLASSES)]
    names = [f"{task.answer.names[at][:30]}: {shares[at]:.0%} of {task.unit}s" for at in common]
    scores = [pooled_auc(truth[:, at], predicted[:, at]) for at in common]
    caption = "Each class against all the others. A guess scores 0.5."
    with drawn(panels, "AUC by class", caption, 0.6 + 0.45 * len(names)) as axes:
        bars(axes, names, scores, ".3f")
    headline = (
        f"The likeliest class is right for {accuracy(truth, likeliest(predicted)):.1%} of "
        f"{task.unit}s. "
        f'Always saying "{task.answer.names[common[0]]}" is right for {shares.max():.1%}.'
    )
    return Section("", (), panels, [headline])


def amounts(task: OneAnswerTask, run: Run) -> Section:
    """Return a chart of the true answers against the predicted ones."""
    ids, panels = task.ids(task.train.rows), list[Any]()
    predicted = task.table(ids, held_out(task, run))[task.answer_column].to_numpy()
    truth = task.values(task.train).ravel()
    groups = np.array_split(predicted.argsort(), min(20, len(truth) // 5 + 1))
    said = [predicted[group].mean() for group in groups]
    low, high = np.transpose([np.quantile(truth[group], [0.1, 0.9]) for group in groups])
    caption = "In groups by the prediction. The band holds eight in ten of a group's answers."
    with drawn(panels, "Predicted against true", caption) as axes:
        axes.plot(said, [truth[group].mean() for group in groups], marker="o", markersize=4)
        axes.fill_between(said, low, high, alpha=0.15)
        axes.axline((said[0], said[0]), slope=1, color=GREY, linestyle=":")
        axes.set(xlabel="predicted", ylabel="true, on average")
    headline = (
        f"The forecast is off by {np.abs(predicted - truth).mean():,.2f} for an average "
        f"{task.unit}, whose {task.answer_column} is {truth.mean():,.2f}."
    )
    return Section("", (), panels, [headline])


def lists(task: TitlesTask, run: Run) -> Section:
    """Return the hit rate at each place of the list, and how much the candidates allow."""
    _, truth, predicted = compared(task, run.predictions(task.validations[0]))
    panels: list[Any] = []
    hits = hits_by_place(task, run)
    caption = (
        f"Of the {len(hits):,} users who watched anything, the share who watched the title at each "
        "place of their list. Users who watched nothing count in no score."
    )
    with drawn(panels, "Hits by place", caption) as axes:
        axes.bar(np.arange(1, hits.shape[1] + 1), hits.mean(axis=0))
        axes.set(xlabel="place in the list", ylabel="share watched")
        axes.locator_params("x", integer=True)
    text = (
        f"The {RECALL} is {run.also[RECALL]:.1%}: so much of what a user watched was among their "
        f"{predicted.shape[1]} candidates. Ranking those perfectly would score "
        f"{task.metric.score(truth, truth[:, :-1] * 1.0):.3f}."
    )
    return Section("", [text], panels)
