"""The tasks with one answer a user: yes or no, or a number."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.folds import Sample
from primetime.competition.horizon_spec import BinarySpec, RegressionSpec
from primetime.competition.reading.answers import read_answers
from primetime.competition.reading.grids import positions
from primetime.competition.scoring.metrics import MAE, RMSLE, Array
from primetime.competition.scoring.objectives import BINARY, Loss, Objective
from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.billing import check_horizon
from primetime.competition.tasks.horizon import HorizonTask
from primetime.competition.tasks.past_labels import check_answers
from primetime.competition.tasks.targets import target_values
from primetime.runtime.errors import PrimetimeError


class OneAnswerTask(HorizonTask):
    """What the two tasks share. For the metric RMSLE, targets are log(1 + the answer)."""

    def values(self, sample: Sample) -> Array:
        """Return the (users, 1) answers, as the user knows them."""
        if sample.period == 0:
            return np.asarray(self._arrays["labels"][self.label_rows(sample)])
        blocks = (target_values(block, self.spec) for block in self.after(sample))
        return np.concatenate([np.zeros(0), *blocks])[:, None]

    @property
    def takes_logs(self) -> bool:
        return self.metric is RMSLE

    def targets(self, sample: Sample) -> Array:
        return self._in_metric_terms(self.values(sample), "The target")

    def table(self, ids: pl.Series, values: Array) -> pl.DataFrame:
        return self.with_answers(ids, (np.expm1(values) if self.metric is RMSLE else values)[:, 0])

    def label_table(self) -> pl.DataFrame:
        """Return the answers themselves, which a way through RMSLE's logarithm would blur."""
        ids = self.ids(self.train.rows)
        values = self.values(self.train) if self.metric is RMSLE else self.labels
        return self.with_answers(ids, values[:, 0]).with_columns(self.keys(ids))

    def read_table(self, path: Path, ids: pl.Series, whose: str) -> Array:
        grid = read_answers(path, "number", self.spec)
        values = grid.values[positions(ids, grid, whose)]
        if self.objective.loss == "binary" and (values.min() < 0 or values.max() > 1):
            raise PrimetimeError(
                f"{grid.name} holds values from {values.min():g} to {values.max():g}. "
                "Expected probabilities from 0 to 1."
            )
        return self._in_metric_terms(values, grid.name)

    def side_scores(self, predicted: Array) -> dict[str, float]:
        """Score the users who are like the test's too, where the sample leaves out the lapsed."""
        weeks = np.ceil(np.nanmax(self.silence(self.test), initial=1))
        recent = self.silence(self.train) <= weeks
        if recent.mean() > 0.97 or recent.sum() < 20 or not np.ptp(self.labels[recent]):
            return {}
        score = self.metric.score(self.labels[recent], predicted[recent])
        return {f"users seen in {weeks:g} weeks": score}

    def check_targets(self) -> None:
        if not np.ptp(self.labels):
            start = f"{self.calendar.week_start(self.label_week):%Y-%m-%d %H:%M}"
            source = f'target "{self.spec.target}" in the horizon from {start}'
            raise PrimetimeError(
                f"{source if self.label_week else self.spec.labels[0]} is "
                f"{self.values(self.train)[0, 0]:g} for all {len(self.labels):,} users. With only "
                f"one class there is nothing to learn. Check target and horizon in {SPEC_FILE}."
            )
        self._check_once("horizon", check_horizon)
        if not self.label_week:
            self._check_once("labels", check_answers)

    def _in_metric_terms(self, values: Array, source: str) -> Array:
        if self.metric is not RMSLE:
            return values
        if values.min(initial=0) < 0:
            raise PrimetimeError(f"{source} has values below 0. Use rmse, not rmsle.")
        return np.asarray(np.log1p(values))


class BinaryTask(OneAnswerTask):
    """The task of predicting the chance that each user's answer is yes."""

    spec_class = BinarySpec

    @property
    def objective(self) -> Objective:
        return replace(BINARY, stopping=self.stopping, axis=None)

    def targets(self, sample: Sample) -> Array:
        values = self.values(sample)
        if len(other := values[~np.isin(values, (0, 1))]):
            raise PrimetimeError(
                f'{SPEC_FILE}: target "{self.spec.target}" is {other[0]:g} for some users. '
                'Expected yes or no, as in "count(*) >= 3". For a number, set '
                'kind = "regression".'
            )
        return values.astype(np.uint8)


class RegressionTask(OneAnswerTask):
    """The task of predicting a number for each user."""

    spec_class = RegressionSpec

    @cached_property
    def objective(self) -> Objective:
        """Return a Poisson loss for amounts of activity, which are skewed and often 0."""
        samples = [self.train]
        if self.spec.target not in (None, self.spec.named_target):
            samples += [s for split in self.splits[-2:] for s in (*split.pooled, split.train)]
        is_amount = all(self.values(sample).min() >= 0 for sample in samples)
        loss: Loss = "poisson" if is_amount and self.spec.target else "squared"
        loss = "absolute" if self.metric is MAE else "squared" if self.metric is RMSLE else loss
        bounds = (0 if is_amount else -np.inf, np.inf)
        return Objective(loss, bounds, any_scale=True, stopping=self.stopping)
