"""Carry what was learned on earlier weeks over to the label week."""

from dataclasses import dataclass, replace

import numpy as np

from primetime.competition.scoring.metrics import logit, sigmoid
from primetime.competition.scoring.objectives import Objective
from primetime.models.base import Array, Batch, Features

# A week's slot rates are smoothed towards the usual ones, which weigh this many active cells.
_PRIOR_CELLS = 20
_STIFFNESS = 20
# Past this, negatives are thinned further, down to one for each positive.
_MOST_CELLS = 1_200_000
# This many negatives cost little, so fewer are never thinned.
_FEWEST_NEGATIVES = 150_000
# The columns that `with_selection_bias` adds.
SELECTION_MARKS = ("hindsight", "hindsight_weeks_back", "has_hindsight")


def week_effects(data: Batch) -> Array:
    """Return (rows, slots) log odds of how far each row's week departs from the usual slot rates.

    A holiday or an outage moves everyone at once. Taken as given, it is not learned as a habit.
    """
    usual = data.targets.sum(axis=0) / max(data.targets.sum(), 1)
    effects = np.zeros(data.targets.shape, np.float32)
    for period in np.unique(data.period):
        seen = data.targets[data.period == period].sum(axis=0)
        effects[data.period == period] = np.log(
            (seen + _PRIOR_CELLS) / (usual * seen.sum() + _PRIOR_CELLS)
        )
    return effects


def with_selection_bias(data: Batch) -> Batch:
    """Add columns that mark the rows which are in the data only through selection bias."""
    weeks_back = (data.period.max() + 1 - data.period) * (data.selection_bias > 0)
    return replace(
        data, features=without_selection_bias(data.features, data.selection_bias, weeks_back)
    )


def without_selection_bias(
    features: Features, silence: Array | int = 0, weeks_back: Array | int = 0
) -> Features:
    """Add the columns of `with_selection_bias` to the rows to predict, where they are all 0."""
    added = dict(zip(SELECTION_MARKS, (silence, weeks_back, np.sign(silence)), strict=True))
    new = (name for name in added if name not in features.columns)
    columns = {name: np.broadcast_to(np.float32(added[name]), len(features)) for name in new}
    return features.with_columns({**features.columns, **columns})


def sampled_cells(
    targets: Array, negatives: float, seed: int, margin: Array | None = None
) -> tuple[Array, Array]:
    """Return a mask of all positive cells and about `negatives` times as many negative ones.

    Also return the log odds that this sampling adds to each cell. With a `margin`, negatives are
    drawn by how likely they looked, since those that were never in doubt teach little.
    """
    is_negative, positives = targets == 0, int(np.count_nonzero(targets))
    room = max(_MOST_CELLS - positives, positives)
    wanted = min(max(negatives * positives, _FEWEST_NEGATIVES), room)
    share = np.ones(targets.shape, np.float32)
    if wanted < targets.size - positives:
        share = share if margin is None else sigmoid(margin.astype(np.float32)) ** np.float32(0.8)
        # Shares are capped at 1, so it takes a few steps to reach the wanted number.
        for _ in range(3):
            share = np.minimum(share * np.float32(wanted / (share * is_negative).sum()), 1)
    drawn = np.random.default_rng(seed).random(targets.shape, np.float32) < share
    return drawn | ~is_negative, -np.log(share)


def shrinkage(objective: Objective, margin: Array, added: Array, targets: Array) -> float:
    """Return the share of a correction to keep, from 0 to 1, by how surely it helps held-out users.

    Early stopping picks its best round, so a gain of one standard error is mostly luck.
    """
    before, after = (objective.losses(targets, each) for each in (margin, margin + added))
    gain = (before - after).sum(axis=1)
    t_squared = max(gain.mean(), 0) ** 2 * len(gain) / (gain.var() + 1e-12)
    return float(t_squared / (t_squared + 3))


@dataclass(frozen=True)
class Calibration:
    """A logistic regression from a pretrained model's log odds to the label week's.

    The label week has its own slot rates, and its users were often chosen differently: in NTU's,
    all are active. So it learns a shift for each slot, and how far a user's general level counts.
    """

    weights: Array

    @classmethod
    def fit(cls, margin: Array, targets: Array) -> "Calibration":
        terms, slots = _terms(margin.astype(np.float32)), margin.shape[1]
        own, flat = len(terms), terms.reshape(len(terms), -1)
        weights = np.zeros(own + slots)
        penalty = np.r_[1e-3, np.full(own - 1, _STIFFNESS / 4), np.full(slots, _STIFFNESS)]
        for _ in range(25):
            slopes, shifts = np.split(weights.astype(np.float32), [own])
            chance = sigmoid(np.add(margin, np.tensordot(slopes, terms, 1), dtype="f4") + shifts)
            error, spread = chance - targets.astype(np.float32), chance * (1 - chance)
            weighted = terms * spread
            mixed = weighted.sum(axis=1)
            slope = np.r_[flat @ error.ravel(), error.sum(axis=0)] + penalty * weights
            curve = np.block(
                [[weighted.reshape(own, -1) @ flat.T, mixed], [mixed.T, np.diag(mixed[0])]]
            )
            step = np.linalg.solve(curve + np.diag(penalty), slope)
            weights -= step / max(np.abs(step).max(), 1)
            if np.abs(step).max() < 1e-3:
                break
        return cls(weights)

    def __call__(self, margin: Array, same_week: bool = True) -> Array:
        """Return calibrated log odds. The slots' shifts apply only to the label week itself."""
        terms = _terms(margin)
        own, shifts = np.split(self.weights, [len(terms)])
        calibrated: Array = margin + np.tensordot(own, terms, 1) + shifts * same_week
        return calibrated


def _terms(margin: Array) -> Array:
    """Return the regression's inputs, as (terms, users, slots)."""
    chance = sigmoid(margin)
    level = logit(chance.mean(axis=1, keepdims=True))
    # Selecting only active users divides each probability by that of being active at all.
    at_all = np.log(-np.expm1(-chance.sum(axis=1, keepdims=True) - 1e-6))
    terms = np.broadcast_arrays(np.ones_like(level), margin - level, level + 3, at_all)
    return np.stack(terms)
