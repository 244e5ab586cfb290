"""A list for people: each prediction with its rank and its reasons."""

from typing import Any, cast

import numpy as np
import polars as pl

from primetime.competition.predictions import Predictions, TitleScores
from primetime.competition.reading.cells import typed_ids
from primetime.competition.scoring.decisions import Decided
from primetime.competition.tasks.horizon import HorizonTask
from primetime.competition.tasks.titles import TitlesTask
from primetime.features.base import Array
from primetime.models.training.effects import Asked, usual_rows
from primetime.models.training.finding import held_out
from primetime.models.training.runs import Run
from primetime.reports.explain.facts import Facts
from primetime.reports.explain.reasons import explained_members, reasons
from primetime.reports.explain.title_reasons import has_personal_scores, listed_titles
from primetime.runtime import progress

_REASONS = 3


def answer_details(
    task: HorizonTask, run: Run, asked: Asked, predicted: Predictions, most: int = _REASONS
) -> pl.DataFrame:
    """Return each row's chance or number with `most` reasons, the highest first."""
    ids = asked.history(task)[1]
    values, margin = predicted.at(ids), task.objective.margin
    usual = run.predictions(usual_rows(task).output(task)).values
    is_high = margin(values[:, 0]) >= margin(usual).mean()
    found = reasons(task, run, asked, np.zeros(len(ids), int), is_high, most)
    answers = pl.DataFrame({"prediction": task.table(ids, values)[task.answer_column]})
    way = (
        pl.when(pl.col("effect") > 0).then(pl.lit(_ways(task)[0])).otherwise(pl.lit(_ways(task)[1]))
    )
    return _table(task, run, asked, answers, found.with_columns(way=way), most)


def class_details(
    task: Any, run: Run, asked: Asked, predicted: Predictions, most: int = _REASONS
) -> pl.DataFrame:
    """Return each row's class and its `chance` with `most` reasons, the surest first."""
    values = predicted.at(asked.history(task)[1])
    held = held_out(task, run)
    chosen = decided(task, held, values).argmax(axis=1)
    names = pl.Series(task.answer.names).gather(chosen)
    answers = pl.DataFrame({"prediction": names, "chance": values[np.arange(len(values)), chosen]})
    found = reasons(task, run, asked, chosen, np.ones(len(values), bool), most)
    side = pl.when(pl.col("effect") > 0).then(pl.lit("points to ")).otherwise(pl.lit("against "))
    return _table(
        task, run, asked, answers, found.with_columns(way=side + names[found["row"]]), most
    )


def title_details(task: TitlesTask, run: Run, asked: Asked, predicted: Predictions) -> pl.DataFrame:
    """Return a row for each user and listed title, with its rank, name, score and reason."""
    data, ids = asked.history(task)
    found = listed_titles(
        task, data, ids, cast(TitleScores, predicted), has_personal_scores(task, run)
    )
    titles = typed_ids(found["title"], data.own_labels("item").dtype)
    users = task.keys(ids).to_series().gather(found["row"])
    return found.with_columns(title=titles).drop("row").insert_column(0, users)


def _ways(task: HorizonTask) -> tuple[str, str]:
    """Return the words for a reason that raises the prediction, and for one that lowers it."""
    if task.spec.target == "churn" and task.objective.loss == "binary":
        return "more likely to leave", "more likely to stay"
    what = "chance" if task.objective.loss == "binary" else "forecast"
    what += f" of {task.spec.positive}" if task.spec.positive else ""
    return f"raises the {what}", f"lowers the {what}"


def decided(task: Any, held: Array, values: Array) -> Array:
    """Return values that are highest for the class to submit, by the run's `held`-out chances."""
    if not isinstance(task.metric, Decided):
        return values
    return task.metric.rule(task.labels, held, values)


def _table(
    task: HorizonTask, run: Run, asked: Asked, answers: pl.DataFrame, found: pl.DataFrame, most: int
) -> pl.DataFrame:
    """Return the ids, the answers and all the rest, ranked by the last column of `answers`."""
    data, ids = asked.history(task)
    rank = answers[:, -1].rank("ordinal", descending=True).cast(pl.Int64).alias("rank")
    last_seen = pl.concat(Facts(block).last_seen for block in data.blocks())
    columns = [*answers, rank, last_seen]
    for place in range(most):
        own = found.filter(place=place).select("row", pl.format("{} ({})", "words", "way"))
        empty = pl.Series(f"reason_{place + 1}", [None] * len(ids), pl.String)
        columns.append(empty.scatter(own["row"], own[:, 1]) if len(own) else empty)
    table = pl.DataFrame(columns)
    if most and explained_members(task, run):
        table = table.with_columns(pl.col("reason_1").fill_null("nothing sets them apart"))
    elif most:
        progress.say(f"{run.name} was made elsewhere and has no saved model, so no reasons either.")
    keys = task.keys(ids).to_series()
    name = f"{keys.name}_id" if keys.name in table.columns else keys.name
    return table.insert_column(0, keys.alias(name)).sort("rank")
