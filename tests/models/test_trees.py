"""The libraries' own parameters, and the losses that XGBoost gets from us."""

import numpy as np
import pytest
import xgboost

from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.models.base import Batch, Features
from primetime.models.lgbm import Lgbm
from primetime.models.tabular.learner import Rows
from primetime.models.training import parameters
from primetime.models.xgb import Xgb
from primetime.runtime.errors import PrimetimeError

ONE_ANSWER = Objective("binary", (0, 1))
RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.random((1000, 3), np.float32)
FEATURES = Features(np.arange(1000), {f"own.{at}": MATRIX[:, at] for at in range(3)})
YES = MATRIX[:, :1] + MATRIX[:, 1:2] > 1
SMALL = {"rounds": 15, "min_child_weight": 0.1, "l2": 1, "colsample": 1, "learning_rate": 0.3}


def made(model, objective=ONE_ANSWER, **params):
    changes = parameters.changes(model, parameters.checked(model, SMALL | params))
    return model({**model.defaults, **changes}, 0, objective)


def fitted(model, targets=YES, objective=ONE_ANSWER, **params):
    model = made(model, objective, **params)
    model.fit(Batch(FEATURES, targets * 1, np.zeros(1000)))
    return model


@pytest.mark.parametrize(
    ("params", "leaves", "depth"),
    [
        ({}, 32, -1),
        ({"max_depth": 0}, 31, -1),
        ({"max_depth": "-1"}, 31, -1),
        ({"num_leaves": 100}, 100, 0),
        ({"num_leaves": 100, "max_depth": 2}, 100, 2),
        ({"num_leaves": 100, "max_depth": Lgbm.defaults["max_depth"]}, 100, 5),
    ],
)
def test_lightgbms_leaves_and_depth(params, leaves, depth):
    stored = fitted(Lgbm, **params).learner.fitted.model_to_string()
    assert f"[num_leaves: {leaves}]" in stored
    assert f"[max_depth: {depth}]" in stored


@pytest.mark.parametrize(("given", "used"), [(Lgbm.defaults["l2"], 20.8333), (70, 70)])
def test_only_the_default_penalty_shrinks_for_a_small_table(given, used):
    halves = np.arange(1000)[:, None] % 2
    stored = fitted(Lgbm, halves, l2=given).learner.fitted.model_to_string()
    assert f"[lambda_l2: {used}]" in stored


@pytest.mark.parametrize("model", [Lgbm, Xgb])
@pytest.mark.parametrize("signs", [[-1, -1, 0], [-1, -1], "(-1,-1,0)", "-1,-1"])
def test_monotone_constraints_hold(model, signs):
    rising = Features(np.arange(9), dict.fromkeys(FEATURES.columns, np.linspace(0, 1, 9)))
    rising.columns["own.2"] = np.zeros(9)
    assert np.diff(fitted(model, monotone_constraints=signs).predict(rising)[:, 0]).max() <= 0


@pytest.mark.parametrize("model", [Lgbm, Xgb])
def test_interaction_constraints_hold(model):
    first, second = np.array([[0.2, 0.2, 0.8, 0.8], [0.3, 0.9, 0.3, 0.9]], np.float32)
    corners = Features(np.arange(4), {"own.0": first, "own.1": second, "own.2": first * 0})
    chances = fitted(model, interaction_constraints=[[0], [1], [2]]).predict(corners)
    assert BINARY.margin(chances)[:, 0] @ [1, -1, -1, 1] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (Lgbm, {"boosting": "goss"}),
        (Lgbm, {"data_sample_strategy": "goss"}),
        (Lgbm, {"boosting_type": "dart"}),
        (Lgbm, {"feature_contri": [1, 0.5]}),
        (Xgb, {"booster": "dart"}),
        (Xgb, {"max_depth": -1}),
    ],
)
def test_what_is_accepted_learns(model, params):
    sampling = model.variant(defaults={**model.defaults, "subsample": 0.6})
    assert ((fitted(sampling, **params).predict(FEATURES) > 0.5) == YES).mean() > 0.9


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (Lgbm, {"boosting_type": "rf"}, 'boosting is "rf"'),
        (Lgbm, {"boosting": "goss", "subsample": 0.5}, "goss draws its own rows"),
        (Lgbm, {"monotone_constraints": [2]}, "1, 0 or -1 for each column"),
        (Xgb, {"interaction_constraints": [0, 1]}, "lists of columns' places"),
        (Xgb, {"booster": "gblinear"}, 'booster is "gblinear"'),
        (Xgb, {"tree_method": "exact"}, 'tree_method is "exact"'),
    ],
)
def test_what_cannot_work_is_refused_at_once(model, params, message):
    with pytest.raises(PrimetimeError, match=message):
        parameters.checked(model, params)


def test_constraints_for_more_columns_than_there_are_are_named():
    with pytest.raises(PrimetimeError, match="covers 4 columns, but there are 3"):
        fitted(Xgb, monotone_constraints=[0, 0, 0, 1])


@pytest.mark.parametrize(
    ("loss", "name", "start"),
    [("binary", "binary:logistic", 0.5), ("squared", "reg:squarederror", 0)],
)
def test_an_offset_in_the_objective_equals_a_base_margin(loss, name, start):
    labels, offset, weight = YES[:, 0] * 1, MATRIX[:, 2] - 0.5, MATRIX[:, 1] + 0.5
    model = made(Xgb, Objective(loss, (0, 1)), subsample=1, max_depth=2)
    ours = model.train(Rows(MATRIX, labels, offset, weight), None, model.params)
    settings = {"eta": 0.3, "max_depth": 2, "min_child_weight": 0.1, "max_bin": 64}
    edges = xgboost.QuantileDMatrix(MATRIX, max_bin=64)
    given = {"weight": weight, "base_margin": offset, "max_bin": 64, "ref": edges}
    theirs = xgboost.train(
        settings | {"objective": name, "base_score": start},
        xgboost.QuantileDMatrix(MATRIX, labels, **given),
        15,
    )
    assert model.margin(ours, MATRIX) == pytest.approx(model.margin(theirs, MATRIX), abs=1e-4)


@pytest.mark.parametrize(("loss", "expected"), [("poisson", [2, 32]), ("absolute", [0, 40])])
def test_xgboost_finds_the_mean_or_the_median_among_many_zeros(loss, expected):
    buys_often, turn = MATRIX[:, 0] > 0.9, np.arange(1000) % 20
    amounts = 40.0 * (turn < np.where(buys_often, 16, 1))[:, None]
    objective = Objective(loss, (0, np.inf), any_scale=True)
    params = {"rounds": 100, "patience": 0, "max_depth": 1, "learning_rate": 0.1}
    predicted = fitted(Xgb, amounts, objective, **params).predict(FEATURES)
    found = [np.median(predicted[rows]) for rows in (~buys_often, buys_often)]
    assert found == pytest.approx(expected, rel=0.2)
