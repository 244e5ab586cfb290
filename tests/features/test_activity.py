"""A user's time in the log, measured against the log's age."""

import polars as pl
import pytest

from primetime import api
from support import CUTOFF, END, weekly_viewers, write_log

DAY = 86_400


def test_time_in_the_log_is_measured_against_its_age(tmp_path):
    log = weekly_viewers(users=60, weeks=6).select("user_id", "event_time")
    late = pl.DataFrame({"user_id": 900, "event_time": [END - 20 * DAY, END - 6 * DAY]}, log.schema)
    log = pl.concat([log, late]).filter(
        pl.col("event_time").is_between(END - 42 * DAY, END, "left")
    )
    write_log(tmp_path, log, f'kind = "binary"\nhorizon = "1w"\ncutoff = {CUTOFF.isoformat()}')
    found = api.export(tmp_path, "activity").row(-1, named=True)
    expected = {
        "share_of_all_days_active": 2 / 42,
        "share_of_all_days_since_first_event": 20 / 42,
        "days_of_log_before_first_event": 22,
        "days_from_first_to_last_event": 14,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
