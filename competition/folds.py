"""Who is trained on and who is predicted, as plain values that the fold runner follows."""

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
    """One fit. What several splits predict under one name is joined, or else averaged."""

    name: str
    train: Sample
    predicts: Mapping[str, Sample]


@dataclass(frozen=True)
class Blending:
    """One fit of an ensemble. Its masks are of the train rows. If `tests`, it predicts the test."""

    name: str
    learns: NDArray[np.bool_]
    scores: NDArray[np.bool_]
    tests: bool


def assign_folds(users: int, folds: int, seed: int) -> NDArray[np.int64]:
    """(users,): each one's fold. Sizes differ by one at most, and labels play no part."""
    # RandomState's stream never changes, so stored runs keep their folds after an upgrade.
    return np.random.RandomState(seed).permutation(users).astype(np.int64) % folds


def fold_splits(train: Sample, folds: NDArray[np.int64], also: Mapping[str, Sample]) -> list[Split]:
    return [
        Split(
            f"fold-{fold}",
            Sample(train.period, train.rows[folds != fold]),
            {OOF: Sample(train.period, train.rows[folds == fold]), **also},
        )
        for fold in range(int(folds.max()) + 1)
    ]
