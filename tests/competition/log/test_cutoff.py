"""The cutoff and the labels' week are confirmed by the data, or the command stops."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.kinds import load_task
from support import (
    CUTOFF,
    DAY,
    END,
    WEEK,
    edit,
    labels_of,
    weekly_viewers,
    write_competition,
    write_log,
)

TIME = pl.col("event_time")
LOG = weekly_viewers()
PAST = LOG.filter(TIME < END)
TRAIN, TEST = range(150), range(150, 200)


def labelled(folder, log, days_earlier=0, cutoff=True):
    write_competition(folder, LOG.with_columns(TIME + days_earlier * DAY), TRAIN, TEST)
    log.write_csv(folder / "log.csv")
    if not cutoff:
        edit(folder / "competition.toml", f"cutoff = {CUTOFF.isoformat()}", "")
    return folder


@pytest.mark.parametrize("days", [3, 7, 35, 73])
@pytest.mark.parametrize("cutoff", [True, False])
def test_labels_of_a_week_inside_the_history_are_refused(tmp_path, days, cutoff):
    right = (CUTOFF - timedelta(days)).isoformat()
    with pytest.raises(api.PrimetimeError, match=f"Set cutoff = {right}"):
        load_task(labelled(tmp_path, PAST, days, cutoff))


def test_labels_that_leave_out_some_events_are_found_too(tmp_path):
    labelled(tmp_path, PAST)
    most = LOG.with_columns(TIME + 5 * WEEK).filter(pl.int_range(pl.len()) % 5 > 0)
    labels_of(most, TRAIN).write_csv(tmp_path / "labels.csv")
    with pytest.raises(api.PrimetimeError, match="Set cutoff = 2022-08-13T01:00:00"):
        load_task(tmp_path)


def test_light_data_that_holds_the_label_week_is_refused(tmp_path):
    labelled(tmp_path, PAST)
    weeks = [labels_of(LOG.with_columns(TIME + n * WEEK), range(200))[:, 1:] for n in (2, 1, 0)]
    light = pl.from_numpy(np.hstack(weeks), [f"time_slot_{n}" for n in range(84)], orient="row")
    light.with_row_index("user_id").write_csv(tmp_path / "light.csv")
    edit(tmp_path / "competition.toml", 'events = ["log.csv"]', 'history = "light.csv"')
    with pytest.raises(api.PrimetimeError, match="from 7 days before the cutoff on"):
        load_task(tmp_path)


@pytest.mark.parametrize("days", [1, 3, 6])
def test_a_log_that_ends_early_does_not_set_the_cutoff(tmp_path, days):
    labelled(tmp_path, PAST.filter(END - days * DAY > TIME), cutoff=False)
    with pytest.raises(api.PrimetimeError, match="as in cutoff = 2022-09-17T01:00:00"):
        load_task(tmp_path)


def test_a_guess_that_the_habits_confirm_is_taken(tmp_path):
    late_start = PAST.filter(TIME > END - 9.5 * WEEK)
    assert load_task(labelled(tmp_path, late_start, cutoff=False)).calendar.cutoff == CUTOFF


def test_init_writes_down_no_guess_that_is_not_confirmed(tmp_path):
    log = PAST.filter(TIME < END - 3 * DAY)
    log.filter(pl.col("user_id") < 150).write_csv(tmp_path / "train_source_events.csv")
    log.filter(pl.col("user_id") >= 150).write_csv(tmp_path / "test_source_events.csv")
    labels_of(LOG, TRAIN).write_csv(tmp_path / "light_train_target_labels.csv")
    assert "cutoff" not in api.init(tmp_path).read_text()
    with pytest.raises(api.PrimetimeError, match="do not confirm"):
        api.features(tmp_path)


def later(weeks, every):
    return LOG.filter(TIME >= END).gather_every(every).with_columns(TIME + weeks * WEEK)


@pytest.mark.parametrize("weeks", [3, 12])
def test_a_quiet_new_season_shows_both_candidates(tmp_path, weeks):
    with pytest.raises(api.PrimetimeError) as stop:
        load_task(write_log(tmp_path, pl.concat([PAST, later(weeks, 7)])))
    for cutoff in (CUTOFF - timedelta(1), CUTOFF + timedelta(7 * weeks + 6)):
        assert f"set cutoff = {cutoff.isoformat()}" in str(stop.value)


def test_a_full_new_season_is_no_stray(tmp_path):
    task = load_task(write_log(tmp_path, pl.concat([PAST, later(12, 1)])))
    assert task.calendar.cutoff == CUTOFF + timedelta(12 * 7 + 6)


@pytest.mark.parametrize("days", [[4] * 4, [10, 10, 11, 11], [9, 20, 31, 45], [400] * 4])
def test_four_future_dates_do_not_set_the_cutoff_of_a_small_log(tmp_path, days):
    small = PAST.filter(pl.col("user_id") < 40)
    strays = small.head(4).with_columns(event_time=END + 7200 + pl.Series(days) * float(DAY))
    task = load_task(write_log(tmp_path, pl.concat([small, strays])))
    assert task.calendar.cutoff == CUTOFF - timedelta(1)


@pytest.mark.parametrize(
    "kept",
    [
        (TIME - END) // DAY % 7 == 6,
        (TIME < END - 11.7 * WEEK) | (pl.int_range(pl.len()) % 8 == 0),
        pl.int_range(pl.len()) % 40 == 0,
    ],
    ids=["one day a week", "a launch and then little", "sparse"],
)
def test_an_uneven_log_ends_where_it_ends(tmp_path, kept):
    assert load_task(write_log(tmp_path, PAST.filter(kept))).calendar.cutoff == CUTOFF - timedelta(
        1
    )
