"""The models' shortcuts for speed must not change what they can learn."""

import numpy as np
import pytest

from primetime.competition.scoring.objectives import Objective
from primetime.models.base import Batch, Features
from primetime.models.lgbm import Lgbm
from primetime.models.xgb import Xgb


def batch(columns, targets):
    rows = len(targets)
    return Batch(Features(np.arange(rows, dtype=np.int32), columns), targets, np.zeros(rows))


def test_stored_trees_that_took_gaps_for_the_highest_value_still_do():
    values = np.arange(200, dtype=np.float32)
    params = {**Xgb.defaults, "rounds": 5, "colsample": 1}
    model = Xgb(params, 0, Objective("binary", (0, 1)))
    model.fit(batch({"own.value": values}, (values > 99)[:, None] * 1))
    model.learner.fitted.set_attr(gaps="filled")
    asked = Features(np.arange(3), {"own.value": np.array([np.nan, 199, 0], np.float32)})
    gap, highest, lowest = model.predict(asked).ravel()
    assert gap == highest > lowest


def corrected(model_class, **params):
    """Return a model whose earlier weeks follow habits.0, and whose label week follows own.new."""
    random = np.random.default_rng(0)
    habits = {f"habits.{n}": random.random(3000, np.float32) for n in range(6)}
    new = random.random(3000, np.float32)
    model = model_class(
        {**model_class.defaults, "correction_columns": 2, "linear_rows": 0, **params},
        0,
        Objective("binary", (0, 1)),
    )
    model.pretrain(batch(habits | {"own.new": new * 0}, (habits["habits.0"] > 0.5)[:, None] * 1))
    data = batch(habits | {"own.new": new}, (new > 0.5)[:, None] * 1)
    model.fit(data)
    return model, data


@pytest.mark.parametrize("model_class", [Xgb, Lgbm])
def test_the_correction_keeps_the_best_default_features_and_all_of_the_users(model_class):
    model, data = corrected(model_class)
    assert len(kept := model.metadata["columns"]) == 3
    assert {"habits.0", "own.new"} <= set(kept)
    assert ((model.predict(data.features) > 0.5) == data.targets).mean() > 0.9
    assert set(model.contributions(data.features.rows(slice(2)))) == set(data.features.columns)


def test_constraints_by_place_keep_every_column_in_its_place():
    model, data = corrected(Xgb, monotone_constraints=[0, 0, 0, 0, 0, 0, 1])
    assert model.metadata["columns"] == list(data.features.columns)
