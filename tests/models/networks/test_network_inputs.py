"""What a compact network reads."""

import numpy as np
import pytest

from primetime.models.base import Features
from primetime.models.networks.history import HALF_LIVES, rough_margin, summarised
from primetime.models.networks.inputs import Inputs


def test_a_networks_summary_of_the_history_is_the_naive_one():
    random = np.random.default_rng(0)
    counts = (
        random.poisson(0.3, (300, 9, 14))
        * (np.arange(9) >= random.integers(10, size=(300, 1)))[..., None]
    )
    rates, days, weeks = summarised([counts], [2.0, 5.0], daily_weeks=10)
    for user in (0, 1, 2, 299):
        begun = np.cumsum(counts[user].sum(axis=1)) > 0
        for channel, values in enumerate((counts[user] > 0, np.log1p(counts[user]) / 2)):
            for at, half_life in enumerate((2, 5)):
                weight = 0.5 ** (np.arange(8, -1, -1) / half_life)
                own = (weight @ values / max(weight[begun].sum(), 1)).reshape(7, 2)
                means = np.r_[own.ravel(), own.mean(axis=0), own.mean(axis=1), own.mean()]
                expected = np.log(means + 0.004) / 2 + 1.5
                assert rates[user, :, 2 * channel + at] == pytest.approx(expected, abs=1e-5)
            by_day = values.reshape(9, 7, 2).sum(axis=2)
            assert days[user, 7:, channel] == pytest.approx(by_day.ravel(), abs=1e-5)
            assert weeks[user, -9:, channel] == pytest.approx(
                np.log1p(by_day.sum(axis=1)), abs=1e-5
            )
    assert not days[:, :7].any()


def test_the_rough_margin_averages_the_slot_its_part_of_the_day_and_the_week():
    counts = np.zeros((1, 32, 14))
    counts[:, :, 0] = 1
    rates, _, _ = summarised([counts], HALF_LIVES, 1)
    means = np.array([1 + 1 / 7 + 1 / 14, 1 / 14, 1 / 7 + 1 / 14]) / 3
    assert np.exp(rough_margin(rates, 14))[0, :3] == pytest.approx(means + 0.004, abs=1e-5)


def test_a_batch_gives_each_cell_its_user_and_the_rates_of_its_related_slots():
    # Each rate is 100 times its user plus its group: 14 slots, 2 parts, 7 days and the week.
    rates = (100 * np.arange(3)[:, None] + np.arange(24))[..., None]
    users, scaler = {"per_user": np.array([[10], [11], [12]])}, {"moments": {}, "gappy": []}
    inputs = Inputs(users, rates, Features(np.arange(3), {}), scaler, 14)
    chosen = np.zeros((3, 14), bool)
    chosen[[0, 1, 2, 2], [0, 4, 3, 13]] = True
    batch, places = inputs.cells(chosen).batch(np.array([2, 0]))
    assert places.tolist() == [2, 3, 0]
    assert batch["per_user"][batch["row"], 0].tolist() == [12, 12, 10]
    assert batch["output"].tolist() == [3, 13, 0]
    assert batch["per_cell"][:, :5].tolist() == [
        [202, 203, 204, 215, 217],
        [212, 213, 200, 215, 222],
        [13, 0, 1, 14, 16],
    ]
