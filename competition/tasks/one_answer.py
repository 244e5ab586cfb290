"""The task with one answer a user, such as yes or no, or a number."""

from functools import cached_property

import numpy as np
import polars as pl

from primetime.competition.folds import Sample
from primetime.competition.horizon_spec import NAMED_TARGETS
from primetime.competition.log.history import History
from primetime.competition.predictions import Predictions
from primetime.competition.scoring.metrics import Array
from primetime.competition.scoring.objectives import Objective
from primetime.competition.spans import Span
from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.billing import check_horizon
from primetime.competition.tasks.horizon import HorizonTask
from primetime.competition.tasks.past_labels import check_answers
from primetime.competition.tasks.targets import target_values
from primetime.runtime.errors import PrimetimeError


class OneAnswerTask(HorizonTask):
    """The task of predicting one answer for each user, from a labels file or from the log."""

    def values(self, sample: Sample) -> Array:
        """Return the (users, 1) answers, as the user knows them."""
        if sample.period == 0:
            return np.asarray(self._arrays["labels"][self.label_rows(sample)])
        return np.concatenate([np.zeros((0, 1)), *map(self.outcome, self.after(sample))])

    def outcome(self, after: History) -> Array:
        return target_values(after, self.spec)[:, None]

    def targets(self, sample: Sample) -> Array:
        source = f'{SPEC_FILE}: target "{self.spec.target}"' if sample.period else "The label"
        return self.answer.targets(self.values(sample), self.metric, source)

    @cached_property
    def objective(self) -> Objective:
        def is_amount() -> bool:
            samples = [self.train]
            if self.spec.target not in (None, *NAMED_TARGETS):
                samples += [s for split in self.splits[-2:] for s in (*split.pooled, split.train)]
            return all(self.values(sample).min() >= 0 for sample in samples)

        return self.answer.objective(self.metric, is_amount, bool(self.spec.target))

    def submission(self, ids: pl.Series, values: Array, held_out: Predictions) -> pl.DataFrame:
        held = self.labels, held_out.at(self.ids(self.train.rows))
        return self.answer.submission(self._record["header"], ids, values, self.metric, held)

    def label_table(self) -> pl.DataFrame:
        """Return the answers themselves, which a way through RMSLE's logarithm would blur."""
        ids = self.ids(self.train.rows)
        if self.objective.axis:
            return super().label_table()
        values = self.values(self.train) if self.takes_logs else self.labels
        return self.with_answers(ids, values[:, 0]).with_columns(self.keys(ids))

    def describe_labels(self) -> list[str]:
        lines = super().describe_labels()
        if self.spec.target != "churn" or self.spec.active_within or self.spec.sample:
            return lines
        twice = Span(2 * self.spec.ahead.number, self.spec.ahead.unit)
        if (gone := np.mean(7 * self.silence(self.test) > twice.most_days)) > 0.5:
            lines.append(
                f"{gone:.0%} of the users have been silent for over {twice}, so they will top the "
                "list and flatter the score. To ask about current users only, set active_within = "
                f'"{twice}" in {SPEC_FILE}.'
            )
        return lines

    def _can_train(self, sample: Sample) -> bool:
        return super()._can_train(sample) and bool(np.ptp(self.targets(sample), axis=0).any())

    def check_targets(self) -> None:
        if not np.ptp(self.labels, axis=0).any():
            value = self.values(self.train)[0, 0]
            start = f"{self.calendar.week_start(self.label_week):%Y-%m-%d %H:%M}"
            source = f'target "{self.spec.target}" in the horizon from {start}'
            raise PrimetimeError(
                f"{source if self.label_week else self.spec.labels[0]} is "
                f"{value if isinstance(value, str) else format(value, 'g')} for all "
                f"{len(self.labels):,} users. With only one class there is nothing to learn. "
                f"Check target and horizon in {SPEC_FILE}."
            )
        self._check_once("horizon", check_horizon)
        if not self.label_week:
            self.answer.check(self.targets(Sample(0, self._arrays["labelled"])), self.spec)
            self._check_once("labels", check_answers)
