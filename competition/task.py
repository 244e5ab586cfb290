"""A competition of any kind, as the pipeline sees it: samples, their data and their targets.

"Users" are the rows to predict, and a "week" is a period with a cutoff. For videos, a row is a
video or one day of it, and each fold has a period.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.folds import BACKTEST, OOF, Blending, Sample, Split
from primetime.competition.metrics import Array, Metric
from primetime.competition.spec import Common
from primetime.runtime.cache import Cache
from primetime.runtime.code import digest_package
from primetime.runtime.digests import digest, digest_bytes

HOME = ".primetime"


def cache_of(folder: Path) -> Cache:
    return Cache(folder / HOME / "cache")


class Data(Protocol):
    """What a builder is shown. It holds nothing that the rows' predictions could not have known."""

    @property
    def users(self) -> NDArray[np.int32]: ...

    @property
    def ids(self) -> pl.Series: ...

    @property
    def week(self) -> int: ...

    @property
    def cutoff(self) -> datetime: ...

    def allows(self, shape: tuple[int, ...]) -> bool: ...

    @property
    def shapes(self) -> str: ...

    def blocks(self) -> Iterator[Self]: ...


@dataclass(frozen=True)
class Task(ABC):
    """`events_key` fingerprints all that features depend on. Searches score a `rehearsal`."""

    # The decimals of a submission; and in words what a fold fits, and what a rehearsal scores.
    stage: ClassVar[str] = "the label week"
    digits: ClassVar[int] = 8
    searched: ClassVar[str] = "the week before the label week"

    folder: Path
    spec: Common
    events_key: str
    rehearsal: bool

    @property
    @abstractmethod
    def metric(self) -> Metric: ...

    @property
    @abstractmethod
    def has(self) -> frozenset[str]:
        """What builders may need: the optional columns that exist, and for videos the kind."""

    @property
    @abstractmethod
    def events(self) -> int:
        """A measure of the work in building features."""

    @property
    @abstractmethod
    def id_column(self) -> str: ...

    @property
    @abstractmethod
    def submission_ids(self) -> pl.Series: ...

    @cached_property
    @abstractmethod
    def train(self) -> Sample:
        """The rows that get out-of-fold predictions. Its week is that of the final state."""

    @cached_property
    @abstractmethod
    def test(self) -> Sample: ...

    @cached_property
    @abstractmethod
    def folds(self) -> NDArray[np.int64]:
        """(train rows,): the fold of each, shared by all models."""

    @cached_property
    @abstractmethod
    def splits(self) -> list[Split]: ...

    @abstractmethod
    def blendings(self) -> list[Blending]: ...

    @abstractmethod
    def ids(self, users: NDArray[np.int32]) -> pl.Series: ...

    @abstractmethod
    def everyone(self, week: int) -> Sample:
        """The rows that have features in this period."""

    @abstractmethod
    def known(self, week: int) -> Sample:
        """The rows that a builder's state of this period is fitted on."""

    @abstractmethod
    def history(self, sample: Sample) -> Data: ...

    @abstractmethod
    def targets(self, sample: Sample) -> Array:
        """(rows, outputs), in the metric's terms."""

    @abstractmethod
    def rehearsed(self) -> Self:
        """The same job on an earlier period, which a search can score freely."""

    @abstractmethod
    def table(self, ids: pl.Series, values: Array) -> pl.DataFrame:
        """Predictions in the submission's form."""

    @abstractmethod
    def read_table(self, path: Path, ids: pl.Series, whose: str) -> Array:
        """The inverse of `table`, from a file that has at least these ids."""

    @abstractmethod
    def describe(self, scored: bool = True) -> list[str]: ...

    def earlier(self, rows: int) -> list[Sample]:
        """What a model may pretrain on."""
        return []

    def hindsight(self, sample: Sample) -> NDArray[np.float64]:
        return np.zeros(len(sample.users))

    def side_scores(self, predicted: Array) -> dict[str, float]:
        """Figures to show beside the score of these out-of-fold predictions."""
        return {}

    def require_memory(self) -> None:
        """Refuse to build features that cannot fit."""

    @property
    def data_key(self) -> str:
        """A fingerprint of all the data that features are built from, as it is after cleaning."""
        return self.events_key

    @cached_property
    def code(self) -> str:
        """A fingerprint of the code that makes this task's rows, histories and targets."""
        files = (inspect.getfile(kind) for kind in type(self).__mro__ if issubclass(kind, Task))
        return self.cache.digest_code(*files)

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
    def address(self) -> tuple[str, str, str, bool, int, int]:
        """What a job needs to find this task again."""
        place = str(self.folder.resolve()), digest_package(), self.fingerprint
        return *place, self.rehearsal, self.spec.seed, self.spec.folds

    def with_folds(self, seed: int, folds: int) -> Self:
        if (seed, folds) == (self.spec.seed, self.spec.folds):
            return self
        return replace(self, spec=self.spec.model_copy(update={"seed": seed, "folds": folds}))

    @property
    def validations(self) -> list[str]:
        """The outputs that are scored against the labels. Runs are ranked by the first."""
        return [name for name in (BACKTEST, OOF) if any(name in s.predicts for s in self.splits)]

    @cached_property
    def labels(self) -> NDArray[Any]:
        return self.targets(self.train)

    @cached_property
    def fingerprint(self) -> str:
        """Of the data and the folds. Only runs that share it are compared or blended."""
        arrays = (self.train.users, self.labels, self.folds, self.test.users)
        contents = [digest_bytes(array.tobytes()) for array in arrays]
        return digest(
            [self.events_key, self.train.week, contents, self.submission_ids.sort().to_list()]
        )
