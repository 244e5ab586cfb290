"""What is too large is refused before it starts, and what is merely odd sizes nothing."""

import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.competition import limits
from primetime.competition.log import spilling, store
from primetime.features.engine.store import FeatureSet
from primetime.kinds import load_task
from primetime.models.training import runner
from primetime.models.training.config import RunConfig
from support import FEW_TREES, random_events, stored_events, write_competition, write_log

HUNGRY = """
from primetime.models import decay

class Hungry(decay.Decay):
    memory = (0, 200_000)
"""


@pytest.mark.slow
def test_a_fit_that_cannot_fit_names_a_setting_that_does(folder, tmp_path, monkeypatch):
    (model := tmp_path / "hungry.py").write_text(HUNGRY)
    monkeypatch.setenv("PRIMETIME_MEMORY", "1GB")
    with pytest.raises(api.PrimetimeError, match=r"needs about 1\.2 GB .* are 1\.0 GB") as refusal:
        api.oof(folder, str(model))
    assert not (folder / ".primetime" / "cache" / "models").exists()
    key, value = re.search(r"--set (\w+)=(\d+)", str(refusal.value)).groups()
    assert api.oof(folder, str(model), params={key: value}).score > 0.6


@pytest.mark.parametrize("step", [api.features, lambda folder: api.export(folder, "slot_counts")])
def test_so_do_features_and_exports(folder, monkeypatch, step):
    monkeypatch.setenv("PRIMETIME_MEMORY", "300.4MB")
    with pytest.raises(api.PrimetimeError, match=r"Set history_weeks = [1-5] "):
        step(folder)


@pytest.mark.parametrize(("limit", "what"), [("USERS", "60 users"), ("TITLES", "30 titles")])
def test_limits(folder, monkeypatch, limit, what):
    monkeypatch.setattr(limits, limit, 20)
    with pytest.raises(api.PrimetimeError, match=f"The data has {what}; the limit is 20"):
        load_task(folder)


def test_stray_dates_and_sparse_ids_size_nothing(tmp_path):
    events = random_events()
    strays = events.head(2).with_columns(event_time=pl.Series([1.0, 4.1e9]))
    odd = pl.concat([events, strays]).with_columns(
        pl.col("user_id", "title_id", "session_id") * 10**13 + 10**15
    )
    plain, odd = write_log(tmp_path / "plain", events), write_log(tmp_path / "odd", odd)
    for name in ("slot_counts", "titles", "sessions"):
        assert_frame_equal(*(api.export(each, name).drop("user_id") for each in (plain, odd)))


def test_a_log_that_is_sorted_through_the_disk_is_the_same(tmp_path, monkeypatch):
    events = pl.concat([random_events(), random_events().with_columns(pl.col("title_id") + 1)])
    held = stored_events(write_competition(tmp_path / "held", events))
    monkeypatch.setattr("primetime.competition.reading.tables._BATCH_CELLS", 4000)
    monkeypatch.setattr(store, "BLOCK_EVENTS", 700)
    monkeypatch.setattr(spilling, "HELD_EVENTS", 600)
    folder = write_competition(
        tmp_path / "spilled", events.sample(fraction=1, shuffle=True, seed=0)
    )
    assert_frame_equal(stored_events(folder), held)
    assert len(load_task(folder).store.bounds) > 5


def test_exported_counts_are_the_feature_set(tmp_path):
    folder = write_competition(tmp_path, train=range(5, 40), test=range(50, 63))
    exported, task = api.export(folder, "slot_counts"), load_task(folder)
    built = FeatureSet(task, "slot_counts").at(0, 0).of(np.r_[task.train.rows, task.test.rows])
    assert np.array_equal(exported.drop("user_id"), built.columns["time_slot"].reshape(48, -1))


def test_predicting_in_chunks_changes_nothing(tmp_path, monkeypatch):
    found = []
    for rows in (1000, 4):
        monkeypatch.setattr(runner, "CHUNK_ROWS", rows)
        task = load_task(write_competition(tmp_path / str(rows)))
        config = RunConfig.of(task, "lgbm", params=FEW_TREES)
        found.append(
            runner.Runner(task, config, "").run(task.splits[:1]).predictions["test"].values
        )
    assert np.array_equal(*found)


def test_each_fit_draws_its_own_rows_from_its_training_users(folder):
    task = load_task(folder)
    found = runner.Runner(task, RunConfig.of(task, "decay", params={"fit_rows": 20}), "")
    drawn = [set(found.learned_from(0, split).rows) for split in task.splits]
    assert all(len(users) == 20 for users in drawn)
    assert all(users < set(s.train.rows) for users, s in zip(drawn, task.splits, strict=True))
    assert len(set().union(*drawn)) > 36
