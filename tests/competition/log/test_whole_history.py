"""Every event before the cutoff is kept, in training and at `predict`."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.kinds import load_task
from support import CUTOFF, DAY, END, HOUR, WEEK, weekly_viewers, write_log

TIME, USER = pl.col("event_time"), pl.col("user_id")
LOG = weekly_viewers(weeks=8)
PAST = LOG.filter(TIME < END)
CHURN = f'kind = "binary"\nhorizon = "1w"\ncutoff = {CUTOFF.isoformat()}\n'
# A model that predicts one of its features, to show what `predict` gave it.
ECHO = """from primetime.models.base import Model

class Echo(Model):
    def fit(self, data):
        pass

    def predict(self, features):
        return features.columns["{column}"][:, None] / 1000
"""


def visit(user, days_ago):
    return pl.DataFrame({"user_id": [user], "event_time": [END - days_ago * DAY + HOUR]})


def echoed(folder, column, events, features=None):
    (folder / "echo.py").write_text(ECHO.format(column=column))
    run = api.oof(folder, folder / "echo.py", features=features or column.partition(".")[0])
    found = api.predict(folder, events, run=run)
    return {user: round(1000 * value) for user, value in found.rows()}


@pytest.mark.parametrize("days_ago", [57, 59, 62, 200])
def test_the_logs_first_days_are_part_of_the_history(tmp_path, days_ago):
    folder = write_log(tmp_path, pl.concat([visit(900, days_ago), PAST]), CHURN)
    assert len(api.export(folder, "events")) == len(PAST) + 1
    assert api.export(folder, "activity")[-1, "days_since_1"] == days_ago


@pytest.mark.slow
def test_predict_keeps_the_oldest_events(tmp_path):
    folder = write_log(tmp_path, pl.concat([visit(900, 55), PAST]), CHURN)
    newer = pl.concat([visit(900, 55), LOG.filter(TIME >= END)])
    everything = dict(pl.concat([visit(900, 55), LOG]).group_by("user_id").len().rows())
    assert echoed(folder, "totals.views", newer).items() <= everything.items()
    assert echoed(folder, "activity.days_since_1", newer)[900] == 62


@pytest.mark.slow
def test_a_late_arrival_in_newer_events_replaces_nothing(tmp_path):
    folder = write_log(tmp_path, PAST, CHURN)
    late = pl.concat([visit(7, 50.5), PAST.filter(USER == 7)[-1:], LOG.filter(TIME >= END)])
    assert echoed(folder, "totals.views", late)[7] == len(LOG.filter(USER == 7)) + 1


@pytest.mark.slow
def test_a_builder_with_a_column_for_each_week_keeps_its_weeks(tmp_path):
    folder = write_log(tmp_path, PAST, CHURN)
    (folder / "weekly.py").write_text(
        "from primetime.features.base import Builder, Features\n"
        "class Weekly(Builder):\n"
        "    def transform(self, state, data, cutoff):\n"
        "        weeks = data.counts.sum(axis=2).T\n"
        "        return Features(data.users, {f'w{n}': v for n, v in enumerate(weeks)})\n"
    )
    latest = LOG.filter(TIME >= END)
    found = echoed(folder, "weekly.w7", latest, folder / "weekly.py")
    assert found == dict(LOG.group_by("user_id").agg((TIME >= END).sum()).rows())


@pytest.mark.slow
def test_under_history_weeks_the_last_event_is_still_known(tmp_path):
    log = pl.concat([visit(900, 50), visit(900, 40), PAST])
    folder = write_log(tmp_path, log, CHURN + "history_weeks = 4")
    task = load_task(folder)
    assert "900" in task.ids(task.train.rows)
    assert api.export(folder, "activity")[-1, "days_since_1"] == 40
    assert api.export(folder, "habits")[-1, "slots_since_event"] == 40
    newer = pl.concat([log, LOG.filter(TIME >= END)])
    assert echoed(folder, "activity.days_since_1", newer)[900] == 47


@pytest.mark.parametrize(
    ("last_day", "is_whole"),
    [
        (pl.int_range(pl.len()) % 5 == 0, True),
        (TIME % DAY < 3 * HOUR, False),
    ],
    ids=["quiet", "just begun"],
)
def test_the_guessed_cutoff_follows_the_logs_end_and_not_its_traffic(tmp_path, last_day, is_whole):
    midnight = END - HOUR
    log = PAST.filter((midnight - DAY > TIME) | (last_day & (midnight > TIME)))
    cutoff = load_task(write_log(tmp_path, log, 'kind = "binary"\nhorizon = "1w"')).calendar.cutoff
    assert cutoff == datetime(2022, 9, 17) - timedelta(0 if is_whole else 1)


def test_a_log_of_dates_keeps_its_quiet_last_day(tmp_path):
    dates = PAST.filter(TIME < END - DAY - HOUR).with_columns(pl.from_epoch(TIME).dt.date())
    last = pl.DataFrame({"user_id": [1], "event_time": [datetime(2022, 9, 16).date()]})
    folder = write_log(tmp_path, pl.concat([dates, last]), 'kind = "binary"\nhorizon = "1w"')
    assert len(api.export(folder, "events")) == len(dates) + 1


@pytest.mark.parametrize("column", ["price", "played_duration", "device"])
@pytest.mark.slow
def test_a_column_that_is_empty_at_predict_is_refused(tmp_path, column):
    log = LOG.with_columns(
        price=TIME % 7,
        played_duration=TIME % 900,
        device=pl.format("d{}", USER % 3),
        coupon=pl.when(pl.int_range(pl.len()) % 3000 == 0).then(5),
    )
    folder = write_log(tmp_path / "folder", log.filter(TIME < END), CHURN)
    api.oof(folder, "linear", features="columns,totals")
    newer = log.filter(TIME >= END).with_columns(coupon=None)
    assert len(api.predict(folder, newer)) == log["user_id"].n_unique()
    newer.with_columns(pl.lit(None).alias(column)).write_csv(tmp_path / "newer.csv")
    with pytest.raises(api.PrimetimeError, match=f"no {column.removeprefix('played_')} column"):
        api.predict(folder, tmp_path / "newer.csv")


@pytest.mark.parametrize("kind", ["slots", "binary"])
@pytest.mark.parametrize("users", [1, 5])
def test_commands_that_fit_nothing_work_for_a_household(tmp_path, kind, users):
    log = PAST.filter(users > USER, TIME > END - 3 * WEEK)
    folder = write_log(tmp_path, log, f'kind = "{kind}"\ncutoff = {CUTOFF.isoformat()}')
    assert len(api.export(folder, "events")) == len(log)
    assert api.export(folder, "totals")["views"].sum() == len(log)
    assert api.features(folder, "totals") == {"totals": 1}
    assert api.leaderboard(folder) == []
    assert api.report(folder).exists()
    with pytest.raises(api.PrimetimeError, match=r"at least 10|too long"):
        api.oof(folder, "lgbm")


@pytest.mark.parametrize(("days", "advice"), [(30, "5w"), (91, "14w")])
def test_the_default_horizon_must_span_the_billing_gap(tmp_path, days, advice):
    user, bill = np.divmod(np.arange(60 * 8), 8)
    paid = pl.DataFrame(
        {"user_id": user, "event_time": END - (bill * days + user % days + 1) * DAY}
    )
    with pytest.raises(api.PrimetimeError, match=f'every {days} days.*horizon = "{advice}"'):
        load_task(write_log(tmp_path, paid, 'kind = "binary"'))
    invoiced = pl.concat([paid, paid.with_columns(TIME - 2 * DAY)])
    with pytest.raises(api.PrimetimeError, match=f"every {days} days"):
        load_task(write_log(tmp_path, invoiced, 'kind = "binary"'))
    assert load_task(write_log(tmp_path, paid, 'kind = "binary"\nhorizon = "4w"')).labels.any()
