"""One user's answer or list of titles, and the features that moved it."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl

from primetime.competition.folds import Sample
from primetime.competition.predictions import Predictions, TitleScores
from primetime.competition.tasks.horizon import HorizonTask
from primetime.competition.tasks.titles import TitlesTask
from primetime.features.glossary import meaning
from primetime.models.training.effects import Asked
from primetime.models.training.runs import Run
from primetime.models.training.shap import attribute
from primetime.reports.explain.details import answer_details, class_details
from primetime.reports.explain.reasons import explained_members
from primetime.reports.explain.title_reasons import has_personal_scores, listed_titles
from primetime.runtime.display import printable
from primetime.runtime.progress import count

_WEEKS, _REASONS = 26, 8


@dataclass(frozen=True)
class AnswerExplanation:
    """One user's prediction and the reasons for it. `print` shows them as text.

    Attributes
    ----------
    heading : str
        The user's history, and what the run predicts.
    answers : polars.DataFrame
        The `prediction`. For titles it has a row for each listed `title`, with its `name` and
        `reason`, and for classes for each `class`.
    effects : polars.DataFrame
        The SHAP value of each feature for each row of `answers`, in the model's margin. It is
        empty if no run has trees.
    reasons : list of str
        The main reasons, in words.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("churn", users=60, kind="binary")
    >>> user = api.oof(folder, "baseline").predictions("test").ids[0]
    >>> api.explain(folder, user).answers.columns
    ['prediction']
    """

    heading: str
    answers: pl.DataFrame
    effects: pl.DataFrame
    reasons: list[str]

    def __str__(self) -> str:
        # Names are the user's own text, so their control characters must not reach the terminal.
        lines = (printable(line) for line in self.reasons)
        return "\n".join([self.heading, "", *lines])


def explain_answer(task: HorizonTask, run: Run, user: int) -> AnswerExplanation:
    """Explain the chance or the number that a run predicts for one user."""
    asked, predicted = _predicted(task, run, user)
    details = answer_details(task, run, asked, predicted, _REASONS)
    value, is_chance = details[0, "prediction"], task.objective.loss == "binary"
    shown = f"a chance of {value:.1%}" if is_chance else f"{value:,.2f}"
    what = (
        "that they leave"
        if is_chance and task.spec.target == "churn"
        else f"for {task.answer_column}"
    )
    return AnswerExplanation(
        f"{_opening(task, run, asked.sample)} {shown} {what}.",
        details.select("prediction"),
        _effects(task, run, asked, [0]),
        _lines(task, run, details),
    )


def explain_class(task: Any, run: Run, user: int) -> AnswerExplanation:
    """Explain the chances of one user's classes, and what speaks for the predicted one."""
    asked, predicted = _predicted(task, run, user)
    places = np.argsort(-predicted.values[0], kind="stable")
    names = pl.Series(task.answer.names).gather(places)
    answers = pl.DataFrame({"class": names, "prediction": predicted.values[0, places]})
    listed = (f"  {chance:6.1%}  {name}" for name, chance in answers.head(_REASONS).rows())
    return AnswerExplanation(
        "\n".join([f"{_opening(task, run, asked.sample)} these chances:", *listed]),
        answers,
        _effects(task, run, asked, places.tolist()),
        _lines(task, run, class_details(task, run, asked, predicted, _REASONS)),
    )


def explain_titles(task: TitlesTask, run: Run, user: int) -> AnswerExplanation:
    """Explain the titles that a run lists for one user."""
    asked, predicted = _predicted(task, run, user)
    scored = cast(TitleScores, predicted)
    if asked.sample.period == task.test.period:
        scored = task.still_available(scored)
    best = listed_titles(task, *asked.history(task), scored, has_personal_scores(task, run))
    places = best["title"].replace_strict(
        *scored.cells().select(pl.col("title").cast(str), "place")
    )
    lines = [
        f"{rank:4}  {score:6.1%}  {title if name == title else f'{name} ({title})'}  - {reason}"
        for _, rank, title, name, score, reason in best.rows()
    ]
    return AnswerExplanation(
        f"{_opening(task, run, asked.sample)} these titles, if they watch at all:",
        best.select("title", prediction="score", name="name", reason="reason"),
        _effects(task, run, asked, places.to_list()),
        lines,
    )


def _predicted(task: HorizonTask, run: Run, user: int) -> tuple[Asked, Predictions]:
    """Return the user's row and its predictions: a test user's, or else held out."""
    asked = Asked.one(task, user)
    return asked, run.predictions(asked.output(task)).of(task.ids(asked.sample.rows))


def _lines(task: HorizonTask, run: Run, details: pl.DataFrame) -> list[str]:
    if not (shares := explained_members(task, run)):
        return []
    found = [f"  {reason}" for reason in details.select("^reason_.*$").row(0) if reason]
    whose = f"{' and '.join(shares)}: {sum(map(abs, shares.values())):.0%} of the weight of "
    whose = "" if list(shares) == [run.name] else whose
    return [
        f"Why, against other {task.unit}s:",
        *found,
        "",
        f"These reasons follow {whose}{run.name}.",
    ]


def _opening(task: HorizonTask, run: Run, sample: Sample) -> str:
    data = task.history(sample)
    days = data.counts[0].reshape(data.weeks, 7, -1).any(axis=2).sum(axis=1)[-_WEEKS:]
    marks = "".join(str(number or ".") for number in days)
    return (
        f"{task.unit.title()} {task.ids(sample.rows)[0]} has "
        f"{count(int(data.counts.sum()), 'event')}. Active "
        f"days in each of the last {count(len(days), 'week')}: {marks}"
        f"\nFrom {data.cutoff:%Y-%m-%d %H:%M} {task.spec.timezone}, {run.name} predicts"
    )


def _effects(task: HorizonTask, run: Run, asked: Asked, outputs: list[int]) -> pl.DataFrame:
    if not (found := attribute(task, run, asked.sample, asked.splits)):
        return pl.DataFrame()
    columns = {
        "row": np.tile(np.arange(len(outputs)), len(found.names)),
        "feature": np.repeat(found.names, len(outputs)),
        "meaning": np.repeat(list(map(meaning, found.names)), len(outputs)),
        "value": found.values[:, 0, outputs].ravel(),
        "effect": found.effects[:, 0, outputs].ravel(),
    }
    return pl.DataFrame(columns)
