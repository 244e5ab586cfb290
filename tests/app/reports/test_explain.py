import polars as pl
import pytest

from primetime import api
from support import (
    END,
    FEW_TREES,
    SLOTS,
    labels_of,
    naive_slot,
    primetime,
    random_events,
    write_competition,
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = write_competition(tmp_path_factory.mktemp("explain"))
    api.oof(folder, "lgbm", params={**FEW_TREES, "l2": 1.0, "pretrain_rows": 200}, name="trees")
    api.oof(folder, "decay")
    api.ensemble(folder, weights={"trees": 0.25, "decay": 0.75}, name="mix")
    return folder


def test_a_test_users_history_stands_beside_the_submitted_predictions(trained):
    found = api.explain(trained, "050", run="mix")
    times = random_events().filter(pl.col("event_time") < END, user_id=50)["event_time"]
    active = set(map(naive_slot, times))
    assert found.slots["history"].to_list() == [
        "".join("#" if 28 * week + slot in active else "." for week in range(-6, 0))
        for slot in range(28)
    ]
    submitted = api.export(trained, "test:mix").filter(user_id=50).select(SLOTS).row(0)
    assert tuple(found.slots["prediction"]) == submitted
    assert "SHAP values cover trees: 25% of the weight of mix." in str(found)
    habits = api.export(trained, "habits").filter(user_id=50)
    shown = found.effects.filter(feature="habits.slot_rate_8w")["value"]
    assert tuple(shown) == habits.select(f"slot_rate_8w_{slot}" for slot in range(28)).row(0)


def test_the_effects_follow_the_trees_predictions(trained):
    found = api.explain(trained, 3, run="trees")
    assert tuple(found.slots["active"]) == labels_of(random_events(), [3]).select(SLOTS).row(0)
    total = found.effects.group_by("slot").agg(pl.sum("effect")).sort("slot")
    odds = (found.slots["prediction"] / (1 - found.slots["prediction"])).log()
    assert total.select(pl.corr("effect", pl.lit(odds))).item() > 0.95


@pytest.mark.slow
def test_it_prints_words_and_not_column_names(trained):
    text = primetime("explain", trained, 3, "--run", "decay").stdout
    assert "out of fold" in text
    assert "decay has no trees, so these SHAP values cover none of it" in text
    assert "habits." not in text
    assert "hours." not in text


def test_what_is_lacking_is_named(folder):
    with pytest.raises(api.PrimetimeError, match="`primetime run "):
        api.explain(folder, 1)
    api.oof(folder, "decay")
    with pytest.raises(api.PrimetimeError, match=r'no train or test user "x".*`primetime export'):
        api.explain(folder, "x")
    assert "xgb` makes one" in str(api.explain(folder, 1))
