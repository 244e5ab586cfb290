"""Refresh a list at any cutoff, and judge it by what followed."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

from primetime import api
from primetime.api import PrimetimeError
from primetime.competition.reading.grids import Grid
from primetime.competition.scoring.tallies import tally
from primetime.competition.tasks import inference_data
from primetime.competition.tasks.later_events import outcome_of
from primetime.kinds import load_task
from support import CUTOFF, END, WEEK, edit, primetime, random_events, write_log

TIME, USER, DAY = pl.col("event_time"), pl.col("user_id"), 86400
KEYS = f'cutoff = {CUTOFF.isoformat()}\nhorizon = "1w"\nfolds = 2\n'
CHURN = f'kind = "binary"\n{KEYS}'
# The competition has five weeks. Three more follow, in which user 900 is new.
ALL = (
    random_events(users=150, weeks=7)
    .select(USER, TIME + 2 * WEEK, "title_id")
    .filter(END + 3 * WEEK - (USER % 9 - 3).clip(0) * WEEK > TIME)
    .vstack(pl.DataFrame({"user_id": [900], "event_time": [END + DAY], "title_id": [1]}))
)
LOG, LATER = ALL.filter(TIME < END), ALL.filter(TIME >= END)


def users_of(events):
    return sorted(set(events["user_id"]))


def history_for(folder, events, cutoff, out):
    """Return what `predict` would show its builders."""
    (out := folder / out).mkdir()
    events.write_csv(out / "newer.csv")
    task = load_task(folder)
    inference_data.write_inference_data(task, [out / "newer.csv"], cutoff, out)
    return inference_data.read_inference_data(task, out)[0]


@pytest.mark.parametrize("hours", [24 * 3, 24 * 9 + 5, -50])
def test_any_cutoff_shows_the_events_before_it_and_no_others(tmp_path, hours):
    cutoff = CUTOFF + timedelta(hours=hours)
    data = history_for(write_log(tmp_path, LOG, CHURN), LATER, cutoff, "out")
    before = ALL.filter(END + 3600 * hours > TIME)
    assert (data.cutoff, data.ids.to_list()) == (cutoff, users_of(before))
    last_week = before.group_by(USER).agg((END + 3600 * hours - WEEK <= TIME).sum()).sort(USER)
    assert np.bincount(data.latest(1).column("row"), minlength=len(last_week)).tolist() == (
        last_week["event_time"].to_list()
    )
    assert len(data.column("time")) == len(before)


def test_files_that_the_log_has_outgrown_hide_none_of_its_later_events(tmp_path):
    old = LOG.filter(TIME < END - WEEK)
    data = history_for(write_log(tmp_path, LOG, CHURN), old, CUTOFF, "out")
    assert len(data.column("time")) == len(LOG)


def test_the_list_is_of_the_sample_or_the_active_or_everyone(tmp_path):
    folder, week = write_log(tmp_path, LOG, CHURN), LATER.filter(TIME < END + 10 * DAY)
    cutoff, known = CUTOFF + timedelta(10), pl.concat([LOG, week])
    assert len(users_of(week)) < len(users_of(known))
    assert history_for(folder, week, cutoff, "all").ids.to_list() == users_of(known)

    edit(folder / "competition.toml", "folds", 'active_within = "12d"\nfolds')
    active = users_of(known.filter(TIME >= END - 2 * DAY))
    assert history_for(folder, week, cutoff, "active").ids.to_list() == active

    pl.DataFrame({"user_id": range(20, 80), "churn": 0}).write_csv(folder / "sample.csv")
    edit(folder / "competition.toml", "folds", 'sample = "sample.csv"\nfolds')
    assert history_for(folder, week, cutoff, "sample").ids.to_list() == list(range(20, 80))


@pytest.mark.parametrize(
    ("keys", "answer"),
    [
        ('kind = "regression"\ntarget = "count(*)"', pl.len()),
        ('kind = "titles"', pl.col("title_id").unique().cast(pl.String).sort().str.join(" ")),
    ],
)
def test_the_outcome_is_that_of_the_horizons_events(tmp_path, keys, answer):
    task = load_task(write_log(tmp_path, LOG, f"{keys}\n{KEYS}"))
    LATER.write_csv(later := tmp_path / "later.csv")
    listed = Grid("list", pl.Series(["9", "3", "900"]), np.zeros((3, 1)))
    (out := tmp_path / "out").mkdir()
    truth, is_whole = outcome_of(task, listed, CUTOFF + timedelta(1), [later], out)
    horizon = ALL.filter(TIME.is_between(END + DAY, END + 8 * DAY, "left"))
    expected = [horizon.filter(int(user) == USER).select(answer).item() for user in truth.ids]
    assert (truth.values[:, 0].tolist(), is_whole) == (expected, True)


def test_a_horizon_may_end_on_the_day_that_the_clocks_go_back(tmp_path):
    days = pl.date_range(date(2022, 9, 1), date(2022, 10, 30), eager=True).alias("event_time")
    log = pl.DataFrame({"user_id": range(20)}).join(days.to_frame(), how="cross")
    log = log.filter(TIME.dt.weekday() >= USER % 5)
    log.filter(date(2022, 10, 24) > TIME).write_csv(tmp_path / "events.csv")
    log.write_csv(later := tmp_path / "later.csv")
    keys = 'kind = "regression"\nevents = "events.csv"\nhorizon = "1w"\ntimezone = "Europe/Paris"'
    (tmp_path / "competition.toml").write_text(keys)
    (out := tmp_path / "out").mkdir()
    listed = Grid("list", pl.Series(["5"]), np.zeros((1, 1)))
    truth, _ = outcome_of(load_task(tmp_path), listed, datetime(2022, 10, 24), [later], out)
    assert truth.values.tolist() == [[7]]


def test_ties_share_the_last_places_of_the_top_tenth():
    truth, predicted = np.r_[1, 1, 0, 0, 0, [0] * 15], np.r_[0.9, [0.5] * 4, [0.1] * 15]
    assert tally(truth, predicted) == pytest.approx(
        {"Hit rate of the top tenth": 1.25 / 2, "Hit rate of all": 0.1}
        | {"Predicted total": 4.4, "Actual total": 2}
    )


@pytest.mark.slow
def test_a_list_with_reasons_is_tallied_by_its_chances_whatever_the_metric(tmp_path):
    folder = write_log(tmp_path / "shop", LOG, f'{CHURN}metric = "f1"\n')
    api.submit(folder, run="baseline", details=(file := tmp_path / "list.csv"))
    total = api.judge(file, LATER).also["Predicted total"]
    assert total == pytest.approx(pl.read_csv(file)["prediction"].sum(), abs=1e-3)


@pytest.mark.slow
def test_a_refreshed_list_is_judged_once_its_horizon_has_passed(tmp_path):
    folder, out = write_log(tmp_path / "shop", LOG, CHURN), tmp_path / "list.csv"
    run, _ = api.oof(folder, "linear"), api.oof(folder, "baseline")
    start, cutoff = END + 3 * DAY, CUTOFF + timedelta(3)
    listed = api.predict(folder, LATER.filter(start > TIME), out=out, cutoff=cutoff, run=run)
    assert_frame_equal(listed, api.predict(folder, ALL, cutoff=cutoff, run=run))
    naive = api.predict(folder, ALL, cutoff=cutoff, run="baseline")["churn"]

    horizon = ALL.filter(start <= TIME)
    with pytest.raises(PrimetimeError, match="horizon is not over"):
        api.judge(out, horizon.filter(start + 5 * DAY > TIME))
    with pytest.raises(PrimetimeError, match="part of the list's horizon is missing"):
        api.judge(out, horizon.filter(start + 3 * DAY < TIME))
    left = ~listed["user_id"].is_in(users_of(horizon.filter(start + WEEK > TIME)))
    horizon.write_csv(later := tmp_path / "later.csv")
    printed = primetime("score", out, "--events", later).stdout.split()[-1]
    assert float(printed) == pytest.approx(roc_auc_score(left, listed["churn"]), abs=1e-3)

    # As a spreadsheet's user would leave it: sorted, cut short, rounded and renamed.
    top = listed.with_columns(left=left, naive=naive).sort("churn", descending=True).head(100)
    top[:, :2].write_csv(kept := tmp_path / "top.csv", separator=";", float_precision=3)
    found = api.judge(kept, later)
    assert (found.users, found.promised, found.start) == (100, run.score, cutoff)
    assert found.naive == pytest.approx(roc_auc_score(top["left"], top["naive"]), abs=1e-3)
    assert found.also["Actual total"] == top["left"].sum()

    # The list for people, with a column of notes. Its run has learned from its horizon.
    table = api.predict(folder, out=out, cutoff=CUTOFF - timedelta(7), run=run, details=True)
    table.head(60).with_columns(called=pl.lit("yes")).write_csv(kept, separator=";")
    done = primetime("score", kept, "--events", later)
    assert "for 60 users" in done.stdout
    assert "flatters" in done.stderr

    top.select(USER, churn=1 - pl.col("churn")).write_csv(kept)
    with pytest.raises(PrimetimeError, match="none of the lists"):
        api.judge(kept, later)
    edit(folder / "competition.toml", '"1w"', '"5d"')
    with pytest.raises(PrimetimeError, match="another horizon"):
        api.judge(out, later)
