"""Samples and splits: which rows each fit trains on, and which rows it predicts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

OOF, BACKTEST, TEST = "oof", "backtest", "test"


@dataclass(frozen=True)
class Sample:
    """Some rows to predict, with features from before `period` and targets in it.

    `rows` are sorted numbers: of users, or of videos. For a log, a period is a week, and 0 is the
    one that begins at the cutoff. Features are built for all of the period's rows, or only for
    those `built_with` these, if given.
    """

    period: int
    rows: NDArray[np.int32]
    built_with: NDArray[np.int32] | None = None

    def apart(self) -> "Sample":
        """Return the same rows, whose features are built without the rest of the period's."""
        return Sample(self.period, self.rows, self.rows)


@dataclass(frozen=True)
class Split:
    """The rows that one fit trains on and predicts.

    Predictions that several splits make under one name are joined, or averaged where they overlap.
    The `pooled` samples of earlier periods, oldest first, are learned from together with `train`.
    """

    name: str
    train: Sample
    predicts: Mapping[str, Sample]
    pooled: tuple[Sample, ...] = ()


@dataclass(frozen=True)
class Blending:
    """One fit of an ensemble, as masks of the train rows.

    With `tests`, it predicts the test set.
    """

    name: str
    learns: NDArray[np.bool_]
    scores: NDArray[np.bool_]
    tests: bool


def assign_folds(users: int, folds: int, seed: int) -> NDArray[np.int64]:
    """Return each user's fold, as (users,). Fold sizes differ by at most one, and ignore labels."""
    # RandomState's stream never changes, so stored runs keep their folds after an upgrade.
    return np.random.RandomState(seed).permutation(users).astype(np.int64) % folds


def grouped_folds(
    groups: NDArray[Any], strata: NDArray[Any], folds: int, seed: int
) -> NDArray[np.int64]:
    """Return each row's fold. A group stays in one, and each fold gets a like mix of the strata."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    random = np.random.RandomState(seed)
    # Groups are dealt out in turn, in the order of their mean stratum.
    order = np.lexsort([random.permutation(len(sizes)), np.bincount(group, strata) / sizes])
    dealt = random.rand(-(-len(sizes) // folds), folds).argsort().ravel()
    return np.unique(dealt[order.argsort()], return_inverse=True)[1].astype(np.int64)[group]


def forward_folds(times: NDArray[Any], folds: int, share: float, gap: int) -> NDArray[np.int64]:
    """Cut the latest `share` of the rows into folds by time, and give the others -1.

    Rows of one time stay together. A fold needs a tenth of the rows to lie `gap` before it.
    """
    starts = np.unique(
        np.quantile(times, 1 - share * np.arange(1, folds + 1) / folds, method="higher")
    )
    starts = starts[
        np.searchsorted(np.sort(times), starts - gap, "right") >= max(len(times) / 10, 10)
    ]
    return np.searchsorted(starts, times, "right").astype(np.int64) - 1


def fold_splits(train: Sample, folds: NDArray[np.int64], also: Mapping[str, Sample]) -> list[Split]:
    """Return a split for each fold, which trains on the other folds and predicts that one."""
    return [
        Split(
            f"fold-{fold}",
            replace(train, rows=train.rows[folds != fold]),
            {OOF: replace(train, rows=train.rows[folds == fold]), **also},
        )
        for fold in range(int(folds.max()) + 1)
    ]
