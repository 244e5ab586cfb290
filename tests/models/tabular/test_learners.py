"""What the plain learner and its wrappers hand to a library, and how they add up its margins."""

from dataclasses import replace

import numpy as np
import pytest

from primetime.competition.scoring.metrics import logit
from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.models.base import Batch, Features
from primetime.models.fitting import pretraining
from primetime.models.glm import Glm
from primetime.models.lgbm import Lgbm
from primetime.models.tabular.learner import Tabular
from primetime.models.xgb import Xgb

ONE_ANSWER, NUMBER = replace(BINARY, axis=None), Objective("squared", (-99, 99))


class Spy(Tabular):
    """A library that keeps what it is given, and adds the matrix's first column to any margin."""

    least_squares = False

    def train(self, rows, valid, params):
        self.rows, self.valid, self.used = rows, valid, params
        return {"fitted": np.ones(1)}

    def margin(self, fitted, matrix):
        return matrix[:, 0]


def batch(targets, columns, period=0, **more):
    columns = {name: np.asarray(values) for name, values in columns.items()}
    features = Features(np.arange(len(targets)), columns)
    return Batch(features, np.array(targets), np.broadcast_to(period, len(targets)), **more)


def test_a_fit_starts_from_the_weighted_mean_and_favours_later_rows():
    model = Spy({"half_life": 0.5}, 0, NUMBER)
    model.fit(data := batch([[3.0], [6.0]], {"a": [10, 20]}, [-2, -1]))
    assert model.rows.weight == pytest.approx([2 / 3, 4 / 3])
    assert model.rows.offset == pytest.approx([5, 5])
    assert model.predict(data.features)[:, 0] == pytest.approx([15, 25])


def test_a_label_is_learned_times_one_feature_and_less_another():
    model = Spy({}, 0, replace(NUMBER, per="days", relative_to="base"))
    model.fit(data := batch([[3.0], [2.0]], {"a": [-2, 2], "days": [1, 4], "base": [2, 3]}))
    assert model.rows.labels.tolist() == [1, 5]
    assert model.predict(data.features).tolist() == [[3], [2]]


def test_only_outputs_along_an_axis_get_a_column_for_their_place():
    model = Spy({}, 0)
    model.fit(batch([[0, 1], [1, 0]], {"user": [7, 8], "cell": [[1, 2], [3, 4]]}))
    assert model.rows.matrix.tolist() == [[0, 7, 1], [1, 7, 2], [0, 8, 3], [1, 8, 4]]
    model = Spy({}, 0, ONE_ANSWER)
    model.fit(batch([[0], [1]], {"user": [7, 8]}))
    assert model.rows.matrix.tolist() == [[7], [8]]


def test_early_stopping_watches_whole_groups_that_are_not_learned_from():
    model, groups = Spy({"patience": 1}, 0, NUMBER), np.arange(10) // 2
    model.fit(batch(np.ones((10, 1)), {"group": groups}, groups=groups))
    [held] = set(model.valid.matrix[:, 0])
    assert model.rows.matrix[:, 0].tolist() == groups[groups != held].tolist()


def test_sampled_negatives_start_from_the_log_odds_of_the_sample(monkeypatch):
    monkeypatch.setattr(pretraining, "_FEWEST_NEGATIVES", 0)
    model = Spy({"negatives": 1}, 0, ONE_ANSWER)
    model.fit(data := batch([[1], [0], [0], [0], [0]] * 100, {"a": np.zeros(500)}))
    assert model.rows.labels.sum() == 100
    assert len(model.rows.labels) == pytest.approx(200, rel=0.1)
    assert model.rows.offset == pytest.approx(0, abs=1e-5)
    assert model.predict(data.features) == pytest.approx(0.2)


def test_pretraining_takes_each_weeks_effects_as_given():
    model = Spy({}, 0)
    model.pretrain(batch([[1, 0], [0, 1]] * 20, {"a": np.zeros(40)}, [-2, -1] * 20))
    assert np.exp(model.rows.offset[:4]) == pytest.approx(np.array([4, 2, 2, 4]) / 3)


@pytest.mark.parametrize("way_in", ["pretrain", "fit"])
def test_earlier_rows_are_marked_and_rows_to_predict_are_not(way_in):
    model = Spy.variant(margin=lambda self, fitted, matrix: matrix[:, 1:].sum(axis=1))(
        {}, 0, ONE_ANSWER
    )
    data = batch([[1], [0]], {"a": [7, 8]}, [-3, -1], selection_bias=np.array([2, 0]))
    getattr(model, way_in)(data)
    assert model.rows.matrix.tolist() == [[7, 2, 3, 1], [8, 0, 0, 0]]
    assert model.predict(data.features).tolist() == [[0.5], [0.5]]


def test_a_correction_starts_from_the_calibrated_pretrained_margins(tmp_path):
    params, values = {"max_depth": 9, "correction_depth": 2}, np.linspace(-1, 1, 40)
    model = Spy(params, 0, ONE_ANSWER)
    model.pretrain(batch([[1], [0]] * 20, {"a": values}, -1))
    model.fit(data := batch((values > 0.2)[:, None] * 1, {"a": values}))
    start = model.calibrated(values[:, None])
    assert np.abs(start[:, 0] - values).max() > 0.1
    assert model.rows.offset == pytest.approx(start[:, 0], abs=1e-5)
    assert (model.rows.matrix.shape, model.used["max_depth"]) == ((40, 1), 2)
    kept = model.metadata["shrinkage"]
    assert 0 < kept < 1
    model.save(tmp_path)
    (loaded := Spy(params, 0, ONE_ANSWER)).load(tmp_path)
    expected = start + kept * values[:, None]
    assert logit(loaded.predict(data.features)) == pytest.approx(expected, abs=1e-4)


def test_a_model_with_its_own_start_learns_only_a_correction():
    own = Spy.variant(start=lambda self, features: features.columns["stack"][:, None])
    model = own({"correction_depth": 1}, 0, NUMBER)
    model.fit(data := batch([[4.0], [6.0]], {"harmful": [9, 9], "stack": [4.0, 6.0]}))
    assert model.rows.offset.tolist() == [4, 6]
    assert model.predict(data.features).tolist() == [[4], [6]]


def test_the_texts_fit_what_the_numbers_leave():
    model, words = Spy({"text_alpha": 2.0}, 0, NUMBER), np.array([[1], [2], [1], [2]], np.int32)
    model.fit(data := batch([[9.0], [5], [5], [1]], {"a": [2, 2, -2, -2], "text.tags": words}))
    assert model.rows.matrix.shape == (4, 1)
    # Each word leaves 2 or -2. Two rows against a penalty of 2 keep half of that.
    assert model.predict(data.features)[:, 0] == pytest.approx([8, 6, 4, 2], abs=1e-3)


@pytest.mark.parametrize("model_class", [Lgbm, Xgb])
def test_shap_values_add_up_to_a_pretrained_models_margins_without_calibration(model_class):
    random = np.random.default_rng(0)
    columns = {"own.cell": random.random((500, 7)), "own.user": random.random(500)}
    usual = random.random((500, 7)) < columns["own.cell"]
    params = {"rounds": 10, "learning_rate": 0.3, "min_child_weight": 1.0, "colsample": 1.0}
    model = model_class({**model_class.defaults, **params}, 0)
    model.pretrain(batch(usual * 1, columns, -1))
    model.fit(data := batch(usual * (columns["own.user"] > 0.5)[:, None] * 1, columns))
    assert 0.5 < model.metadata["shrinkage"] < 1
    del model.metadata["calibration"]
    margin = logit(model.predict(data.features))
    assert np.ptp(margin - sum(model.contributions(data.features).values())) < 1e-4
    assert np.ptp(margin) > 1


@pytest.mark.parametrize(
    ("objective", "targets", "means"),
    [
        (ONE_ANSWER, [0, 0, 0, 1, 0, 1, 1, 1], [0.25, 0.75]),
        (Objective("poisson", (0, np.inf), any_scale=True), [0, 1, 1, 2, 5, 6, 6, 7], [1, 6]),
        (replace(NUMBER, any_scale=True), [5, 6, 6, 7, -2, -1, -1, 0], [6, -1]),
    ],
    ids=["binary", "poisson", "squared"],
)
def test_the_linear_model_finds_the_means_of_two_groups(objective, targets, means):
    data = batch(np.array(targets)[:, None], {"activity.days_since_1": np.repeat([1.0, 9], 4)})
    model = Glm({"alpha": 1e-6}, 0, objective)
    model.fit(data)
    assert model.predict(data.features)[[0, -1], 0] == pytest.approx(means, abs=0.01)
