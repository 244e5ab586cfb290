"""The answer that is a ranked list of titles."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.answers.base import Answer, Scored
from primetime.competition.reading.answers import (
    has_one_answer,
    read_answers,
    split_titles,
    title_lists,
)
from primetime.competition.reading.cells import id_keys
from primetime.competition.reading.grids import Content, Grid, positions
from primetime.competition.scoring import ranking
from primetime.competition.scoring.metrics import Array, Metric
from primetime.competition.scoring.objectives import BINARY, CANDIDATE, Objective
from primetime.competition.spec import Spec
from primetime.competition.titles_spec import MOST_LISTED


class RankedTitles(Answer):
    """The titles that a user will watch, best first. A file has each list as text."""

    metrics = {}
    default_target = "titles"
    names_titles = True

    def read(self, path: Path, content: Content, spec: Spec | None = None) -> Grid:
        return (
            read_answers(path, None, spec)
            if content == "ignored"
            else read_answers(path, spec=spec)
        )

    def objective(self, metric: Metric, is_amount: Callable[[], bool], logged: bool) -> Objective:
        return replace(BINARY, axis=CANDIDATE)

    def named_metric(self, name: str | None) -> Metric | None:
        found = re.fullmatch(
            r"(map|recall|ndcg)[\s_-]*@[\s_-]*(\d+)", (name or "map@12").strip().lower()
        )
        if not found or not 1 <= int(found[2]) <= MOST_LISTED:
            return None
        return ranking.ranking_metric(found[1], int(found[2]))

    @property
    def metric_choices(self) -> str:
        return f"map@K, recall@K, ndcg@K for a K up to {MOST_LISTED}"

    def for_own_metric(self, truth: Array, predicted: Array) -> tuple[Any, Any]:
        return ranking.as_lists(truth, predicted, 12)

    def trial(self) -> tuple[Array, Array, Array]:
        truth, good, bad = super().trial()
        return truth, good[:, :-1], bad[:, :-1]

    def fits_files(self, submission: Path, answers: Path, is_named: bool) -> bool:
        return has_one_answer(answers)

    def scored(self, predicted: Grid, truth: Grid, metric: Metric) -> Scored:
        """Score the lists of the users who watched any title."""
        hits = _hits(predicted, truth)
        order = np.broadcast_to(-np.arange(hits.shape[1] - 1), hits[:, :-1].shape)
        return Scored(metric.name, metric.score(hits, order))

    def tally(self, predicted: Grid, truth: Grid) -> dict[str, float]:
        hits = _hits(predicted, truth)
        watched = hits[hits.any(axis=1), :-1]
        return {
            "Users who watched anything": len(watched) / len(hits),
            "Of those, watched a title on their list": float(watched.any(axis=1).mean()),
            "Of those, watched their first title": float(watched[:, 0].mean()),
        }


def _hits(predicted: Grid, truth: Grid) -> Array:
    """Return a flag for each place on each user's list, and last how many others they watched."""
    lists, true_lists = _title_keys(predicted, truth)
    lists = [lists[row] for row in positions(truth.ids, predicted, truth.name)]
    hits = np.zeros((len(lists), max(map(len, lists)) + 1), np.int32)
    for row, (listed, watched) in enumerate(zip(lists, map(set, true_lists), strict=True)):
        hits[row, : len(listed)] = [title in watched for title in listed]
        hits[row, -1] = len(watched) - hits[row].sum()
    return hits


def _title_keys(*files: Grid) -> list[list[list[str]]]:
    """Return each file's lists, with the titles spelled as ids are matched: 007 may be 7."""
    # Without the log, only a title that either file writes with %20 is known to have spaces.
    texts = [pl.Series(file.values[:, 0], dtype=pl.String) for file in files]
    escaped = [own for own in texts if own.str.contains("%20", literal=True).any()]
    known = split_titles(pl.concat(escaped)).explode() if escaped else pl.Series(dtype=pl.String)
    lists = [title_lists(own, known, file.name) for own, file in zip(texts, files, strict=True)]
    spelled = [found.explode().drop_nulls().unique() for found in lists]
    return [
        found.list.eval(pl.element().replace(titles, keys)).to_list()
        for found, titles, keys in zip(lists, spelled, id_keys(spelled), strict=True)
    ]
