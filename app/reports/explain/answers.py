"""One user's answer or list of titles, and the features that moved it."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl

from primetime.competition.folds import TEST, Sample
from primetime.competition.predictions import Predictions, TitleScores
from primetime.competition.tasks.horizon import HorizonTask
from primetime.competition.tasks.titles import TitlesTask
from primetime.features.glossary import meaning
from primetime.models.training.runs import Run
from primetime.models.training.shap import Attribution, attribute
from primetime.reports.explain.reasons import reason_lines
from primetime.runtime.progress import count

_WEEKS, _REASONS, _TITLES, _REASONS_A_TITLE = 26, 8, 3, 4


@dataclass(frozen=True)
class AnswerExplanation:
    """One user's prediction and the reasons for it. `print` shows them as text.

    Attributes
    ----------
    heading : str
        The user's history, and what the run predicts.
    answers : polars.DataFrame
        The `prediction`. For titles it has a row for each listed `title`, and for classes for
        each `class`.
    effects : polars.DataFrame
        The SHAP value of each feature for each row of `answers`, in the model's margin.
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
        return "\n".join([self.heading, "", *self.reasons])


def explain_answer(task: HorizonTask, run: Run, user: int) -> AnswerExplanation:
    """Explain the chance or the number that a run predicts for one user."""
    sample, predicted, found = _predicted(task, run, user)
    value = task.table(predicted.ids, predicted.values)[0, task.answer_column]
    is_chance = task.objective.loss == "binary"
    shown = f"a chance of {value:.1%} for" if is_chance else f"{value:,.2f} for"
    heading = f"{_opening(task, run, sample)} {shown} {task.answer_column}."
    answers = pl.DataFrame({"prediction": [value]})
    if not found:
        return AnswerExplanation(heading, answers, pl.DataFrame(), [_no_trees(task)])
    reasons = [
        f"What moves it, in {task.objective.margins_are}:",
        *reason_lines(found, found.effects[:, 0, 0], found.values[:, 0, 0], _REASONS),
    ]
    return AnswerExplanation(
        heading, answers, _effects(found, [0]), [*reasons, "", found.coverage(run)]
    )


def explain_class(task: Any, run: Run, user: int) -> AnswerExplanation:
    """Explain the chances of one user's classes, and what speaks for the likeliest."""
    sample, predicted, found = _predicted(task, run, user)
    places = np.argsort(-predicted.values[0], kind="stable")
    names = pl.Series(task.answer.names).gather(places)
    answers = pl.DataFrame({"class": names, "prediction": predicted.values[0, places]})
    listed = (f"  {chance:6.1%}  {name}" for name, chance in answers.head(_REASONS).rows())
    heading = "\n".join([f"{_opening(task, run, sample)} these chances:", *listed])
    if not found:
        return AnswerExplanation(heading, answers, pl.DataFrame(), [_no_trees(task)])
    effects, values = (each[:, 0, places[0]] for each in (found.effects, found.values))
    reasons = [
        f"What moves {names[0]} against the other classes, in log odds:",
        *reason_lines(found, effects, values, _REASONS),
        "",
        found.coverage(run),
    ]
    return AnswerExplanation(heading, answers, _effects(found, places.tolist()), reasons)


def explain_titles(task: TitlesTask, run: Run, user: int) -> AnswerExplanation:
    """Explain the titles that a run lists for one user."""
    sample, predicted, found = _predicted(task, run, user)
    scored = cast(TitleScores, predicted).cells()
    best = scored.sort("score", descending=True, maintain_order=True).head(task.spec.listed)
    titles, places = best["title"].cast(pl.String), best["place"].to_numpy()
    answers = pl.DataFrame({"title": titles, "prediction": best["score"]})
    listed = (f"{n:4}  {score:6.1%}  {title}" for n, (title, score) in enumerate(answers.rows(), 1))
    heading = "\n".join(
        [f"{_opening(task, run, sample)} these titles, if they watch at all:", *listed]
    )
    if not found:
        return AnswerExplanation(heading, answers, pl.DataFrame(), [_no_trees(task)])
    apart, reasons = found.effects[:, 0] - found.effects[:, 0].mean(axis=1, keepdims=True), []
    for title, place in zip(titles[:_TITLES], places, strict=False):
        reasons += [
            f"What sets {title} apart from their other candidates, in log odds:",
            *reason_lines(found, apart[:, place], found.values[:, 0, place], _REASONS_A_TITLE),
        ]
    effects = _effects(found, places.tolist())
    return AnswerExplanation(heading, answers, effects, [*reasons, "", found.coverage(run)])


def _predicted(
    task: HorizonTask, run: Run, user: int
) -> tuple[Sample, Predictions, Attribution | None]:
    """Return the user's sample, predictions and SHAP values: a test user's, or else held out."""
    output = TEST if user in task.test.rows else task.validations[0]
    sample = Sample(0 if output == TEST else task.train.period, np.array([user], np.int32))
    splits = None if output == TEST else [task.split_for(output, user).name]
    predicted = run.predictions(output).of(task.ids(sample.rows))
    return sample, predicted, attribute(task, run, sample, splits)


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


def _effects(found: Attribution, outputs: list[int]) -> pl.DataFrame:
    columns = {
        "row": np.tile(np.arange(len(outputs)), len(found.names)),
        "feature": np.repeat(found.names, len(outputs)),
        "meaning": np.repeat(list(map(meaning, found.names)), len(outputs)),
        "value": found.values[:, 0, outputs].ravel(),
        "effect": found.effects[:, 0, outputs].ravel(),
    }
    return pl.DataFrame(columns)


def _no_trees(task: HorizonTask) -> str:
    return f"No run has trees to give SHAP values. `primetime oof {task.folder} xgb` makes one."
