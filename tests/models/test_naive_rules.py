"""The naive rules choose their own feature, window and mix."""

import numpy as np
import pytest

from primetime.competition.scoring.objectives import Objective
from primetime.models.adjusted import AdjustedMeanByAge
from primetime.models.base import Batch, Features
from primetime.models.one_feature import OneFeature
from primetime.models.usual_slots import UsualSlots

YES_OR_NO = Objective("binary", (0, 1))


def rows(columns):
    columns = {name: np.asarray(values, float) for name, values in columns.items()}
    return Features(np.arange(len(next(iter(columns.values())))), columns)


def fitted(model, columns, targets):
    targets = np.reshape(targets, (len(targets), -1))
    model.fit(Batch(rows(columns), targets, np.zeros(len(targets))))
    return model


def test_it_takes_the_feature_that_predicts_best():
    columns = {"activity.days_since_1": [1, 9, 2, 8, 3, 7], "activity.days_30d": [6, 5, 4, 3, 2, 1]}
    model = fitted(OneFeature({}, 0, YES_OR_NO), columns, [0, 0, 0, 1, 1, 1])
    assert model.in_words().endswith("recent active days (30-day memory)")


def test_a_longer_silence_always_ranks_higher_and_is_never_certain():
    model = fitted(OneFeature({}, 0, YES_OR_NO), {"silence": range(1, 7)}, [0, 0, 1, 1, 1, 1])
    chances = model.predict(rows({"silence": range(15)}))[:, 0].round(6)
    assert (np.diff(chances) > 0).all() and chances[0] > 0 and chances[-1] < 1


@pytest.mark.parametrize(("loss", "expected"), [("squared", [1, 40, 7]), ("absolute", [0, 10, 7])])
def test_amounts_are_the_means_or_medians_of_like_rows(loss, expected):
    model = OneFeature({}, 0, Objective(loss, (0, np.inf)))
    fitted(model, {"x": [1, 1, 1, 2, 2, 2, np.nan]}, [0, 0, 3, 10, 10, 100, 7])
    assert model.predict(rows({"x": [1, 2, np.nan]}))[:, 0] == pytest.approx(expected)


def test_the_mean_by_age_is_adjusted_by_the_channel():
    columns = {"age.days": [1, 1, 2, 2], "channel.mean": [5, 9, 5, 9]}
    model = AdjustedMeanByAge({}, 0, Objective("squared", (0, np.inf), per="age.days"))
    fitted(model, columns, [8, 12, 4.5, 6.5])
    assert model.predict(rows(columns))[:, 0] == pytest.approx([8, 12, 4.5, 6.5])


@pytest.mark.parametrize(("next_week", "own_share"), [(np.eye(2), 0.9), (1 - np.eye(2), 0.1)])
def test_own_slots_count_as_far_as_people_keep_to_them(next_week, own_share):
    weeks = np.repeat(np.eye(2)[:, None], 4, axis=1)
    assert fitted(UsualSlots({}, 0), {"light": weeks}, next_week).own_share == own_share


@pytest.mark.parametrize(
    ("column", "chance"), [("rows.price", 0.5), ("activity.days_since_1", 0.8)]
)
def test_a_missing_value_counts_as_usual_but_a_missing_visit_as_long_ago(column, chance):
    model = fitted(OneFeature({}, 0, YES_OR_NO), {column: range(6)}, [0, 0, 0, 1, 1, 1])
    assert model.predict(rows({column: [np.nan]})).item() == pytest.approx(chance, abs=0.15)
