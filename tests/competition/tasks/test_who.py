"""Who the rows are, and how long their horizons last, against plain filters on the events."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from primetime import api
from primetime.competition.predictions import Predictions
from primetime.competition.spans import Span
from primetime.competition.tasks.likeness import limits_of
from primetime.kinds import load_task
from primetime.models.training.finding import named_run
from primetime.models.training.runs import Origin
from primetime.models.training.storing import save_run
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
    assert "count(*) in the month after" in "".join(task.describe())


@pytest.mark.parametrize(
    ("written", "shown", "days"),
    [("10d", "10 days", 10), ("4 Weeks", "4 weeks", 28), ("12mo", "12 months", 366)],
)
def test_a_span_keeps_its_unit(written, shown, days):
    assert (str(Span.parse(written)), Span.parse(written).most_days) == (shown, days)


def sampled(folder, events, users, keys='kind = "binary"\nhorizon = "2w"'):
    pl.DataFrame({"user_id": users, "churn": 0}).write_csv(folder / "sample.csv")
    return task_of(folder, events, f'sample = "sample.csv"\n{keys}')


def recent(events, cutoff):
    return seen(events, cutoff - 4 * WEEK, cutoff)


def lapsed(events, cutoff):
    return sorted({*seen(events, 0, cutoff)} - {*seen(events, cutoff - 4 * DAY, cutoff)})


def heavy(events, cutoff):
    counts = events.filter(cutoff > TIME).group_by("user_id").len()
    return counts.filter(pl.col("len") >= 40)["user_id"].sort().to_list()


@pytest.mark.parametrize("rule", [recent, lapsed, heavy])
def test_the_samples_rule_picks_the_scored_users_at_their_own_cutoff(tmp_path, events, rule):
    task = sampled(tmp_path, events, rule(events, END))
    scored, expected = {*users_of(task, task.train)}, {*rule(events, END - 2 * WEEK)}
    # The sample shows a limit only as far as its users reach.
    assert len(scored ^ expected) <= 0.03 * len(expected) < len(scored ^ {*rule(events, END)})
    assert f"scores are of those like them: {len(scored)} of " in "".join(task.describe())
    assert users_of(task, task.splits[0].train) == seen(events, 0, END - 4 * WEEK)


def test_a_few_strays_in_the_sample_do_not_hide_its_rule(tmp_path, events):
    task = sampled(tmp_path, events, [*recent(events, END), 23])
    assert [limit.trait for limit in task.sample_limits] == ["days since the last event"]


def test_a_random_sample_narrows_nothing(tmp_path, events):
    task = sampled(tmp_path, events, seen(events, 0, END)[::5])
    assert users_of(task, task.train) == seen(events, 0, END - 2 * WEEK)
    data, random = task.history(task.known(0)), np.random.default_rng(0)
    for share in np.linspace(0.02, 0.98, 50):
        assert not limits_of(data, random.random(len(data.users)) < share)


def test_labelled_users_unlike_the_sample_are_learned_from_but_not_scored(tmp_path, events):
    labelled = [user for user in seen(events, 0, END) if user // 24 % 2]
    pl.DataFrame({"user_id": labelled}).with_columns(y=USER % 2).write_csv(tmp_path / "y.csv")
    users = sorted({*recent(events, END)} - {*labelled})
    task = sampled(tmp_path, events, users, 'kind = "binary"\nlabels = "y.csv"')
    assert {*users_of(task, task.train)} <= {*recent(events, END)}
    assert sorted({user for s in task.splits for user in users_of(task, s.train)}) == labelled
    for fold, split in enumerate(task.splits):
        assert not np.isin(task.train.rows[task.folds == fold], split.train.rows).any()


@pytest.mark.slow
def test_runs_that_were_scored_on_everyone_are_scored_again(tmp_path, events):
    task = sampled(tmp_path, events, recent(events, END))
    whole = task.unnarrowed
    backtest = Predictions(whole.ids(whole.train.rows), whole.silence(whole.train)[:, None] / 99)
    test = Predictions(whole.ids(whole.test.rows), np.zeros((len(whole.test.rows), 1)))
    origin = Origin("added", {}, {}, [], 0, {})
    old = save_run(whole, "old", origin, {"backtest": backtest, "test": test})
    expected = roc_auc_score(task.labels, task.silence(task.train))
    assert [entry.name for entry in api.leaderboard(tmp_path)] == ["old"]
    assert named_run(task, "old").score == pytest.approx(expected) != old.score


def test_a_churn_list_of_the_long_gone_gets_a_hint(tmp_path, events):
    keys = 'kind = "binary"\nhorizon = "1w"'
    few_stay = events.filter((USER % 24 > 7) | (USER < 24))
    assert 'active_within = "2 weeks"' in "".join(
        task_of(tmp_path / "a", few_stay, keys).describe()
    )
    assert "active_within" not in "".join(task_of(tmp_path / "b", events, keys).describe())
