"""Who the rows are, and how long their horizons last, against plain filters on the events."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from primetime.competition.spans import Span
from primetime.kinds import load_task
from primetime.runtime.errors import PrimetimeError
from support import CUTOFF, DAY, END, WEEK, random_events, write_log

TIME, USER = pl.col("event_time"), pl.col("user_id")


@pytest.fixture(scope="module")
def events():
    """Half of the users leave, each in a week of their own."""
    return random_events(users=240, weeks=16).filter(END - (USER % 24 - 11).clip(0) * WEEK > TIME)


def task_of(folder, events, keys):
    return load_task(write_log(folder, events, f"cutoff = {CUTOFF.isoformat()}\n{keys}"))


def users_of(task, sample):
    return sorted(map(int, task.ids(sample.rows)))


def seen(events, start, end):
    return events.filter(TIME.is_between(start, end, "left"))["user_id"].unique().sort().to_list()


def moved(seconds, by):
    return pl.select(pl.from_epoch(pl.lit(seconds)).dt.offset_by(by).dt.epoch("s")).item()


@pytest.mark.parametrize(
    ("kind", "span"), [("binary", "10d"), ("regression", "1mo"), ("titles", "2w"), ("slots", "3d")]
)
def test_rows_are_the_users_seen_within_the_span_at_every_cutoff(tmp_path, events, kind, span):
    task = task_of(tmp_path, events, f'kind = "{kind}"\nactive_within = "{span}"')
    last = task.splits[-1]
    for sample in (task.test, task.train, last.train, *last.pooled, *task.pretraining_samples(9e9)):
        cutoff = END + sample.period * WEEK
        expected = seen(events, moved(cutoff, f"-{span}"), cutoff)
        if kind == "titles" and sample.period:
            expected = sorted({*expected} & {*seen(events, cutoff, cutoff + WEEK)})
        assert users_of(task, sample) == expected
    assert sorted(map(int, task.submission_ids)) == users_of(task, task.test)
    assert f"now {len(task.test.rows)} of " in "".join(task.describe())


def test_the_span_includes_its_start(tmp_path, events):
    edge = events[:2].with_columns(
        user_id=pl.Series([901, 902]), event_time=pl.Series([END - 9 * DAY, END - 9 * DAY - 1])
    )
    both = pl.concat([events, edge], how="vertical_relaxed")
    task = task_of(tmp_path, both, 'kind = "binary"\nactive_within = "9d"')
    assert users_of(task, task.test)[-1] == 901


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('active_within = "3m"', 'active_within is "3m". Expected whole days, weeks or months'),
        ('active_within = "4w"\nlabels = "a.csv"\ntest = "b.csv"', "Remove active_within"),
    ],
)
def test_a_span_that_cannot_apply_is_refused(tmp_path, events, keys, message):
    with pytest.raises(PrimetimeError, match=message):
        task_of(tmp_path, events, f'kind = "binary"\n{keys}')


def test_each_horizon_is_a_calendar_month_from_its_own_cutoff(tmp_path, events):
    task = task_of(tmp_path, events, 'kind = "regression"\ntarget = "count(*)"\nhorizon = "1mo"')
    lengths = set()
    for sample in (*task.splits[-1].pooled, task.train):
        start = END + sample.period * WEEK
        lengths.add((end := moved(start, "1mo")) - start)
        inside = events.filter(TIME.is_between(start, end, "left"))["user_id"].to_numpy()
        expected = np.bincount(inside, minlength=999)[users_of(task, sample)]
        assert task.values(sample)[:, 0].tolist() == expected.tolist()
    assert lengths == {30 * DAY, 31 * DAY}
    assert task.spec.horizon_end(datetime(2024, 3, 1)) == datetime(2024, 4, 1)
    assert task.spec.horizon_end(datetime(2024, 1, 31, 9)) == datetime(2024, 2, 29, 9)
    assert "count(*) in the 1 month after" in "".join(task.describe())


@pytest.mark.parametrize(
    ("written", "shown", "days"),
    [("10d", "10 days", 10), ("4 Weeks", "4 weeks", 28), ("12mo", "12 months", 366)],
)
def test_a_span_keeps_its_unit(written, shown, days):
    assert (str(Span.parse(written)), Span.parse(written).most_days) == (shown, days)
