"""Saved runs, applied to files."""

import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from support import (
    END,
    FEW_TREES,
    SLOTS,
    edit,
    labels_of,
    primetime,
    random_events,
    write_competition,
    write_spy,
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = write_competition(tmp_path_factory.mktemp("trained"), extra="folds = 2")
    sets = "habits,titles,deepwalk,platform,slot_counts"
    api.oof(
        folder,
        "xgb",
        features=sets,
        params={**FEW_TREES, "pretrain_rows": 120},
        seeds=2,
        name="trees",
    )
    api.oof(folder, "decay")
    api.ensemble(folder, weights={"trees": 0.6, "decay": 0.4}, name="mix")
    return folder


def predicted(folder, events, tmp_path, run="trees", **options):
    events.write_csv(tmp_path / "new.csv")
    return api.predict(folder, tmp_path / "new.csv", run=run, **options)


def past():
    return random_events().filter(pl.col("event_time") < END)


@pytest.mark.slow
def test_the_original_events_give_the_submission_after_a_clean_and_a_move(trained, tmp_path):
    submission = api.submit(trained, run="mix", out=tmp_path / "submission.csv").path
    moved = shutil.copytree(trained, tmp_path / "moved")
    api.clean(moved)
    primetime("predict", moved, moved / "log.csv", "--out", tmp_path / "again.csv", "--run", "mix")
    lines = (tmp_path / "again.csv").read_text().splitlines(keepends=True)
    assert (len(lines), "".join(lines[:16])) == (61, submission.read_text())
    assert not (moved / ".primetime" / "cache" / "models").exists()


@pytest.mark.parametrize("method", ["rank", "greedy", "stack", "stack_features"])
def test_every_ensemble_repeats_its_test_predictions(trained, tmp_path, method):
    api.oof(trained, "last_week")
    run = api.ensemble(trained, method, runs="decay,last_week")
    found = predicted(trained, past().filter(pl.col("user_id") >= 45), tmp_path, run.name)
    np.testing.assert_allclose(found.select(SLOTS), run.predictions("test").values, atol=1e-6)


@pytest.mark.slow
def test_a_network_does_too(trained, tmp_path):
    run = api.oof(trained, "cnn", params={"pretrain_steps": 5, "epochs": 1, "units": 16})
    found = predicted(trained, past(), tmp_path, run.name).head(15)
    np.testing.assert_allclose(found.select(SLOTS), run.predictions("test").values, atol=1e-5)


def test_new_users_and_unknown_titles(trained, tmp_path):
    twin = past().filter(user_id=50).with_columns(user_id=pl.lit("=new()"))
    stranger = twin.with_columns(user_id=pl.lit("stranger"), title_id=pl.lit(999, pl.Int64))
    events = pl.concat([twin, stranger])
    found = predicted(trained, events, tmp_path, out=tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["user_id"].to_list() == ["'=new()", "stranger"]
    original = api.export(trained, "test:trees").filter(user_id=50).select(SLOTS)
    np.testing.assert_allclose(found.select(SLOTS).head(1), original, atol=1e-6)
    assert 0 < min(found.row(1)[1:]) <= max(found.row(1)[1:]) < 1


def test_newer_events_move_the_cutoff_and_need_not_repeat_the_old_ones(trained, tmp_path):
    events = random_events()
    last_week = events.filter(pl.col("event_time") >= END)
    whole = predicted(trained, events.reverse(), tmp_path).sort("user_id")
    only_new = predicted(trained, last_week, tmp_path).sort("user_id")
    assert_frame_equal(
        only_new, whole.filter(pl.col("user_id").is_in(last_week["user_id"].to_list()))
    )
    api.oof(trained, "last_week")
    repeated = predicted(trained, events.reverse(), tmp_path, "last_week")
    assert np.array_equal(repeated.select(SLOTS), labels_of(events, range(60)).select(SLOTS))


def test_other_files_and_old_rows_cost_nobody_their_history(trained, tmp_path):
    events, time = random_events(), pl.col("event_time")
    whole = predicted(trained, events.reverse(), tmp_path).filter(user_id=50)
    events.filter((time >= END) | (time == time.min())).write_csv(tmp_path / "latest.csv")
    past().filter(user_id=3).with_columns(user_id=99).write_csv(tmp_path / "newcomer.csv")
    found = api.predict(trained, [tmp_path / "latest.csv", tmp_path / "newcomer.csv"], run="trees")
    assert_frame_equal(found.filter(user_id=50), whole)


def test_events_after_the_cutoff_change_nothing(trained, tmp_path):
    with_future = predicted(trained, random_events().reverse(), tmp_path, cutoff="2022-09-17")
    assert_frame_equal(with_future, predicted(trained, past(), tmp_path))


@pytest.mark.parametrize(
    "cutoff", ["2022-09-25T01:00", "2022-09-24 09:00", "2022-09-24T01:00+08:00"]
)
def test_a_cutoff_that_is_not_aligned(trained, tmp_path, cutoff):
    with pytest.raises(api.PrimetimeError, match=r"nearest that is: --cutoff 2022-09-24T01:00:00$"):
        predicted(trained, past(), tmp_path, cutoff=cutoff)


@pytest.mark.slow
def test_a_missing_column_is_refused_only_if_the_models_read_it(trained, tmp_path):
    events = past().select("user_id", "event_time")
    assert len(predicted(trained, events, tmp_path, "decay")) == 60
    with pytest.raises(api.PrimetimeError, match="The files have no item column"):
        predicted(trained, events, tmp_path)
    latest = random_events().filter(pl.col("event_time") >= END).select(events.columns)
    with pytest.raises(api.PrimetimeError, match="The files have no item column"):
        predicted(trained, latest, tmp_path)


def test_what_is_lacking_is_named(folder, tmp_path, capsys):
    with pytest.raises(api.PrimetimeError, match=r"no run yet\. `primetime run "):
        api.predict(folder, folder / "log.csv")
    run = api.oof(folder, str(write_spy(folder)))
    labels_of(random_events(), range(60)).write_csv(perfect := tmp_path / "perfect.csv")
    api.add(folder, "theirs", oof=perfect, test=perfect)
    assert len(api.predict(folder, folder / "log.csv")) == 60
    assert "theirs, which was made elsewhere" in capsys.readouterr().err

    edit(folder / "spy.py", "600", "500")
    with pytest.raises(api.PrimetimeError, match=r"spy\.py, which has changed"):
        api.predict(folder, folder / "log.csv")
    next(run.folder.rglob("earlier.txt")).write_text("")
    with pytest.raises(api.PrimetimeError, match="is damaged"):
        api.predict(folder, folder / "log.csv")


def test_light_data(tmp_path):
    folder = api.simulate(tmp_path / "light", users=60)
    for events in folder.glob("*_events.csv"):
        events.unlink()
    submission = api.submit(folder, run="decay").path.read_bytes()
    api.predict(folder, folder / "light_test_source_labels.csv", out=tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == submission
