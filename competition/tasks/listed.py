"""The task whose rows a labels file lists, each with its own id, user, cutoff, item and columns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.answers.base import Answer
from primetime.competition.calendar import DAY, WEEK, clock
from primetime.competition.folds import (
    OOF,
    TEST,
    Blending,
    Sample,
    Split,
    forward_folds,
    grouped_folds,
)
from primetime.competition.log.further_logs import OfKnownUsers
from primetime.competition.log.history import History
from primetime.competition.log.sources import Sources
from primetime.competition.reading.cells import typed_ids
from primetime.competition.reading.finding import find_files
from primetime.competition.rows import Rows
from primetime.competition.scoring.metrics import Array
from primetime.competition.spec import SPEC_FILE, Columns, Spec
from primetime.competition.tasks.horizon import FINAL
from primetime.competition.tasks.listed_rows import prepare_rows, stored_rows
from primetime.competition.tasks.one_answer import OneAnswerTask
from primetime.competition.tasks.own_folds import read_folds
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.progress import count

# Folds in time score this share of the rows, the latest. A search scores as many of the rest.
_LATEST = 0.4


@dataclass(frozen=True)
class ListedTask(OneAnswerTask):
    """All rows are of period 0, whose cutoff no row's own passes. Validation imitates the test set.

    If the test rows come after the labelled ones, folds go forward in time. Otherwise they are
    grouped by user.
    """

    unit = "row"
    stage = "the training rows"
    searched = "some of the labelled rows"

    follows_sample: bool = field(default=False, kw_only=True)

    @classmethod
    def read_sources(
        cls, folder: Path, spec: Spec, answer: Answer, cache: Cache, extras: bool = False
    ) -> Sources:
        logs = spec.model_copy(update={"labels": (), "sample": None})
        return Sources.read(folder, logs, answer, cache, extras)

    @classmethod
    def prepare(cls, folder: Path, spec: Any, sources: Sources, out: Path) -> None:
        prepare_rows(folder, sources, spec, out)

    def numbered(self, sources: Sources) -> Sources:
        return OfKnownUsers.of(self.spec, self.answer, sources.logs, self._ids)

    @cached_property
    def rows(self) -> Rows:
        return stored_rows(self._stored, self.store, self.calendar.edges(-self.weeks, 0))

    @property
    def has(self) -> frozenset[str]:
        own = {"row columns": self.rows.columns is not None, "pair": self.spec.rows.item}
        has = super().has | {name for name, exists in own.items() if exists}
        return has - {"one cutoff"} if self.spec.rows.cutoff else has

    @property
    def unusual_sets(self) -> frozenset[str]:
        """Return the sets that would read a user's whole history again for each of their rows."""
        return frozenset(
            {
                "activity",
                "columns",
                "title_table",
                "slot_counts",
                "light",
                "totals",
                "sessions",
                "titles",
            }
        )

    @property
    def column_names(self) -> list[str]:
        return [*super().column_names, *self._record["columns"]]

    @cached_property
    def _row_ids(self) -> pl.Series:
        return self.rows.ids.cast(pl.String).alias("id")

    def ids(self, rows: NDArray[np.int32]) -> pl.Series:
        return self._row_ids.gather(rows)

    def keys(self, ids: pl.Series) -> pl.DataFrame:
        return typed_ids(ids, self.rows.ids.dtype).to_frame(self.id_column)

    def groups(self, rows: NDArray[np.int32]) -> Array:
        return self.rows.users.take(rows)

    def times(self, sample: Sample) -> Array:
        """Return each row's cutoff, in weeks. With grouped folds, all count as equally old."""
        weeks = -self.rows.leads.take(sample.rows) / WEEK
        return np.asarray(weeks if self.goes_forward else np.zeros(len(weeks)))

    def everyone(self, period: int) -> Sample:
        return Sample(period, np.arange(len(self.rows), dtype=np.int32))

    def known(self, period: int) -> Sample:
        return self.everyone(period)

    def history(self, sample: Sample) -> History:
        return replace(super().history(sample), _listed=self.rows)

    def cleaned_events(self) -> pl.DataFrame:
        users = History(self.store, self.calendar, self.weeks, 0, self.store.rows.users)
        return pl.concat(block.log() for block in users.blocks())

    def exported_rows(self) -> NDArray[np.int32]:
        return np.union1d(self._labelled, self.test.rows)

    @property
    def _labelled(self) -> NDArray[np.int32]:
        return self._arrays["labelled"]

    @cached_property
    def goes_forward(self) -> bool:
        """Return whether the test rows come after the labelled ones, and folds can do so too."""
        if not self._test_is_later or self.spec.folds_file:
            return False
        return bool(self._forward(self._labelled).max() >= 0)

    @property
    def _test_is_later(self) -> bool:
        """Return whether nearly all test rows come after nearly all labelled ones."""
        start = np.quantile(self.rows.leads[self.test.rows], 0.95)
        return bool(np.mean(self.rows.leads[self._labelled] > start) >= 0.9)

    def _forward(self, rows: NDArray[np.int32]) -> NDArray[np.int64]:
        return forward_folds(
            -self.rows.leads[rows], self.spec.folds, _LATEST, self.spec.horizon * DAY
        )

    @cached_property
    def _folds_of_all(self) -> NDArray[np.int64]:
        """Return each labelled row's fold, or -1 for a row that is only learned from."""
        rows = self._labelled
        if self.spec.folds_file:
            path = find_files(self.folder, [self.spec.folds_file], "folds")[0]
            folds = read_folds(
                path,
                self.spec.model_copy(update={"columns": Columns(user=self.id_column)}),
                self.ids(rows),
            )
        elif self.goes_forward:
            folds = self._forward(rows)
        else:
            folds = grouped_folds(self.groups(rows), self._strata, self.spec.folds, self.spec.seed)
        if not self.for_tuning:
            return folds
        searched = np.full(len(rows), -1)
        if self.goes_forward:
            searched[folds < 0] = self._forward(rows[folds < 0])
        else:
            users, strata = self.groups(rows[folds == 0]), self._strata[folds == 0]
            searched[folds == 0] = grouped_folds(users, strata, 2, self.spec.seed)
        return searched

    @property
    def _strata(self) -> Array:
        return np.asarray(np.unique(self._arrays["labels"][:, 0], return_inverse=True)[1])

    @cached_property
    def train(self) -> Sample:
        return Sample(0, self._labelled[self._folds_of_all >= 0])

    @cached_property
    def folds(self) -> NDArray[np.int64]:
        return self._folds_of_all[self._folds_of_all >= 0]

    @cached_property
    def splits(self) -> list[Split]:
        rows, leads, splits = self._labelled, self.rows.leads, []
        tests = {} if self.for_tuning else {TEST: self.test}
        for fold in range(int(self.folds.max()) + 1):
            scored, learned = (Sample(0, rows[(self._folds_of_all == fold) == n]) for n in (1, 0))
            if self.goes_forward:
                # A row's answer is known only a horizon after its cutoff.
                start = leads[scored.rows].max() + self.spec.horizon * DAY
                learned = Sample(0, rows[leads[rows] >= start])
            splits.append(
                Split(f"fold-{fold}", learned, {OOF: scored} | ({} if self.goes_forward else tests))
            )
        if self.goes_forward and tests:
            splits.append(Split(FINAL, Sample(0, rows), tests))
        return splits

    def blendings(self) -> list[Blending]:
        """Return fits that learn from the same rows as the models of each split do."""
        if not self.goes_forward:
            return super().blendings()
        return [
            Blending(
                split.name,
                np.isin(self.train.rows, split.train.rows),
                self.folds == fold,
                TEST in split.predicts,
            )
            for fold, split in enumerate(self.splits)
        ]

    def tuning_split(self) -> Self:
        task = replace(self, for_tuning=True)
        task.check_size()
        return task

    def drift_samples(self) -> tuple[Sample | None, Sample]:
        if not self.goes_forward or not self.folds.max():
            return None, self.train
        before, last = (self.train.rows[(self.folds == self.folds.max()) == n] for n in (0, 1))
        return Sample(0, before), Sample(0, last)

    def check_size(self) -> None:
        users = len(np.unique(self.groups(self.train.rows)))
        if len(self.train.rows) < 2 * self.spec.folds or (
            not self.goes_forward and users <= self.folds.max()
        ):
            raise PrimetimeError(
                f"There are {count(len(self.train.rows), 'row')} of {count(users, 'user')} to "
                f"validate on. Expected at least {2 * self.spec.folds}. Bring more, or lower folds "
                f"in {SPEC_FILE}."
            )

    def describe_data(self) -> str:
        shared = f"{self.calendar.cutoff:%a %Y-%m-%d %H:%M} {self.calendar.timezone}"
        return (
            f"{count(self.events, 'event')} in {count(self.weeks, 'week')}; "
            f"{len(self._labelled):,} train and {len(self.test.rows):,} test rows, "
            + (
                "each with its own cutoff."
                if self.spec.rows.cutoff
                else f"with the cutoff {shared}."
            )
        )

    def describe_labels(self) -> list[str]:
        folds = count(int(self.folds.max()) + 1, "fold")
        if self.spec.folds_file:
            return [f"Validation has the {folds} of {self.spec.folds_file}."]
        if not self.goes_forward:
            why = " The test rows do not come after the train rows." * bool(self.spec.rows.cutoff)
            if self._test_is_later:
                why = (
                    " The test rows come later, but the train rows span too short a time for folds "
                    "that go forward, so expect a lower score on the test."
                )
            return [f"Validation has {folds}, grouped by user and stratified.{why}"]
        first = clock(self.history(self.train).cutoffs.min(), self.spec.timezone)
        return [
            f"The test rows come after the train rows, so validation goes forward in time: {folds} "
            f"score the {len(self.train.rows):,} rows from {first:%Y-%m-%d} on, each learning from "
            f"rows at least {self.spec.ahead} older."
        ]
