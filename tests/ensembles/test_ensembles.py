import shutil

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.competition.scoring.metrics import sigmoid
from primetime.ensembles.crossfit import METHODS
from primetime.kinds import load_task
from support import END, SLOTS, labels_of, random_events, write_competition

NOISE = {"xgb": 1, "cnn": 1.2, "cnn_lstm": 1.2, "noise": 30}


def add(folder, name, values):
    """Rows in reverse order, so that a join by position would show."""
    table = pl.from_numpy(values, SLOTS).insert_column(0, pl.Series("user_id", range(60)))
    table[:45].reverse().write_csv(folder.parent / "oof.csv")
    table[45:].reverse().write_csv(folder.parent / "test.csv")
    return api.add(folder, name, oof=folder.parent / "oof.csv", test=folder.parent / "test.csv")


def teammates(folder):
    truth, random = (
        labels_of(random_events(), range(60)).select(SLOTS).to_numpy(),
        np.random.default_rng(0),
    )
    values = {
        n: sigmoid(1.5 * truth - 2.5 + random.normal(0, s, truth.shape)) for n, s in NOISE.items()
    }
    return {name: add(folder, f"{name}-article", found) and found for name, found in values.items()}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    past = random_events().filter(pl.col("event_time") < END)
    folder = write_competition(tmp_path_factory.mktemp("blend") / "competition")
    past.write_csv(folder / "log.csv")
    flipped = shutil.copytree(folder, folder.with_name("flipped"))
    in_fold = pl.Series(load_task(folder).folds == 0)
    pl.read_csv(folder / "labels.csv").with_columns((pl.col(SLOTS) + in_fold) % 2).write_csv(
        flipped / "labels.csv"
    )
    teammates(flipped)
    return folder, flipped, teammates(folder)


@pytest.mark.parametrize("method", METHODS)
def test_it_beats_its_members_and_is_cross_fitted(prepared, method):
    folder, flipped, _ = prepared
    members = ["xgb-article", "cnn-article", "cnn_lstm-article"]
    ours, theirs = (api.ensemble(each, method, runs=members) for each in (folder, flipped))
    singles = [entry.score for entry in api.leaderboard(folder) if entry.kind == "added"]
    assert ours.score > max(singles) + 0.03
    scored = load_task(folder).folds == 0
    one, other = (run.predictions("oof").values for run in (ours, theirs))
    assert np.array_equal(one[scored], other[scored])
    assert np.array_equal(one[~scored], other[~scored]) == (method == "rank")


def test_the_article_preset_is_its_weights(prepared):
    folder, _, values = prepared
    expected = 0.4 * values["xgb"] + 0.3 * values["cnn"] + 0.3 * values["cnn_lstm"]
    run = api.ensemble(folder, preset="article")
    np.testing.assert_allclose(run.predictions("oof").values, expected[:45], atol=1e-6)
    np.testing.assert_allclose(run.predictions("test").values, expected[45:], atol=1e-6)


def test_noise_gets_next_to_no_weight(prepared):
    assert api.ensemble(prepared[0]).origin.details["weights"]["noise-article"] < 0.06


def test_the_interval_is_paired(folder):
    values = teammates(folder)
    add(folder, "twin", (values["xgb"] * 0.999))
    rows = {entry.name: entry for entry in api.leaderboard(folder)}
    assert max(abs(rows[name].low) for name in ("twin", "xgb-article")) < 1e-4
    assert (
        rows["noise-article"].low
        < rows["noise-article"].difference
        < rows["noise-article"].high
        < -0.1
    )


def test_submit_refreshes_the_blend_and_takes_it(folder):
    values = teammates(shutil.copytree(folder, folder.with_name("other")))
    add(folder, "one", values["xgb"])
    add(folder, "two", values["xgb"])
    assert api.submit(folder).run.name == "blend"
    add(folder, "three", values["cnn"])
    chosen = api.submit(folder).run
    assert (chosen.name, chosen.origin.members) == ("blend-2", ["one", "three", "two"])


def test_outside_predictions_must_be_whole_probabilities(folder):
    with pytest.raises(api.PrimetimeError, match="Expected probabilities"):
        add(folder, "odds", np.full((60, 28), 2.0))
    with pytest.raises(
        api.PrimetimeError, match=r'sample\.csv lacks 45 of the ids of the train users, such as "0"'
    ):
        api.add(folder, "swapped", oof=folder / "sample.csv", test=folder / "sample.csv")


def test_an_ensemble_of_runs_that_have_changed_is_not_submitted(folder):
    teammates(folder)
    api.ensemble(folder, "rank")
    shutil.rmtree(next(folder.glob(".primetime/runs/*/cnn-article")))
    assert "rank" not in [entry.name for entry in api.leaderboard(folder)]
    with pytest.raises(api.PrimetimeError, match="The runs in rank have changed"):
        api.submit(folder, run="rank")
