"""Score a file of predictions against the answers, joined by id."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.reading.answers import (
    Answer,
    are_lists,
    has_one_answer,
    read_answers,
    split_titles,
    title_lists,
)
from primetime.competition.reading.cells import id_keys
from primetime.competition.reading.grids import Grid, check_slots, positions, read_grid
from primetime.competition.scoring.metric_choice import metric_for_scoring, suits
from primetime.competition.scoring.metrics import RMSLE
from primetime.competition.videos import tables
from primetime.competition.videos.target import Target
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.user_code import plugins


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


def score_slots(submission: Path, answers: Path, metric_name: str | None = None) -> Scored:
    """Score the rows of `answers`. The submission may hold others too."""
    metric = metric_for_scoring(metric_name, "slots")
    truth, predicted = read_grid(answers, "labels"), read_grid(submission, "predictions")
    check_slots(predicted, truth.values.shape[1], f"{truth.name} has")
    rows = positions(truth.ids, predicted, truth.name)
    return Scored(f"Pooled {metric.name}", metric.score(truth.values, predicted.values[rows]))


def score_answers(
    answer: Answer, submission: Path, answers: Path, metric_name: str | None
) -> Scored | None:
    """Score one chance or number for each user, if the answers and the metric are of that sort."""
    if not (suits(metric_name, answer) and has_one_answer(answers)):
        return None
    names_the_kind = metric_name and not plugins.is_file(metric_name)
    try:
        if not names_the_kind and _holds_lists(submission):
            return None
        truth = read_answers(answers, answer)
    except PrimetimeError:
        if names_the_kind:
            raise
        return None
    metric, predicted = (
        metric_for_scoring(metric_name, answer),
        read_answers(submission, "number"),
    )
    both = np.array([truth.values, predicted.values[positions(truth.ids, predicted, truth.name)]])
    if metric is RMSLE and both.min() < 0:
        raise PrimetimeError("rmsle cannot score values below 0.")
    return Scored(metric.name, metric.score(*(np.log1p(both) if metric is RMSLE else both)))


def _holds_lists(submission: Path) -> bool:
    cells = read_answers(submission, "titles").values[:, 0]
    return are_lists(pl.Series(cells.tolist(), dtype=pl.String)).any()


def _title_keys(*files: Grid) -> list[list[list[str]]]:
    """Return each file's lists, with the titles spelled as ids are matched: 007 may be 7."""
    # Without the log, only a title that either file writes with %20 is known to have spaces.
    texts = [pl.Series(file.values[:, 0], dtype=pl.String) for file in files]
    escaped = (own for own in texts if own.str.contains("%20", literal=True).any())
    known = pl.Series(
        [t for own in escaped for text in own for t in split_titles(text)], dtype=pl.String
    )
    lists = [title_lists(own, known, file.name) for own, file in zip(texts, files, strict=True)]
    spelled = [found.explode().drop_nulls().unique() for found in lists]
    return [
        found.list.eval(pl.element().replace(titles, keys)).to_list()
        for found, titles, keys in zip(lists, spelled, id_keys(spelled), strict=True)
    ]


def score_titles(submission: Path, answers: Path, metric_name: str | None) -> Scored | None:
    """Score lists of titles, over the users who watched any."""
    if not (suits(metric_name, "titles") and has_one_answer(answers)):
        return None
    metric = metric_for_scoring(metric_name, "titles")
    truth, predicted = (read_answers(file, "titles") for file in (answers, submission))
    rows = positions(truth.ids, predicted, truth.name)
    lists, true_lists = _title_keys(predicted, truth)
    lists = [lists[row] for row in rows]
    hits = np.zeros((len(lists), max(map(len, lists)) + 1), np.int32)
    for row, (listed, watched) in enumerate(zip(lists, map(set, true_lists), strict=True)):
        hits[row, : len(listed)] = [title in watched for title in listed]
        hits[row, -1] = len(watched) - hits[row].sum()
    order = np.broadcast_to(-np.arange(hits.shape[1] - 1), hits[:, :-1].shape)
    return Scored(metric.name, metric.score(hits, order))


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
