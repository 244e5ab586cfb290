"""The answers that are one cell a row: yes or no, and a number."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from primetime.competition.answers.base import Answer, Header, Scored
from primetime.competition.reading import cells
from primetime.competition.reading.answers import (
    Cells,
    are_lists,
    as_text,
    has_one_answer,
    read_answers,
)
from primetime.competition.reading.grids import Content, Grid
from primetime.competition.scoring import decisions, metrics
from primetime.competition.scoring.metrics import MAE, RMSLE, Array, Metric
from primetime.competition.scoring.objectives import Loss, Objective
from primetime.competition.spec import SPEC_FILE, Spec
from primetime.runtime.errors import PrimetimeError

_WORDS = {
    **dict.fromkeys(("true", "yes", "t", "y"), "1"),
    **dict.fromkeys(("false", "no", "f", "n"), "0"),
}


class OneValue(Answer):
    """An answer that a labels file has in one column."""

    @abstractmethod
    def parse(self, column: Cells) -> Array:
        """Return a column of labels as (rows,) values, or stop at the first cell that is none."""

    def parse_predictions(self, column: Cells) -> Array:
        """Return a column of predictions as (rows,) values."""
        return numbers(column)

    def read(self, path: Path, content: Content, spec: Spec | None = None) -> Grid:
        parsers = {"labels": self.parse, "predictions": self.parse_predictions}
        return read_answers(path, parsers.get(content), spec)

    @staticmethod
    def in_words(
        header: Header, ids: pl.Series, words: Sequence[str], chosen: Array
    ) -> pl.DataFrame:
        """Return a table of the ids, and of the word at each of the `chosen` places."""
        cells = pl.Series(list(map(as_text, words))).gather(chosen)
        return pl.DataFrame({name: ids if at < 0 else cells for name, at in header})

    def fits_files(self, submission: Path, answers: Path, is_named: bool) -> bool:
        if not has_one_answer(answers) or is_named:
            return is_named and has_one_answer(answers)
        try:
            self.read(answers, "labels")
            return not are_lists(pl.Series(read_answers(submission).values[:, 0])).any()
        except PrimetimeError:
            return False


@dataclass(frozen=True)
class YesOrNo(OneValue):
    """The chance that the answer is yes.

    `positive` is the label that stands for yes, and `words` are the labels' own no and yes.
    """

    positive: str | None = None
    words: tuple[str, str] = ("0", "1")

    metrics = {
        "auc": metrics.AUC,
        "logloss": metrics.LOG_LOSS,
        "average_precision": metrics.AVERAGE_PRECISION,
        "accuracy": decisions.ACCURACY,
        "f1": decisions.F1,
    }
    default_target = "churn"

    def given(self, spec: Spec) -> Self:
        return replace(self, positive=getattr(spec, "positive", None))

    def spelled(self, names: Sequence[str]) -> Self:
        yes = [name for name in names if _meaning(name) == _meaning(self.positive or "1")]
        no = [name for name in names if name not in yes]
        if self.positive and len(set(map(_meaning, no))) > 1:
            raise PrimetimeError(
                f'{SPEC_FILE}: positive is "{self.positive}", but the labels are '
                f"{', '.join(names[:6])}. Expected two answers, of which positive names one. For "
                'more, set kind = "classes".'
            )
        return replace(self, words=(next(iter(no), "0"), next(iter(yes), self.positive or "1")))

    def parse(self, column: Cells) -> Array:
        different = column.texts.drop_nulls().unique().sort().to_list()
        if self.positive:
            column.require(column.texts.is_not_null().to_numpy(), "Expected an answer.")
            self.spelled(different)
            yes = [name for name in different if _meaning(name) == _meaning(self.positive)]
            return column.texts.is_in(yes).cast(pl.Float64).to_numpy()
        meanings = set(map(_meaning, different))
        if len(meanings) == 2 and not meanings & {0, 1}:
            raise PrimetimeError(
                f'{column.table.name} has the answers "{different[0]}" and "{different[-1]}". Name '
                f'the one to predict the chance of in {SPEC_FILE}: positive = "{different[-1]}".'
            )
        expected = (
            'Expected 0 or 1, or yes or no. For other numbers, set kind = "regression". For two '
            'other answers, set positive, and for more kind = "classes".'
        )
        values = numbers(column, expected)
        column.require(np.isin(values, (0, 1)), expected)
        return values

    def parse_predictions(self, column: Cells) -> Array:
        """Return chances, or 1 and 0 where the cells are the labels' own two words."""
        no, yes = (word.strip().lower() for word in self.words)
        texts = column.texts.str.strip_chars().str.strip_prefix("'").str.to_lowercase()
        if texts.is_in([no, yes]).fill_null(False).all():
            return (texts == yes).cast(pl.Float64).to_numpy()
        return numbers(column)

    def submission(
        self, header: Header, ids: pl.Series, values: Array, metric: Metric, held: Sequence[Array]
    ) -> pl.DataFrame:
        if not isinstance(metric, decisions.Decided):
            return self.table(header, ids, values, metric)
        return self.in_words(header, ids, self.words, metric.rule(held[0], held[1], values)[:, 0])

    def scored(self, predicted: Grid, truth: Grid, metric: Metric) -> Scored:
        return super().scored(predicted, truth, decisions.for_files(metric, lambda p: p > 0.5))

    def objective(self, metric: Metric, is_amount: Callable[[], bool], logged: bool) -> Objective:
        return Objective("binary", (0, 1), stopping=metric.for_stopping)

    def targets(self, values: Array, metric: Metric, source: str) -> Array:
        if len(other := values[~np.isin(values, (0, 1))]):
            raise PrimetimeError(
                f"{source} is {other[0]:g} for some users. Expected yes or no, as in "
                '"count(*) >= 3". For a number, set kind = "regression".'
            )
        return values.astype(np.uint8)


class Number(OneValue):
    """A number, such as an amount. Under the metric RMSLE, models learn log(1 + the number)."""

    metrics = {"rmse": metrics.RMSE, "mae": MAE, "rmsle": RMSLE}
    default_target = "active_days"

    def parse(self, column: Cells) -> Array:
        return numbers(column)

    def objective(self, metric: Metric, is_amount: Callable[[], bool], logged: bool) -> Objective:
        """Return a Poisson loss for amounts of activity, which are skewed and often 0."""
        bounds = (0 if is_amount() else -np.inf, np.inf)
        loss: Loss = "squared"
        if metric is MAE:
            loss = "absolute"
        elif logged and bounds[0] == 0 and metric is not RMSLE:
            loss = "poisson"
        return Objective(loss, bounds, any_scale=True, stopping=metric.for_stopping)

    def takes_logs(self, metric: Metric) -> bool:
        return metric is RMSLE

    def targets(self, values: Array, metric: Metric, source: str) -> Array:
        if metric is not RMSLE:
            return values
        if values.min(initial=0) < 0:
            raise PrimetimeError(f"{source} has values below 0. Use rmse, not rmsle.")
        return np.asarray(np.log1p(values))

    def predictions(self, grid: Grid, metric: Metric) -> Array:
        return self.targets(grid.values, metric, grid.name)

    def table(self, header: Header, ids: pl.Series, values: Array, metric: Metric) -> pl.DataFrame:
        return super().table(header, ids, np.expm1(values) if metric is RMSLE else values, metric)

    def for_own_metric(self, truth: Array, predicted: Array) -> tuple[Any, Any]:
        return truth.ravel().astype(float), predicted.ravel()

    def trial(self) -> tuple[Array, Array, Array]:
        """Return values above 0, since a metric may divide by them."""
        truth, good, bad = super().trial()
        return truth + 1, good + 1, bad + 1


def _meaning(label: str) -> float | str:
    """Return what a label is compared by, so that Bad is bad, and yes and 1.0 are 1."""
    text = label.strip().lower()
    try:
        return float(_WORDS.get(text, text))
    except ValueError:
        return text


def numbers(column: Cells, expected: str = "Expected a number.") -> Array:
    """Return the cells as numbers, with yes and no as 1 and 0."""
    text = column.texts.str.to_lowercase().replace(_WORDS)
    column.require(~are_lists(text).to_numpy(), f'{expected} For lists, set kind = "titles".')
    values = cells.numbers(text, column.table.separator).to_numpy()
    column.require(np.isfinite(values), expected)
    return values
