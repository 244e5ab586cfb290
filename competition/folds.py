"""Samples and splits: which rows each fit trains on, and which rows it predicts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

OOF, BACKTEST, TEST = "oof", "backtest", "test"


@dataclass(frozen=True)
class Sample:
    """Some rows to predict, with features from before `period` and targets in it.

    `rows` are sorted numbers: of users, or of videos. For a log, a period is a week, and 0 is the
    one that begins at the cutoff.
    """

    period: int
    rows: NDArray[np.int32]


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


def fold_splits(train: Sample, folds: NDArray[np.int64], also: Mapping[str, Sample]) -> list[Split]:
    """Return a split for each fold, which trains on the other folds and predicts that one."""
    return [
        Split(
            f"fold-{fold}",
            Sample(train.period, train.rows[folds != fold]),
            {OOF: Sample(train.period, train.rows[folds == fold]), **also},
        )
        for fold in range(int(folds.max()) + 1)
    ]
