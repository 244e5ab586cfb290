"""Score a file of predictions against the answers, joined by id."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from primetime.competition.metrics import pooled_auc
from primetime.competition.reading.grids import check_slots, positions, read_grid
from primetime.competition.videos import tables
from primetime.competition.videos.target import Target


@dataclass(frozen=True)
class Scored:
    """A submission's score against the true answers.

    Attributes
    ----------
    metric : str
        The metric's name.
    score : float
        Its value.
    also : dict of str to float
        Further figures, beside the metric.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> submission = api.submit(folder, run="decay")
    >>> api.scores(submission.path, folder / "answers.csv").metric
    'Pooled AUC'
    """

    metric: str
    score: float
    also: dict[str, float] = field(default_factory=dict)


def score_slots(submission: Path, answers: Path) -> Scored:
    """Score the rows of `answers`. The submission may hold others too."""
    truth, predicted = read_grid(answers, "labels"), read_grid(submission, "predictions")
    check_slots(predicted, truth.values.shape[1], f"{truth.name} has")
    rows = positions(truth.ids, predicted, truth.name)
    return Scored("Pooled AUC", pooled_auc(truth.values, predicted.values[rows]))


def score_counts(target: Target, submission: Path, answers: Path) -> Scored:
    """Score a submission of video counts against the answers."""
    daily, metric = target.daily, target.metric
    truth = tables.read_counts(answers, target.counted, daily)
    predicted = tables.read_counts(submission, tables.PREDICTION, daily).at(truth.keys, truth.name)
    labels, also = (
        np.log1p(truth.counts) / truth.days,
        tables.side_scores(target, truth.counts, predicted),
    )
    if daily:
        naive = tables.by_age(truth.days, labels, truth.days)
        also = {"age only, fitted on these answers": metric.score(labels, naive), **also}
    return Scored(metric.name, metric.score(labels, np.log1p(predicted) / truth.days), also)
