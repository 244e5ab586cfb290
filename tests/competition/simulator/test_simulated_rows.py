"""The simulated rows' answers are what the log holds after each row's cutoff."""

import polars as pl
import pytest

from primetime import api
from primetime.kinds import load_task


def test_answers_are_the_active_days_of_the_next_two_weeks(tmp_path):
    folder = api.simulate(tmp_path, users=50, kind="regression", layout="rows")
    test, answers, events = (
        pl.read_csv(folder / f"{name}.csv", try_parse_dates=True)
        for name in ("test", "answers", "events")
    )
    expected = []
    for user, cutoff in test.select("user_id", pl.col("cutoff").dt.epoch("ms") / 1000).rows():
        times = events.filter(user_id=user)["event_time"]
        expected.append(len({t // 86400 for t in times if cutoff <= t < cutoff + 14 * 86400}))
    assert answers["active_days"].to_list() == expected


def test_the_test_rows_come_later_and_have_a_column_and_a_further_log(tmp_path):
    task = load_task(api.simulate(tmp_path, users=50, kind="binary", layout="rows"))
    assert task.goes_forward
    assert {"logs", "row columns"} <= task.has


def test_other_kinds_have_no_such_layout(tmp_path):
    with pytest.raises(api.PrimetimeError, match="layout"):
        api.simulate(tmp_path, users=50, kind="classes", layout="rows")
