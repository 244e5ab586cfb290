"""Days on which logging was down are unobserved, in the labels and in the features."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.kinds import load_task
from support import (
    CUTOFF,
    DAY,
    END,
    FEW_TREES,
    SLOTS,
    WEEK,
    weekly_viewers,
    write_competition,
    write_log,
)

TIME = pl.col("event_time")
LOG = weekly_viewers()
PAST = LOG.filter(TIME < END)
KEYS = f"cutoff = {CUTOFF.isoformat()}\nfolds = 2\n"


def without(first, days, log=PAST):
    """The log, but for some days from `first` days before the cutoff on."""
    return log.filter(~TIME.is_between(END - first * DAY, END - (first - days) * DAY, "left"))


@pytest.fixture(scope="module")
def down(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("down"), without(6, 5), KEYS)


@pytest.mark.parametrize(("first", "days"), [(6, 5), (3, 3), (30, 1), (50, 17)])
def test_it_is_found_said_and_gives_no_labels_and_no_events(tmp_path, first, days):
    task = load_task(write_log(tmp_path, without(first, days), KEYS))
    start = 12 * 28 - 4 * first
    assert task.outages == [(start, start + 4 * days)]
    assert f"silent from {CUTOFF - timedelta(first):%a %Y-%m-%d}" in " ".join(task.describe())
    assert len(task.cleaned_events()) == len(without(first, days))
    silent_weeks = {slot // 28 - 12 for slot in range(start, start + 4 * days)}
    learned = [
        *task.pretraining_samples(10_000),
        task.tuning_split().train,
        *(s.train for s in task.splits),
    ]
    assert not silent_weeks & {sample.period for sample in learned}


@pytest.mark.parametrize(
    "log",
    [
        PAST,
        PAST.filter((TIME - END) // DAY % 7 < 5),
        PAST.filter((TIME - END) // WEEK % 2 == 1),
        PAST.gather_every(50),
        PAST.filter((TIME - END) // DAY % 30 == 29),
        PAST.filter((TIME - END) // DAY % 21 < 19),
    ],
    ids=[
        "whole",
        "closed at weekends",
        "every other week",
        "sparse",
        "monthly",
        "shut every third weekend",
    ],
)
def test_a_logs_own_rhythm_is_no_outage(tmp_path, log):
    assert load_task(write_log(tmp_path, log, KEYS)).outages == []


@pytest.mark.parametrize(("model", "params"), [("lgbm", FEW_TREES), ("last_week", {})])
def test_those_days_are_predicted_and_pushed_like_the_others(down, model, params):
    run = api.oof(down, model, params=params)
    by_day = run.predictions("test").values.mean(axis=0).reshape(7, 4).mean(axis=1)
    assert by_day.min() > 0.7 * by_day.max()
    assert set(api.schedule(down, run=run.name).table["slot"] // 4) == set(range(7))
    again = api.predict(down, down / "log.csv", run=run.name)
    assert_frame_equal(again, api.export(down, f"test:{run.name}"), check_dtypes=False)


def test_short_outages_do_not_hide_a_long_one(tmp_path):
    log = without(12, 10)
    for first in (26, 38, 47, 61, 72):
        log = without(first, 1, log)
    assert (4 * (84 - 12), 4 * (84 - 2)) in load_task(write_log(tmp_path, log, KEYS)).outages


def test_features_count_only_the_observed_time(tmp_path):
    days_ago = pl.Series([8, 10])  # The five days from six days ago on were not logged.
    own = pl.DataFrame({"user_id": [900, 900], "event_time": END - days_ago.cast(float) * DAY + 60})
    keys = f'kind = "binary"\nhorizon = "1w"\n{KEYS}'
    folder = write_log(tmp_path, pl.concat([without(6, 5), own]), keys)

    def features(name):
        return api.export(folder, name).row(by_predicate=pl.col("user_id") == 900, named=True)

    activity = features("activity")
    assert [activity[name] for name in ("days_since_1", "tenure", "days_0_to_7")] == [3, 5, 2]
    assert features("habits")["slots_since_event"] == 3
    assert features("hours")["hours_since_event"] == 3 * 24
    assert features("totals")["views"] == 2
    assert features("past_target")["last"] == 0  # They came in the last week that was observed.


def test_an_export_leaves_those_slots_empty(down):
    counts = api.export(down, "light").drop("user_id")
    assert np.flatnonzero(counts.null_count().row(0)).tolist() == list(range(312, 332))
    whole = api.export(write_log(down / "whole", PAST, KEYS), "light").drop("user_id")
    observed = [column.name for column in counts if not column.has_nulls()]
    assert_frame_equal(counts[observed], whole[observed], check_dtypes=False)


def test_an_outage_in_newer_events_is_missing_too(tmp_path, capsys):
    folder = write_log(tmp_path / "folder", PAST, KEYS)
    api.oof(folder, "last_week")
    without(-1, 5, LOG).filter(TIME >= END).write_csv(tmp_path / "newer.csv")
    assert api.predict(folder, tmp_path / "newer.csv").select(SLOTS[4:24]).to_numpy().mean() > 0.1
    assert "silent from Sun 2022-09-18" in capsys.readouterr().err


def test_a_quiet_week_of_some_users_is_no_outage(tmp_path, capsys):
    some = pl.col("user_id") >= 150
    quiet = LOG.filter(~(some & TIME.is_between(END - 4 * WEEK, END - 3 * WEEK)))
    folder = write_competition(tmp_path / "folder", quiet, range(150), range(150, 200))
    quiet.filter(TIME < END).write_csv(folder / "log.csv")
    assert load_task(folder).outages == []
    api.oof(folder, "last_week")
    newer = without(-1, 5, LOG).filter(some, TIME >= END)
    assert not api.predict(folder, newer).select(SLOTS[4:24]).to_numpy().any()
    assert "silent" not in capsys.readouterr().err


def test_silent_days_may_be_declared_real(tmp_path):
    task = load_task(write_log(tmp_path, without(6, 5), KEYS + 'silent_days = "real"'))
    assert task.label_week == -1
    assert not task.labels[:, 4:24].any()


def test_labels_with_an_outage_need_a_decision(tmp_path):
    events, users = without(-2, 2, LOG), (range(150), range(150, 200))
    with pytest.raises(
        api.PrimetimeError, match=r"nobody is active from Mon 2022-09-19.*silent_days"
    ):
        load_task(write_competition(tmp_path, events, *users))
    assert load_task(
        write_competition(tmp_path, events, *users, 'silent_days = "real"')
    ).labels.any()


def test_a_test_file_that_is_cut_short_is_refused(tmp_path):
    events = LOG.filter((pl.col("user_id") < 150) | (TIME < END - 3 * DAY))
    with pytest.raises(api.PrimetimeError, match="test users' log is silent from Wed 2022-09-14"):
        load_task(write_competition(tmp_path, events, range(150), range(150, 200)))
