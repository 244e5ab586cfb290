"""Runs of titles name their titles, so they outlive a change of the candidates."""

import tarfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.competition import candidate_settings
from primetime.features.candidates.viewing import own_titles
from primetime.kinds import load_task
from primetime.kinds.titles import RankedCandidates
from support import CUTOFF, DAY, END, FEW_TREES, ROOT, edit, random_events, write_log

TIME, USER = pl.col("event_time"), pl.col("user_id")
KEYS = f'kind = "titles"\ncutoff = {CUTOFF.isoformat()}\nfolds = 2\nmetric = "map@12"\n'
TITLE = pl.format("t{}", (pl.int_range(pl.len()).sqrt().cast(int) * 7 + TIME.cast(int) % 9) % 230)
LOG = random_events(weeks=4).filter(TIME < END).select(USER, TIME, title_id=TITLE)


def board(folder):
    return {entry.name: entry.score for entry in api.leaderboard(folder)}


def test_the_fingerprint_needs_no_candidates(tmp_path, monkeypatch):
    monkeypatch.setattr(RankedCandidates, "candidates", None)
    assert load_task(write_log(tmp_path, LOG, KEYS)).fingerprint


def test_an_added_run_keeps_all_its_titles(tmp_path):
    once = LOG.with_columns(title_id=pl.format("only {}", pl.int_range(pl.len())))
    folder = write_log(tmp_path, once, f"{KEYS}exclude_seen = false")
    task = load_task(folder)
    test = pl.DataFrame({"user_id": task.submission_ids, "titles": "unreleased only%203"})
    run = api.add(folder, "theirs", oof=api.export(folder, "labels"), test=test)
    assert run.score == 1
    assert set(api.export(folder, "test:theirs")["titles"]) == {"unreleased only%203"}


def test_titles_that_only_the_labels_have_can_be_hit(tmp_path):
    folder = write_log(tmp_path, LOG, f'{KEYS}labels = "labels.csv"')
    labels = pl.DataFrame({"user_id": range(40), "titles": "t1 unreleased"})
    labels.write_csv(folder / "labels.csv")
    test = pl.DataFrame({"user_id": load_task(folder).submission_ids, "titles": "t1"})
    oof = labels.with_columns(titles=pl.lit("unreleased other"))
    assert api.add(folder, "theirs", oof=oof, test=test).score == 0.5
    assert_frame_equal(api.export(folder, "labels"), labels)


def test_a_title_is_named_from_its_table_and_the_name_is_no_feature(tmp_path):
    table = '[tables.titles]\nfiles = "dramas.csv"\nname = "title"'
    folder = write_log(tmp_path, LOG, f'{KEYS}known_ahead = ["titles"]\n{table}')
    (folder / "dramas.csv").write_text("title_id,Title,year\nt1,1984,1984\nt2,,2020\nt3,007,1962")
    task = load_task(folder)
    assert task.names(pl.Series(["t3", "t2", "t9", "t1"])).to_list() == ["007", "t2", "t9", "1984"]
    assert task.history(task.test).title_table().columns == ["year"]
    edit(folder / "competition.toml", 'name = "title"', 'name = "titel"')
    with pytest.raises(api.PrimetimeError, match=r"name under .tables.titles.: .*Title"):
        load_task(folder)


def test_a_log_with_nobody_to_validate_on_still_opens(tmp_path):
    log = pl.DataFrame({"user_id": [1, 2, 2], "event_time": END - DAY * np.array([20, 2, 1])})
    folder = write_log(tmp_path, log.with_columns(title_id=pl.lit("a")), KEYS)
    assert board(folder) == {}
    assert api.export(folder, "labels").is_empty()
    assert api.export(folder, "folds").is_empty()


def test_the_days_of_an_outage_do_not_age_a_title(tmp_path):
    ago = (END - TIME) / DAY
    log = random_events(users=400).filter(TIME < END, ~ago.is_between(9, 12))
    log = log.select(USER, TIME, title_id=pl.when(ago > 12).then(1).otherwise(2))
    task = load_task(write_log(tmp_path, log, KEYS))
    own = own_titles(task.history(task.known(0)), (30,))
    assert task.outages
    assert own.filter(item=1)["days_since_last"].min() == 10


@pytest.mark.slow
def test_runs_outlive_another_k_and_blend_with_new_ones(tmp_path):
    folder = write_log(tmp_path, LOG, KEYS)
    old = api.oof(folder, "lgbm", params=FEW_TREES)
    edit(folder / "competition.toml", "map@12", "map@70")
    new = api.oof(folder, "xgb", params=FEW_TREES)
    blend = api.ensemble(folder, weights={old.name: 1, new.name: 1})
    assert [run.predictions("test").values.shape[1] for run in (old, new)] == [100, 140]

    both = pl.concat(run.predictions("test").frame() for run in (old, new))
    mean = both.group_by("id", "title").agg(pl.col("score").sum() / 2)
    assert_frame_equal(blend.predictions("test").frame(), mean, check_row_order=False)
    for run in (old, blend):
        again = api.predict(folder, folder / "log.csv", run=run.name)
        assert_frame_equal(again, api.export(folder, f"test:{run.name}"))
    assert api.explain(folder, 5, run=blend.name).answers.height == 70


@pytest.mark.slow
def test_runs_of_the_release_outlive_other_quotas(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests" / "stored" / "kinds-724e4df.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setattr(candidate_settings, "_QUOTAS", {"popular": 30, "rising": 50})
    folder, expected = tmp_path / "titles", tmp_path / "expected" / "titles"
    assert len(board(folder)) == 4
    api.clean(folder)
    monkeypatch.setattr(RankedCandidates, "candidates", None)
    assert_frame_equal(
        api.export(folder, "test:blend"), pl.read_parquet(expected / "blend.test.parquet")
    )
