"""A costly test set is spared the models and the candidates that add nothing."""

import os

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.competition.log import store
from primetime.competition.scoring.metrics import AUC
from primetime.features.engine.store import FeatureSet
from primetime.kinds import KINDS, load_task
from primetime.models.training import in_parts
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import Runner
from primetime.models.training.sparing import as_good_as
from support import CUTOFF, DAY, END, ROOT, write_log


@pytest.fixture
def costly(tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "titles", "costly_kind:Costly")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), os.pathsep)
    random = np.random.default_rng(0)
    log = {
        "user_id": random.integers(300, size=3000),
        "event_time": END - 1 - random.integers(28 * DAY, size=3000),
        "title_id": random.zipf(1.4, 3000) % 200,
    }
    keys = f'kind = "titles"\ncutoff = {CUTOFF.isoformat()}\nfolds = 2\nmetric = "map@3"\n'
    return write_log(tmp_path, pl.DataFrame(log), keys)


def test_only_a_loss_that_is_sure_and_not_negligible_counts():
    random = np.random.default_rng(0)
    signal, noise = random.normal(size=(2, 4000, 1))
    truth = (signal + random.normal(size=signal.shape) > 0).astype(np.uint8)
    assert as_good_as(signal, truth, AUC, 0)(signal + noise / 100)
    assert not as_good_as(signal, truth, AUC, 0.001)(signal + noise / 2)
    assert as_good_as(signal, truth, AUC, 0.1)(signal + noise / 2)


def test_the_backtest_scores_a_bounded_sample_and_says_so(costly):
    task = load_task(costly)
    assert len(task.train.rows) == 40
    assert set(task.train.rows) < set(task.unnarrowed.train.rows)
    assert "a random 40 of the users" in "".join(task.describe())


def test_parts_with_fewer_candidates_begin_the_whole_lists(costly, monkeypatch):
    monkeypatch.setattr(in_parts, "CHUNK_ROWS", 110)
    task = load_task(costly)
    runner = Runner(task, RunConfig.of(task, "baseline"), "")
    found, _ = in_parts.joined_parts(runner)
    assert not in_parts.missing(runner)
    assert not list(task.cache.root.glob("features/*/week*"))

    model, split = runner.model(0), task.splits[-1]
    model.load(runner.fitted(0, split) / "model")
    whole = task.predictions(task.test, model.predict(runner.rows(task.test, split.train.period)))
    width = found.values.shape[1]
    assert 6 <= width < 100
    assert found.ids.equals(whole.ids)
    assert np.array_equal(found.codes, whole.codes[:, :width])
    np.testing.assert_allclose(found.values, whole.values[:, :width], rtol=1e-6)


def test_rows_built_apart_have_the_features_that_they_have_among_all(costly, monkeypatch):
    monkeypatch.setattr(store, "BLOCK_EVENTS", 700)
    task = load_task(costly)
    found, week = FeatureSet(task, "candidates"), task.train.period
    assert task.train.built_with is not None
    apart, among_all = found.of(task.train, week), found.at(week, week).of(task.train.rows)
    for name, values in among_all.columns.items():
        np.testing.assert_allclose(apart.columns[name], values, atol=1e-6, err_msg=name)


@pytest.mark.slow
def test_run_leaves_out_a_model_and_predict_gives_its_lists_again(costly, capsys):
    submission = api.run(costly)
    said, names = capsys.readouterr().err, {entry.name for entry in api.leaderboard(costly)}
    assert "Left out to save time" in said
    assert "ranks only the first" in said
    assert names == {"baseline"}
    api.oof(costly, "xgb")
    api.submit(costly)
    assert all("baseline" not in entry.members for entry in api.leaderboard(costly))
    api.ensemble(costly, runs=["xgb", "baseline"], name="both")
    assert_frame_equal(
        api.predict(costly, costly / "log.csv", run="both"), api.export(costly, "test:both")
    )
    assert api.explain(costly, 5, run=submission.run.name).answers.height == 3


def test_features_and_check_keep_no_features_of_all_users(costly):
    api.features(costly)
    assert not any(check.findings for check in api.check(costly))
    task = load_task(costly)
    candidates = FeatureSet(task, "candidates")
    for period in (task.train.period, task.test.period):
        blocks = task.history(task.everyone(period)).blocks()
        assert all(candidates.lacks(candidates.block_entry(block, period)) for block in blocks)
