"""What every answer has in common: its files, its metrics and its objective."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from primetime.competition.reading.grids import Content, Grid, positions
from primetime.competition.scoring.metrics import Array, Metric
from primetime.competition.scoring.objectives import Objective
from primetime.competition.scoring.own_metric import own_metric
from primetime.competition.scoring.tallies import tally
from primetime.competition.spec import Spec
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.user_code import plugins

# A file's columns, each with the output that it holds, or -1 for the id.
Header = Sequence[tuple[str, int]]
_SPELLINGS = {"roc_auc": "auc", "log_loss": "logloss", "ap": "average_precision"}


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


@dataclass(frozen=True)
class Answer(ABC):
    """What is predicted for a row, such as 28 slots, yes or no, or a ranked list.

    Values are (rows, outputs) arrays, as a file has them. Models and metrics get `targets` of them.
    """

    # By name, the default first.
    metrics: ClassVar[Mapping[str, Metric]]
    # What the log is asked about, where there is neither a `target` nor a labels file.
    default_target: ClassVar[str | None] = None
    # Whether a submission holds titles, whose spelling must then be the log's.
    names_titles: ClassVar[bool] = False

    @abstractmethod
    def read(self, path: Path, content: Content, spec: Spec | None = None) -> Grid:
        """Read a file of labels or of predictions, or a sample, whose values are "ignored"."""

    @abstractmethod
    def objective(self, metric: Metric, is_amount: Callable[[], bool], logged: bool) -> Objective:
        """Return what models minimise for this metric.

        `is_amount` tells whether no answer is below 0, and `logged` whether they come from the log.
        """

    def given(self, spec: Spec) -> Self:
        """Return this answer as the keys of competition.toml define it."""
        return self

    def spelled(self, names: Sequence[str]) -> Self:
        """Return this answer as the labels spell it, given their different cells."""
        return self

    def header(self, id_column: str, name: str, spec: Spec, sample: Header) -> Header:
        """Return the submission's columns: the sample's, and the answer's if it lacks that."""
        return [*sample, *[(id_column, -1), (name, 0)][len(sample) :]]

    def takes_logs(self, metric: Metric) -> bool:
        """Return whether `targets` are logarithms."""
        return False

    def targets(self, values: Array, metric: Metric, source: str) -> Array:
        """Return true answers as models learn them, or stop if `source` has one that cannot be."""
        return values

    def table(self, header: Header, ids: pl.Series, values: Array, metric: Metric) -> pl.DataFrame:
        """Return predictions as a table with these columns."""
        return pl.DataFrame({name: ids if at < 0 else values[:, at] for name, at in header})

    def submission(
        self, header: Header, ids: pl.Series, values: Array, metric: Metric, held: Sequence[Array]
    ) -> pl.DataFrame:
        """Return predictions as they are submitted, which may be as decided answers.

        `held` is the train rows' targets and validation predictions, to fit a threshold on.
        """
        return self.table(header, ids, values, metric)

    def check(self, targets: Array, spec: Spec) -> None:
        """Stop if models cannot learn from the targets of this labels file."""
        return

    def predictions(self, grid: Grid, metric: Metric) -> Array:
        """Return a file's predictions in the terms of `targets`."""
        return grid.values

    def metric(self, name: str | None, folder: Path, higher_is_better: bool | None) -> Metric:
        """Return the metric of this name or in this file, or without a name the default."""
        if name and plugins.is_file(name.strip()):
            file = (folder / Path(name.strip()).expanduser()).resolve()
            return own_metric(file, self.for_own_metric, self.trial(), higher_is_better)
        if not (found := self.named_metric(name)):
            raise PrimetimeError(
                f'metric is "{name}", which does not suit this kind of competition. Choose from: '
                f"{self.metric_choices}, or a .py file with one function."
            )
        if higher_is_better not in (None, found.sign > 0):
            raise PrimetimeError(
                f"higher_is_better is {str(higher_is_better).lower()}, but a "
                f"{'higher' if found.sign > 0 else 'lower'} {found.name} is better. Remove the "
                "key, which is for a metric of your own."
            )
        return found

    def named_metric(self, name: str | None) -> Metric | None:
        """Return the built-in metric of this name, however it is spelled, if it suits."""
        key = re.sub(r"[\s-]+", "_", (name or next(iter(self.metrics))).strip().lower())
        return self.metrics.get(_SPELLINGS.get(key, key))

    @property
    def metric_choices(self) -> str:
        return ", ".join(self.metrics)

    def for_own_metric(self, truth: Array, predicted: Array) -> tuple[Any, Any]:
        """Return the two arguments of a user's own metric."""
        return truth.ravel().astype(int), predicted.ravel()

    def trial(self) -> tuple[Array, Array, Array]:
        """Return a made-up truth with good and bad predictions, to try a user's metric on."""
        flags = (np.arange(1200).reshape(40, 30) % 7 < 2).astype(np.uint8)
        return flags, 0.05 + 0.9 * flags, 0.95 - 0.9 * flags

    def fits_files(self, submission: Path, answers: Path, is_named: bool) -> bool:
        """Return whether these files hold this answer. `is_named` if the metric says that too."""
        return True

    def score(self, submission: Path, answers: Path, name: str | None) -> Scored | None:
        """Score the rows of `answers`, joined by id, if the files and the metric suit this."""
        is_own = bool(name and plugins.is_file(name.strip()))
        suits = is_own or self.named_metric(name)
        if not (suits and self.fits_files(submission, answers, bool(name) and not is_own)):
            return None
        # One file's score does not depend on which way is better.
        metric = self.metric(name, Path(), True if is_own else None)
        truth = self.read(answers, "labels")
        return self.scored(self.spelled(truth.names).read(submission, "predictions"), truth, metric)

    def tally(self, predicted: Grid, truth: Grid) -> dict[str, float]:
        """Return plain figures on a list, such as the hit rate of its top tenth."""
        return tally(truth.values, predicted.values[positions(truth.ids, predicted, truth.name)])

    def scored(self, predicted: Grid, truth: Grid, metric: Metric) -> Scored:
        """Score one file's predictions against another's answers."""
        values = self.predictions(predicted, metric)[positions(truth.ids, predicted, truth.name)]
        targets = self.targets(truth.values, metric, truth.name)
        return Scored(metric.name, metric.score(targets, values))
