"""Each step of a fit, on numbers that can be checked by hand."""

import numpy as np
import pytest

from primetime.competition.scoring.metrics import logit, sigmoid
from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.models.base import Batch, Features
from primetime.models.fitting import pretraining
from primetime.models.fitting.pretraining import (
    Calibration,
    sampled_cells,
    shrinkage,
    week_effects,
    with_selection_bias,
    without_selection_bias,
)
from primetime.models.fitting.recency import recency_weights


def batch(targets, period, **more):
    return Batch(Features(np.arange(len(period)), {}), np.array(targets), np.array(period), **more)


def test_a_weight_halves_with_each_half_life_of_later_rows():
    assert recency_weights(np.array([-1, -2, -2, -1]), 0.25).tolist() == [0.5, 0.125, 0.125, 0.5]
    assert recency_weights(np.array([-0.3, -7.5]), 0.25).tolist() == [0.5, 0.125]
    assert recency_weights(np.array([-1, -2]), 0).tolist() == [1, 1]


def test_a_weeks_effect_is_its_smoothed_ratio_to_the_usual_slot_rates():
    # Each week has 20 positives, all in one slot, where 10 would be usual. Smoothing adds 20.
    found = week_effects(batch([[1, 0], [0, 1]] * 20, [-2, -1] * 20))
    assert np.exp(found) == pytest.approx(np.array([[4, 2], [2, 4]] * 20) / 3)


def test_a_busy_week_with_the_usual_shape_has_no_effect():
    assert not week_effects(batch([[1, 1]] * 4, [-2, -1, -1, -1])).any()


def test_only_rows_with_selection_bias_are_marked():
    data = batch([[0]] * 4, [-3, -3, -2, -1], selection_bias=np.array([2.5, 0, 1, 0]))
    marks = with_selection_bias(data).features.columns
    assert {name: values.tolist() for name, values in marks.items()} == {
        "hindsight": [2.5, 0, 1, 0],
        "hindsight_weeks_back": [3, 0, 2, 0],
        "has_hindsight": [1, 0, 1, 0],
    }
    asked = without_selection_bias(data.features).columns
    assert {name: values.tolist() for name, values in asked.items()} == {n: [0] * 4 for n in marks}


@pytest.fixture
def rare(monkeypatch):
    """Targets with 1,000 positives and 8,000 negatives, which are enough to be sampled."""
    monkeypatch.setattr(pretraining, "_FEWEST_NEGATIVES", 0)
    return np.tile(np.eye(9)[0], (1000, 1))


def test_sampling_keeps_the_positives_and_says_what_it_adds_to_the_log_odds(rare):
    cells, added = sampled_cells(rare, 2, seed=0)
    assert cells[:, 0].all()
    assert cells[:, 1:].sum() == pytest.approx(2000, rel=0.05)
    assert np.exp(added) == pytest.approx(4)


def test_negatives_that_looked_likely_are_drawn_more_often(rare):
    cells, added = sampled_cells(
        rare, 2, 0, np.tile(logit(np.r_[0.5, [0.01, 0.32] * 4]), (1000, 1))
    )
    # A chance 32 times as large, to the power of 0.8, is a share 16 times as large.
    shares = np.array([1, 16] * 4) / 34
    assert np.exp(-added[0, 1:]) == pytest.approx(shares, rel=1e-4)
    assert cells[:, 1:].mean(axis=0) == pytest.approx(shares, abs=0.04)


def test_a_small_table_keeps_every_negative():
    cells, added = sampled_cells(np.eye(9), 1, seed=0)
    assert cells.all()
    assert not added.any()


def test_calibration_finds_a_weeks_shifts_and_a_forecast_drops_them():
    random = np.random.default_rng(0)
    margin, shift = random.normal(-2, 1, (6000, 28)), np.eye(28)[3]
    calibration = Calibration.fit(margin, sigmoid(margin + shift))
    assert (calibration(margin) - margin).mean(axis=0) == pytest.approx(shift, abs=0.03)
    assert np.ptp(logit(sigmoid(calibration(margin, same_week=False)).mean(axis=0))) < 0.15


def test_calibration_leaves_true_chances_alone():
    margin = np.array([[-2.0, 0], [1, -1], [-3, -1]])
    assert Calibration.fit(margin, sigmoid(margin))(margin) == pytest.approx(margin, abs=1e-3)


def test_shrinkage_follows_the_t_statistic_of_the_gain():
    squared, targets = Objective("squared", (0, 9)), np.array([[1.0], [2.0]])
    # The gains are 1 and 3, so t squared is 8.
    assert shrinkage(squared, 0 * targets, np.ones((2, 1)), targets) == pytest.approx(8 / 11)
    assert shrinkage(squared, 0 * targets, -np.ones((2, 1)), targets) == 0
    assert shrinkage(BINARY, 0 * targets, 0 * targets, targets - 1) == 0


def test_rows_of_one_group_are_held_out_together():
    data = batch([[0]] * 12, [0] * 12, groups=np.arange(12) // 3)
    assert sorted(data.held_out(0.5, 0).reshape(4, 3).sum(axis=1)) == [0, 0, 3, 3]
    assert data.rows(slice(2, 5)).groups.tolist() == [0, 1, 1]
    assert batch([[0]] * 12, [0] * 12).held_out(0.25, 0).sum() == 3
