"""What the models learn from, and when they stop."""

from dataclasses import replace

import numpy as np
import pytest

from primetime.competition.scoring.metrics import Metric
from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.kinds.one_answer import Binary, Regression
from primetime.kinds.video_models import MODELS as VIDEO_MODELS
from primetime.models.base import Batch, Features
from primetime.models.fitting.scaling import fit_skewed
from primetime.models.fitting.spikes import capped
from primetime.models.fitting.stopping import EarlyStopping


def weights_given(model, periods, half_life):
    """Return the weights with which the model's library is trained."""
    seen = []

    def train(self, rows, valid, params):
        seen.extend(rows.weight / rows.weight[-1])

    features = Features(np.arange(len(periods)), {"own.one": np.ones(len(periods))})
    data = Batch(features, np.arange(len(periods))[:, None] % 2, np.array(periods))
    model.variant(train=train)({"half_life": half_life}, 0).fit(data)
    return seen


@pytest.mark.parametrize("name", ["lgbm", "xgb", "linear"])
def test_recency_weights_follow_the_period(name):
    assert weights_given(Binary.models[name], [0, 0, 0, 0], 0.5) == [1, 1, 1, 1]
    assert weights_given(Binary.models[name], [-1, -2, -2, -1], 0.5) == [1, 0.5, 0.5, 1]


def test_each_video_has_a_time_of_its_own():
    assert weights_given(VIDEO_MODELS["ridge"], [3, 3, 3, 3], 0.25) == [0.125, 0.25, 0.5, 1]


@pytest.mark.parametrize(
    ("losses", "metrics", "stop", "best"),
    [
        ([5, 4, 4, 6, 1], [0, 0, 0, 0, 0], 3, 1),
        ([5, 4, 3, 2, 3, 3], [9, 9, 9, 9, 9, 9], 5, 3),
        ([5, 4, 3, 2, 3, 3], [8, 9, 9, 7, 9, 9], 5, 3),
        ([1, 2, 3, 4, 5, 6], [9, 8, 7, 7, 8, 1], 4, 2),
    ],
    ids=["no metric", "flat metric", "metric slips first", "only the metric gains"],
)
def test_training_stops_once_neither_the_loss_nor_the_metric_gains(losses, metrics, stop, best):
    stopping = EarlyStopping(patience=2)
    steps = enumerate(zip(losses, metrics, strict=True))
    assert next(step for step, both in steps if stopping.stops(step, *both)) == stop
    assert stopping.best_step == best


@pytest.mark.parametrize("name", ["lgbm", "xgb"])
def test_an_error_rate_lets_the_trees_learn(name):
    errors = Metric.of("errors", -1, lambda truth, chance: ((chance > 0.5) != truth).mean())
    values = np.arange(1000, dtype=np.float32) % 10
    data = Batch(Features(np.arange(1000), {"own.a": values}), values[:, None] // 9, values * 0)
    params = Binary.models[name].defaults | {"patience": 3, "rounds": 150, "extra_trees": False}
    model = Binary.models[name](params, 0, replace(BINARY, stopping=errors, axis=None))
    model.fit(data)
    assert errors.score(data.targets, model.predict(data.features)) == 0


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ([0, 9000, 5], [0, 24, 5]),
        ([0, -9000, 5], [0, -24, 5]),
        ([0, 20, 5], [0, 20, 5]),
        ([800, 900, 9000], [800, 900, 2400]),
    ],
    ids=["spike", "refund", "merely large", "steady customer"],
)
def test_only_spikes_are_capped(first, expected):
    amounts = np.r_[first, np.repeat(np.arange(1, 12), 3)][:, None]
    found = capped(amounts, np.repeat(np.arange(12), 3), np.tile([-3, -2, -1], 12))
    assert found[:, 0].tolist() == [*expected, *amounts[3:, 0]]
    assert amounts[:3, 0].tolist() == first


@pytest.mark.parametrize(
    "name", ["lgbm", "xgb", "linear", "baseline", pytest.param("cnn", marks=pytest.mark.slow)]
)
def test_one_bot_leaves_the_other_amounts_alone(name):
    users, period = np.tile(np.arange(300), 4), np.repeat([-4, -3, -2, -1], 300)
    usual = 10 + 10 * (users % 3).astype(np.float32)
    amounts = np.where((users < 2) & (period == -3), 1e7, usual)[:, None]
    columns = {"past_target.last": usual, "own.counts": np.ones((1200, 2, 7), np.float32)}
    model_class = Regression.models[name]
    quick = {"rounds": 150, "steps": 100, "extra_trees": False, "colsample": 1}
    params = {**model_class.defaults, **quick}
    model = model_class(params, 0, Objective("poisson", (0, np.inf), any_scale=True))
    model.fit(data := Batch(Features(users, columns), amounts, period))
    assert model.predict(data.features)[:, 0] == pytest.approx(usual, rel=0.2)


def test_one_huge_value_does_not_flatten_a_feature():
    features = Features(np.arange(1000), {"own.spent": np.r_[np.full(999, 20.0), 1e9]})
    assert fit_skewed(features)["moments"]["own.spent"][0] == 5
