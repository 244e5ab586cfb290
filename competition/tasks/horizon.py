"""What the tasks about the days after the cutoff share: their periods, splits and tables.

A period is a weekly cutoff, and its horizon is the days that follow it.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from primetime.competition.folds import BACKTEST, TEST, Sample, Split
from primetime.competition.horizon_spec import HorizonSpec
from primetime.competition.kind import KindParts
from primetime.competition.log.outages import IF_REAL
from primetime.competition.log.sources import AT_THE_END
from primetime.competition.scoring.metrics import Array
from primetime.competition.spec import SPEC_FILE, read_spec
from primetime.competition.tasks.log_task import LogTask
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.progress import count

FINAL = "final"


@dataclass(frozen=True)
class HorizonTask(LogTask):
    """A task whose models learn from many earlier horizons at once.

    Without labels, a backtest scores the latest horizon and a final fit predicts the test set. With
    labels, their users are cross-validated.
    """

    stage = "the training horizons"
    searched = "an earlier horizon of the log"
    # A fit learns from at most this many of the latest horizons, and this many rows of them.
    most_periods: ClassVar[int] = 52
    most_rows: ClassVar[int] = 200_000
    # The backtest scores at most this many users.
    most_scored: ClassVar[int] = 100_000

    spec_class: ClassVar[type[HorizonSpec]] = HorizonSpec
    cutoff_rules = AT_THE_END
    takes_any_cutoff = True

    spec: HorizonSpec

    @classmethod
    def read_keys(cls, kind: KindParts, folder: Path) -> HorizonSpec:
        spec = read_spec(folder, cls.spec_class)
        if spec.target or spec.labels:
            return spec
        return spec.model_copy(update={"target": kind.answer.default_target})

    @abstractmethod
    def check_targets(self) -> None:
        """Stop if the train rows' targets cannot be learned from."""

    @property
    def span(self) -> int:
        return self.spec.span

    def horizon_end(self, cutoff: datetime) -> datetime:
        return self.spec.horizon_end(cutoff)

    @property
    def outcome_keys(self) -> dict[str, Any]:
        asked = {"target": self.spec.target, "horizon": self.spec.ahead.key}
        return keys | asked if self.spec.target and (keys := super().outcome_keys) else {}

    @property
    def has(self) -> frozenset[str]:
        return super().has | ({"target"} if self.spec.target else set())

    @property
    def fingerprint_parts(self) -> list[Any]:
        question = [self.kind.name, self.spec.target, self.spec.ahead.key, self.metric_key]
        return question + self._who

    @cached_property
    def side_inputs(self) -> dict[str, Any]:
        target = [self.spec.target, self.spec.ahead.key, self.spec.outputs]
        return super().side_inputs | {"the target": target}

    @cached_property
    def train(self) -> Sample:
        return self.bounded(super().train)

    def bounded(self, users: Sample) -> Sample:
        """Return the users that the backtest scores: these, or a random `most_scored` of them."""
        if not (self.label_week and self.follows_sample):
            return users
        if len(users.rows) > self.most_scored:
            # RandomState's stream never changes, so stored runs keep their users after an upgrade.
            drawn = np.random.RandomState(0).permutation(users.rows)[: self.most_scored]
            users = Sample(users.period, np.sort(drawn))
        return users.apart() if 2 * len(users.rows) < len(self.listed) else users

    @property
    def unnarrowed(self) -> Self:
        return self._for_everyone if self._scores_a_sample else super().unnarrowed

    @property
    def _scores_a_sample(self) -> bool:
        may = self.label_week and self.follows_sample
        return bool(may) and len(self.train.rows) == self.most_scored

    @property
    def has_costly_test(self) -> bool:
        return bool(self.label_week) and len(self.test.rows) > 4 * self.most_scored

    @cached_property
    def splits(self) -> list[Split]:
        # A labels file that has no target in the log is all that there is to learn from.
        if self.spec.labels:
            pooled = self._training(0) if self.spec.target and not self.for_tuning else ()
            return [replace(split, pooled=pooled) for split in self._fold_splits()]
        fits = {BACKTEST: (self.label_week, {BACKTEST: self.train}), FINAL: (0, {TEST: self.test})}
        splits = []
        for name, (week, predicts) in list(fits.items())[: 1 if self.for_tuning else 2]:
            *earlier, latest = self._training(week)
            splits.append(Split(name, latest, predicts, tuple(earlier)))
        return splits

    def learnable(self, period: int) -> Sample:
        """Return the users whose horizon at this period a model can learn from."""
        return self.active(self.known(period))

    def pretraining_samples(self, rows: int) -> list[Sample]:
        """Return nothing, since every fit has the earlier horizons among its own rows."""
        return []

    def tuning_split(self) -> Self:
        """Return the same job on an earlier horizon.

        Labels of another meaning have none, so the kind's own named target stands in for them.
        """
        target = self.spec.target or self.answer.default_target
        labels = () if self.spec.target else self.spec.labels
        spec = self.spec.model_copy(update={"target": target, "labels": labels})
        task = replace(
            self, spec=spec, label_week=self.week_before(self.label_week), for_tuning=True
        )
        task.check()
        return task

    def drift_samples(self) -> tuple[Sample | None, Sample]:
        if not self.label_week:
            return None, self.train
        rows = np.intersect1d(self.test.rows, self.known(self.label_week).rows)
        rows = rows if len(rows) >= 10 else self.train.rows
        return Sample(2 * self.label_week, rows), Sample(self.label_week, rows)

    @property
    def answer_column(self) -> str:
        """Return the answer's name in the sample, or else in the labels, or else the target."""
        return next(str(name) for name, output in self._record["header"] if output == 0)

    def with_answers(self, ids: pl.Series, answers: Any) -> pl.DataFrame:
        """Return ids and their answers as a table with the sample's columns, in its order."""
        table = pl.DataFrame({self.id_column: ids, self.answer_column: answers})
        return table[:, ::-1] if self._record["header"][0][1] == 0 else table

    def describe_labels(self) -> list[str]:
        horizon = f"{self.spec.target} in {self.spec.ahead.definite}"
        if not self.label_week:
            pooled = len(self.splits[0].pooled)
            line = f"Models also learn {horizon} after {count(pooled, 'earlier cutoff')}."
            return [line] if pooled else []
        start, final = self.calendar.week_start(self.label_week), self.splits[-1]
        lines = [
            f"Target: {horizon} after the cutoff. The backtest scores the horizon from "
            f"{start:%Y-%m-%d %H:%M}, and the final fit learns from "
            f"{count(len(final.pooled) + 1, 'earlier cutoff')}."
        ]
        if self._scores_a_sample:
            lines.append(f"To save time, it scores a random {self.most_scored:,} of the users.")
        return lines

    def check(self) -> None:
        self.check_size()
        self.check_targets()

    def check_size(self) -> None:
        can_train = self.spec.labels or not self.label_week or self._training(self.label_week)
        if not can_train:
            parts = 2 + (self.for_tuning and not self.spec.labels)
            job = "A search" if self.for_tuning else "A backtest"
            longest = (self.weeks - 1) // parts
            advice = f', or set horizon = "{longest}w" or less.' if 0 < longest < self.span else "."
            if self.outages:
                span = self.outages[-1].span(self.calendar, -self.weeks)
                advice += (
                    f" A horizon with an outage, such as that {span}, does not count. {IF_REAL}"
                )
            raise PrimetimeError(
                f"{SPEC_FILE}: a horizon of {self.spec.ahead} is too long for "
                f"{count(self.weeks, 'week')} of log. {job} needs {parts} horizons and a week "
                f"before them. Bring a longer log{advice}"
            )
        if len(self.train.rows) < 2 * self.spec.folds:
            raise PrimetimeError(
                f"There are {count(len(self.train.rows), 'user')} to validate on. Expected at "
                f"least {2 * self.spec.folds}.{self._if_too_few}"
            )

    def _can_train(self, sample: Sample) -> bool:
        return len(sample.rows) >= 2 * self.spec.folds

    def _check_once(self, name: str, check: Callable[[Self], None]) -> None:
        """Make a slow check, unless the cache says that these files and keys have passed it."""
        inputs = {
            "the files": self._stored.name,
            "the keys": [self.label_week, sorted(self.spec.model_fields_set), self.spec.ignore],
            "the code": self.code,
        }
        self.cache.entry(f"passed/{name}", inputs, lambda _: check(self), explain=False)

    def after(self, sample: Sample) -> Any:
        """Return the blocks of the sample's history up to the end of its horizon."""
        return self.history(replace(sample, period=sample.period + self.span)).blocks()

    def label_rows(self, sample: Sample) -> Array:
        """Return where the sample's users stand among those of the labels file."""
        return np.searchsorted(self._arrays["labelled"], sample.rows)

    @cached_property
    def _first_week(self) -> int:
        """Return the week by whose events the competition chose its users: the cutoff."""
        return 0

    def _training(self, week: int) -> tuple[Sample, ...]:
        """Return samples of the horizons that end by `week`, oldest first."""
        samples = map(self._drawn, self.weeks_before(week)[: self.most_periods][::-1])
        return tuple(sample for sample in samples if len(sample.rows))

    def _drawn(self, period: int) -> Sample:
        """Return a period's training users, who are the same in every fit that has the period."""
        if period not in self._draws:
            most = self.most_rows // min(self.weeks - self.span, self.most_periods)
            random = np.random.default_rng([self.spec.seed, -period])
            drawn = random.permutation(self.learnable(period).rows)[:most]
            self._draws[period] = Sample(period, np.sort(drawn)).apart()
        return self._draws[period]

    @cached_property
    def _draws(self) -> dict[int, Sample]:
        return {}
