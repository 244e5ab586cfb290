"""A competition of any kind, as the pipeline sees it: its rows, their data and their targets.

A row is one thing to predict: a user, a video, or one day of a video. A period has a cutoff, and
features come from before it. For a log, a period is a week. For videos, each fold has one.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.folds import BACKTEST, OOF, Blending, Sample, Split
from primetime.competition.kind import KindParts
from primetime.competition.predictions import Predictions
from primetime.competition.reading.cells import plain_ids
from primetime.competition.scoring.metrics import Array, Metric
from primetime.competition.scoring.objectives import Objective
from primetime.competition.spec import Common
from primetime.runtime.cache import Cache
from primetime.runtime.code import digest_package
from primetime.runtime.digests import digest, digest_bytes
from primetime.runtime.errors import PrimetimeError

HOME = ".primetime"
SIDE_TABLES = "the side tables"
IGNORED, KNOWN_AHEAD = "the ignored columns", "the columns known ahead"


def cache_of(folder: Path) -> Cache:
    """Return the cache of a competition's folder."""
    return Cache(folder / HOME / "cache")


class Data(Protocol):
    """The data that a builder receives. It holds only what was known at prediction time."""

    @property
    def users(self) -> NDArray[np.int32]: ...

    @property
    def ids(self) -> pl.Series: ...

    @property
    def period(self) -> int: ...

    @property
    def cutoff(self) -> datetime: ...

    def allows(self, shape: tuple[int, ...], axis: str) -> bool: ...

    @property
    def shapes(self) -> str: ...

    def blocks(self) -> Iterator[Self]: ...


@dataclass(frozen=True)
class Task(ABC):
    """One folder's competition. `events_key` fingerprints its data as the user gave it.

    With `for_tuning`, it is the tuning split: the same job on a period that no fold is scored on.
    """

    # The keys of competition.toml, and the class of the data that builders are shown.
    spec_class: ClassVar[type[Common]]
    data_class: ClassVar[type]
    # Whether a row has other targets in each period, as a user has and a video has not.
    targets_vary: ClassVar[bool]
    # Whether the test rows' features are too large to keep, so that they are scored as built.
    tests_in_parts: ClassVar[bool] = False
    # The decimals of a submission.
    digits: ClassVar[int] = 8
    # Words for messages: a submission's row, what a fold is fitted on, and what a search scores.
    unit: ClassVar[str] = "user"
    stage: ClassVar[str] = "the label week"
    searched: ClassVar[str] = "the week before the label week"

    kind: KindParts
    folder: Path
    spec: Common
    events_key: str
    for_tuning: bool

    @classmethod
    @abstractmethod
    def load(cls, kind: KindParts, folder: Path) -> Self:
        """Read and check the folder's files, or take the result from the cache."""

    @abstractmethod
    def check(self) -> None:
        """Stop if no model can be learned and scored rightly on this data."""

    @property
    @abstractmethod
    def metric(self) -> Metric: ...

    @property
    @abstractmethod
    def objective(self) -> Objective: ...

    @property
    @abstractmethod
    def has(self) -> frozenset[str]:
        """Return the optional columns that exist, which builders may need."""

    @property
    @abstractmethod
    def events(self) -> int:
        """Return the number of events, as a measure of the work in building features."""

    @property
    @abstractmethod
    def id_column(self) -> str: ...

    @property
    @abstractmethod
    def submission_ids(self) -> pl.Series: ...

    @cached_property
    @abstractmethod
    def train(self) -> Sample:
        """Return the rows that are scored in validation.

        Builders are last fitted on their period.
        """

    @cached_property
    @abstractmethod
    def test(self) -> Sample: ...

    @cached_property
    @abstractmethod
    def folds(self) -> NDArray[np.int64]:
        """Return the fold of each train row, shared by all models."""

    @cached_property
    @abstractmethod
    def splits(self) -> list[Split]:
        """Return the fits that make up one run of a model."""

    @abstractmethod
    def blendings(self) -> list[Blending]:
        """Return the fits that make up one run of an ensemble."""

    @abstractmethod
    def ids(self, rows: NDArray[np.int32]) -> pl.Series:
        """Return the ids of these row numbers, as text."""

    @abstractmethod
    def everyone(self, period: int) -> Sample:
        """Return the rows that have features in this period."""

    @abstractmethod
    def known(self, period: int) -> Sample:
        """Return the rows that a builder's state of this period is fitted on."""

    @abstractmethod
    def history(self, sample: Sample) -> Data:
        """Return what a builder may see of these rows."""

    @abstractmethod
    def targets(self, sample: Sample) -> Array:
        """Return the (rows, outputs) values to predict, in the metric's terms."""

    @abstractmethod
    def tuning_split(self) -> Self:
        """Return the same job on an earlier period, which a search can score freely."""

    @abstractmethod
    def drift_samples(self) -> tuple[Sample | None, Sample]:
        """Return the train rows to compare the test rows with, after those of the period before.

        The first is None where the test rows are of the same period.
        """

    @abstractmethod
    def table(self, ids: pl.Series, values: Array) -> pl.DataFrame:
        """Return predictions in the submission's form."""

    @abstractmethod
    def read_predictions(self, path: Path, ids: pl.Series, whose: str) -> Predictions:
        """Return the predictions for these ids from a file in the submission's form."""

    @abstractmethod
    def describe(self) -> list[str]:
        """Return a few lines on what was read, and what was left out."""

    def keys(self, ids: pl.Series) -> pl.DataFrame:
        """Return the columns that name each row in a table, in the type that the ids came in."""
        return plain_ids(ids).to_frame(self.id_column)

    def frame(self, ids: pl.Series, values: Array) -> pl.DataFrame:
        """Return `table` with the typed ids of `keys`, to join with other tables."""
        return self.table(ids, values).with_columns(self.keys(ids))

    def submission(self, ids: pl.Series, values: Array, held_out: Predictions) -> pl.DataFrame:
        """Return `table` as it is submitted. Any threshold is fitted on the `held_out` chances."""
        return self.table(ids, values)

    def groups(self, rows: NDArray[np.int32]) -> Array:
        """Return a number for each row. Rows that share one must stay in one fold."""
        return rows

    @property
    def feature_period(self) -> int:
        """Return the period at which builders are fitted for a table of the test rows' features."""
        return self.train.period if len(self.train.rows) else self.test.period

    @property
    def unusual_sets(self) -> frozenset[str]:
        """Return the feature sets that defaults leave out, though the data would allow them."""
        return frozenset()

    def times(self, sample: Sample) -> Array:
        """Return when each row's answer is from, in periods. Later rows may weigh more."""
        return np.full(len(sample.rows), sample.period)

    def exported_rows(self) -> NDArray[np.int32]:
        """Return the rows that an exported feature set has."""
        return np.union1d(self.train.rows, self.test.rows)

    def exported_columns(self, columns: Mapping[str, Array]) -> Mapping[str, Array]:
        """Return a feature set's columns as an export shows them."""
        return columns

    def answers(self) -> pl.DataFrame:
        """Return the test rows' true values, where the competition's own files hold them."""
        raise PrimetimeError(
            f"A {self.kind.name} competition does not hold its test answers, so there are none "
            "to export."
        )

    def cleaned_events(self) -> pl.DataFrame:
        """Return the events before the cutoff, as builders see them."""
        raise PrimetimeError(f"A {self.kind.name} competition has no log of events to export.")

    def label_table(self) -> pl.DataFrame:
        """Return the train rows' answers, in the submission's form."""
        return self.frame(self.ids(self.train.rows), self.labels)

    @property
    def outcome_keys(self) -> dict[str, Any]:
        """Return the keys that say how later events answer a list. Without any, they do not."""
        return {}

    def pretraining_samples(self, rows: int) -> list[Sample]:
        """Return about this many rows of earlier periods, for a model to pretrain on."""
        return []

    def selection_bias(self, sample: Sample) -> NDArray[np.float64]:
        """Return the selection bias of each earlier row.

        That is how far the row is in the data only because of what happened after its cutoff.
        """
        return np.zeros(len(sample.rows))

    def side_scores(self, predicted: Array) -> dict[str, float]:
        """Return the figures to show beside the score of these validation predictions."""
        return {}

    def require_memory(self, table_bytes: float | None = None) -> None:
        """Refuse to build features, or a table of them of this size, that cannot fit."""

    def with_metric(self, name: str, key: str) -> Self:
        """Return the task as it was when a run was stored under this metric."""
        return self

    @property
    def unnarrowed(self) -> Self:
        """Return the task that scores all rows, if this one scores only those like the test's."""
        return self

    @property
    def metric_key(self) -> str:
        return self.metric.key

    @property
    def takes_logs(self) -> bool:
        """Return whether labels and predictions are logarithms of the answers."""
        return False

    def converted(self, values: Array, source: "Task") -> Array:
        """Return predictions that were made under another task's metric in this one's terms."""
        if source.takes_logs == self.takes_logs:
            return values
        return np.asarray(np.log1p(values.clip(0)) if self.takes_logs else np.expm1(values))

    def with_folds(self, seed: int, folds: int) -> Self:
        """Return the task as it would be with this seed and this number of folds."""
        if (seed, folds) == (self.spec.seed, self.spec.folds):
            return self
        return replace(self, spec=self.spec.model_copy(update={"seed": seed, "folds": folds}))

    @property
    def data_key(self) -> str:
        """Return a fingerprint of all the data that features are built from, after cleaning."""
        return self.events_key

    @cached_property
    def side_inputs(self) -> dict[str, Any]:
        """Return what a builder can read besides the events, for cache keys."""
        return {}

    @cached_property
    def code(self) -> str:
        """Return a fingerprint of the code that makes this task's rows, histories and targets."""
        classes = (found for found in type(self).__mro__ if issubclass(found, Task))
        return self.cache.digest_code(*map(inspect.getfile, classes))

    @cached_property
    def other_runs(self) -> "dict[Path, Task | None]":
        """Return what is known so far of the folders of runs that have another fingerprint."""
        return {}

    @property
    def home(self) -> Path:
        return self.folder / HOME

    @property
    def cache(self) -> Cache:
        return cache_of(self.folder)

    @property
    def simulated(self) -> bool:
        return (self.folder / "simulation.json").exists()

    @property
    def address(self) -> tuple[str | int, ...]:
        """Return the values that a worker process needs to load this task again."""
        place = self.kind.address, str(self.folder.resolve()), digest_package(), self.fingerprint
        return *place, self.for_tuning, self.spec.seed, self.spec.folds

    @property
    def validations(self) -> list[str]:
        """Return the names of the outputs that are scored against the labels.

        The first ranks runs.
        """
        return [name for name in (BACKTEST, OOF) if any(name in s.predicts for s in self.splits)]

    @cached_property
    def labels(self) -> Array:
        return self.targets(self.train)

    @property
    def outputs(self) -> int:
        """Return how many values are predicted for each row."""
        return int(self.labels.shape[1])

    def truth(self, sample: Sample) -> Array:
        """Return what the metric compares predictions with. That is the targets, or begins so."""
        return self.labels if sample is self.train else self.targets(sample)

    def predictions(self, sample: Sample, values: Array) -> Predictions:
        """Return a model's values for the sample's rows, with what they are predictions of."""
        return Predictions(self.ids(sample.rows), values)

    def block_predictions(
        self, block: Data, values: Array, built: Callable[[str], Any]
    ) -> Predictions:
        """Return `predictions` for a block of any data. `built` gives a feature set of it."""
        return Predictions(block.ids, values)

    def consistent(self, predicted: Predictions) -> Predictions:
        """Return the predictions, adjusted where the rows of one group contradict each other."""
        return predicted

    def allowed(self, sample: Sample, predicted: Predictions) -> Predictions:
        """Return predictions that were made elsewhere, without what is barred for these rows."""
        return predicted

    def for_predictions(self, predicted: Predictions) -> Self:
        """Return the task whose `truth` and `table` follow the outputs of these predictions."""
        return self

    @property
    def settings(self) -> dict[str, Any]:
        """Return the defaults that a run records, so that it outlives a change of them."""
        return {}

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """Return the task with the `settings` that a run recorded."""
        return self

    @property
    def has_costly_test(self) -> bool:
        """Return whether predicting the test set takes far longer than validating does."""
        return False

    @property
    def fewer_outputs(self) -> list[int]:
        """Return the numbers of outputs, fewest first, that a costly test set could do with."""
        return []

    def with_outputs(self, outputs: int | None) -> Self:
        """Return the task whose rows have only one of `fewer_outputs`, or with None all."""
        return self

    def adopts(self, home: Path) -> bool:
        """Return whether a folder holds this task's runs under an older fingerprint.

        If so, make them readable.
        """
        return False

    def split_for(self, output: str, row: int) -> Split:
        """Return the first split that predicts this row for this output."""
        return next(
            s for s in self.splits if output in s.predicts and row in s.predicts[output].rows
        )

    @property
    def fingerprint_parts(self) -> list[Any]:
        """Return what else makes scores comparable, such as a metric that is not the default."""
        return []

    @property
    def true_answers(self) -> Array:
        """Return the train rows' answers in a form that no feature or model decides."""
        return self.labels

    @cached_property
    def fingerprint(self) -> str:
        """Return a fingerprint of the data and the folds. Only runs that share it are compared."""
        arrays = (self.train.rows, self.true_answers, self.folds, self.test.rows)
        contents = [digest_bytes(array.tobytes()) for array in arrays]
        ids = self.submission_ids.sort().to_list()
        return digest([self.events_key, self.train.period, contents, ids, *self.fingerprint_parts])
