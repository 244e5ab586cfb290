from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from primetime.competition.scoring.metrics import pooled_auc, resampled_auc
from primetime.kinds import load_task
from support import CUTOFF, END, SLOTS, WEEK, labels_of, random_events, write_competition, write_log


def test_folds_part_the_train_users_evenly(folder):
    task = load_task(folder)
    scored = [split.predicts["oof"].rows for split in task.splits]
    assert sorted(np.concatenate(scored)) == list(task.train.rows)
    assert {len(users) for users in scored} == {9}
    assert not any(set(s.train.rows) & set(s.predicts["oof"].rows) for s in task.splits)


def test_without_labels_the_last_whole_week_is_the_label_week(tmp_path):
    events = random_events().filter(pl.col("event_time") < END + 20 * 3600)
    task = load_task(write_log(tmp_path, events))
    assert task.calendar.cutoff == CUTOFF
    expected = labels_of(events.with_columns(pl.col("event_time") + WEEK), range(60))
    assert np.array_equal(task.labels, expected.select(SLOTS).to_numpy())
    assert task.validations == ["backtest", "oof"]
    backtest = task.splits[-1]
    assert (backtest.train.period, backtest.predicts["backtest"].period) == (-2, -1)
    assert max(sample.period for sample in task.pretraining_samples(10**6)) == -3


def test_a_target_week_has_only_users_seen_before_it(tmp_path):
    late = pl.DataFrame({"user_id": [99], "event_time": [END - 3.5 * WEEK]})
    events = pl.concat([random_events(), late], how="diagonal_relaxed")
    task = load_task(write_log(tmp_path, events, f"cutoff = {CUTOFF.isoformat()}"))
    assert {s.period: "99" in task.ids(s.rows) for s in task.pretraining_samples(10**6)} == {
        -3: True,
        -4: False,
        -5: False,
    }


def test_pretraining_keeps_to_its_row_limit(folder):
    assert sum(len(sample.rows) for sample in load_task(folder).pretraining_samples(100)) == 100


def test_own_columns_ids_zone_and_slots_across_a_clock_change(tmp_path):
    # Everyone watches at 07:30 in New York, which is 11:30 UTC and then 12:30 UTC.
    zone = ZoneInfo("America/New_York")
    times = [
        (datetime(2022, 10, 10, 7, 30) + timedelta(day)).replace(tzinfo=zone) for day in range(33)
    ]
    rows = [(f"viewer {n}", at.astimezone(UTC).isoformat()) for n in range(12) for at in times]
    spec = 'timezone = "America/New_York"\nslot_starts = ["7:00", "08:00", "20:00"]\n'
    spec += '[columns]\nuser = "Who"\ntime = "when"'
    task = load_task(write_log(tmp_path, pl.DataFrame(rows, ["who", "when"], orient="row"), spec))
    assert task.calendar.cutoff == datetime(2022, 11, 11, 7)
    assert task.labels.tolist() == [[1, 0, 0] * 7] * 12
    assert task.table(task.ids(task.train.rows), task.labels).columns[:2] == ["Who", "time_slot_0"]
    assert task.submission_ids[0] == "viewer 0"


def test_the_metric_is_pooled_and_not_the_mean_over_slots():
    truth, predicted = np.array([[1, 0], [0, 1]]), np.array([[0.9, 0.1], [0.8, 0.2]])
    assert roc_auc_score(truth, predicted) == 1
    assert pooled_auc(truth, predicted) == 0.75


def test_the_metric_equals_scikit_learns_with_ties():
    random = np.random.default_rng(0)
    predicted = random.random((50, 28)).round(1)
    truth = random.random((50, 28)) < predicted
    assert pooled_auc(truth, predicted) == pytest.approx(
        roc_auc_score(truth.ravel(), predicted.ravel())
    )


def test_resampling_equals_drawing_users_one_by_one():
    random = np.random.default_rng(0)
    predicted = random.random((300, 28)) * random.random((300, 1))
    truth = random.random((300, 28)) < predicted
    draws = np.random.RandomState(0)
    rows = [draws.randint(300, size=300) for _ in range(10)]
    naive = [pooled_auc(truth[drawn], predicted[drawn]) for drawn in rows]
    assert resampled_auc(truth, predicted)[:10] == pytest.approx(naive, abs=3e-5)


def test_users_from_before_the_history_are_still_predicted(tmp_path):
    gone = pl.DataFrame({"user_id": [99], "event_time": [END - 5 * WEEK]})
    events = pl.concat([random_events(), gone], how="diagonal_relaxed")
    assert "99" in load_task(write_log(tmp_path, events, "history_weeks = 3")).submission_ids


def test_a_log_of_ten_days_is_enough_to_cross_validate(tmp_path):
    task = load_task(
        write_log(tmp_path, random_events().filter(pl.col("event_time") > END - WEEK / 2))
    )
    assert task.validations == ["oof"]
    assert "too short for a backtest" in task.describe()[2]


def test_hindsight_marks_the_silences_that_only_a_return_has_kept(tmp_path):
    back = pl.DataFrame({"user_id": 99, "event_time": [END - 6 * WEEK, END - 1]})
    lapsed = pl.DataFrame({"user_id": range(100, 110), "event_time": END - 3 * WEEK})
    weekly = [(user, END - week * WEEK) for user in range(60) for week in range(7)]
    regulars = pl.DataFrame(weekly, ["user_id", "event_time"], orient="row")
    events = pl.concat([regulars, back, lapsed], how="diagonal_relaxed")
    task = load_task(write_competition(tmp_path, events))
    sample = task.known(-1)
    marks = dict(zip(task.ids(sample.rows), task.selection_bias(sample), strict=True))
    # Three silent weeks are the most that is kept, and user 99 would have had six.
    assert (marks["99"], marks["100"], marks["0"]) == (3, 0, 0)
