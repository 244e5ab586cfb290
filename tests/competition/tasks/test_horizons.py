"""Targets, splits and metrics of binary, regression and titles, against naive versions."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as reference

from primetime import api
from primetime.competition.answers.one_value import Number, YesOrNo
from primetime.competition.reading.answers import joined_titles, split_titles
from primetime.kinds import load_task
from support import CUTOFF, DAY, END, WEEK, random_events, write_log

TIME, USER = pl.col("event_time"), pl.col("user_id")


@pytest.fixture(scope="module")
def events():
    """Each user leaves in a week of their own."""
    rows = random_events(users=80, weeks=10).filter(TIME < END - (USER % 12 - 3) * WEEK)
    return rows.with_columns(Price=pl.col("title_id") * 0.5)


def competition(folder, events, kind, keys=""):
    keys = keys if "horizon" in keys else f'horizon = "2w"\n{keys}'
    return write_log(folder, events, f'kind = "{kind}"\ncutoff = {CUTOFF.isoformat()}\n{keys}')


@pytest.mark.parametrize(
    ("kind", "target", "naive"),
    [
        ("binary", "churn", lambda rows: not len(rows)),
        ("binary", "COUNT(*) >= 3", lambda rows: len(rows) >= 3),
        ("binary", "sum(price) < 20", lambda rows: rows["Price"].sum() < 20),
        ("regression", "active_days", lambda rows: (rows["event_time"] // DAY).n_unique()),
        ("regression", "sum(played_duration)", lambda rows: rows["played_duration"].sum()),
        ("regression", "count(distinct title_id)", lambda rows: rows["title_id"].n_unique()),
    ],
)
def test_targets_match_a_loop_over_users(tmp_path, events, kind, target, naive):
    folder = competition(tmp_path, events, kind, f'target = "{target}"\nhorizon = "10d"')
    start = END - 2 * WEEK
    inside = events.filter(TIME.is_between(start, start + 10 * DAY, "left"))
    users = events.filter(start > TIME)["user_id"].unique().sort()
    expected = [(user, float(naive(inside.filter(user_id=user)))) for user in users]
    labels = api.export(folder, "labels")
    assert labels.columns == ["user_id", target]
    assert labels.rows() == expected


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("sum(app = 'web (old)') - sum(app like 'tv :)%')", -1),
        ("sum(price) filter (where app in ('web (old)', 'x')) + sum(price)", 8),
        ("sum(app <> 'sum(x)')", 3),
    ],
)
def test_sums_take_quoted_text_and_may_fall_below_zero(tmp_path, events, target, expected):
    horizon = events.filter(TIME >= END - 2 * WEEK, TIME < END)
    user = horizon["user_id"].mode().min()
    own = horizon.filter(user_id=user)[:3].with_columns(
        Price=2.0, app=pl.Series(["web (old)", "tv :)", "tv :)"])
    )
    rest = events.filter((user != USER) | (TIME < END - 2 * WEEK)).with_columns(app=pl.lit("x"))
    folder = competition(tmp_path, pl.concat([rest, own]), "regression", f'target = "{target}"')
    assert api.export(folder, "labels").filter(user_id=user)[0, 1] == expected


@pytest.mark.parametrize("unit", ["ms", "us"])
def test_durations_come_back_exactly_in_their_own_unit(tmp_path, events, unit):
    played = (pl.int_range(pl.len()) * 7 + 519_838) * {"ms": 1, "us": 1000}[unit]
    events = events.filter(TIME < END).with_columns(played_duration=played)
    keys = f'duration_unit = "{unit}"\ntarget = "sum(played_duration)"\nmetric = "rmsle"'
    folder = competition(tmp_path, events, "regression", keys)
    assert set(api.export(folder, "events")["played_duration"]) == set(events["played_duration"])
    total = events.filter(TIME >= END - 2 * WEEK)["played_duration"].sum()
    labels = api.export(folder, "labels").to_series(1)
    assert (labels % 1 == 0).all()
    assert labels.sum() == total


def test_labels_are_read_again_for_another_kind(tmp_path, events):
    competition(tmp_path, events, "regression", 'labels = "labels.csv"')
    (tmp_path / "labels.csv").write_text("user_id,y\n" + "".join(f"{n},{n}\n" for n in range(20)))
    load_task(tmp_path)
    with pytest.raises(api.PrimetimeError, match=r"labels\.csv, line 4.*Expected 0 or 1"):
        load_task(competition(tmp_path, events, "binary", 'labels = "labels.csv"'))


def test_a_list_of_titles_is_not_read_as_a_number(tmp_path):
    (tmp_path / "labels.csv").write_text("user_id,y\n1,1 620\n2,1 6 20\n")
    with pytest.raises(api.PrimetimeError, match=r'line 3.*set kind = "titles"'):
        Number().read(tmp_path / "labels.csv", "labels")


@pytest.mark.parametrize(
    ("listed", "watched"), [("101 102 103 104 105", "102"), ("001 002", "2"), ("1 2", "2")]
)
def test_lists_of_numbers_are_scored_as_titles(tmp_path, listed, watched):
    files = tmp_path / "lists.csv", tmp_path / "answers.csv"
    for file, titles in zip(files, (listed, watched), strict=True):
        file.write_text(f"user_id,titles\n1,{titles}\n")
    own = tmp_path / "hits.py"
    own.write_text("def hits(truth, lists):\n    return len(set(truth[0]) & set(lists[0]))\n")
    assert api.score(*files) == 0.5
    assert api.score(*files, metric=str(own)) == 1


def test_no_training_horizon_reaches_into_the_one_that_is_predicted(tmp_path, events):
    backtest, final = load_task(competition(tmp_path, events, "binary")).splits
    assert [s.period for s in (*backtest.pooled, backtest.train)] == list(range(-9, -3))
    assert backtest.predicts["backtest"].period == -2
    assert [s.period for s in (*final.pooled, final.train)] == list(range(-9, -1))


def test_a_horizon_with_an_outage_gives_no_labels(tmp_path):
    down = TIME.is_between(END - 5 * WEEK + DAY, END - 5 * WEEK + 4 * DAY)
    events = random_events(users=80, weeks=10).filter(~down)
    final = load_task(competition(tmp_path, events, "regression")).splits[-1]
    assert [sample.period for sample in final.pooled] == [-9, -8, -7, -4, -3]


def test_without_a_cutoff_the_horizon_begins_where_the_log_ends(tmp_path, events):
    midnight = END - 3600
    task = load_task(write_log(tmp_path, events.filter(midnight > TIME), 'kind = "binary"'))
    assert task.calendar.cutoff == CUTOFF - timedelta(hours=1)


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("binary", 'horizon = "5w"', 'too long for 10 weeks of log.*horizon = "4w"'),
        ("binary", "horizon = 28", 'horizon is "28". Expected whole days, weeks or months'),
        ("binary", 'target = "count(*) >= 0"', "is 1 for all 80 users.*one class"),
        ("binary", 'target = "count(*)"', 'set kind = "regression"'),
        ("regression", 'target = "sum(prise)"', 'Unknown column "prise". Did you mean "Price"'),
        ("regression", 'target = "price"', "not one number for each user"),
        ("regression", 'target = "sum(price"', "cannot be computed"),
        ("regression", 'metric = "auc"', "does not suit.*rmse, mae, rmsle"),
        ("titles", 'metric = "rmse"', "does not suit.*map@K"),
        ("titles", 'target = "churn"', "Remove target"),
    ],
)
def test_bad_keys_are_named(tmp_path, events, kind, keys, message):
    with pytest.raises(api.PrimetimeError, match=message):
        load_task(competition(tmp_path, events, kind, keys))


def test_labels_of_a_horizon_inside_the_history_are_refused(tmp_path, events):
    api.export(competition(tmp_path, events, "regression"), "labels", out=tmp_path / "labels.csv")
    (tmp_path / "sample.csv").write_text("user_id\n1\n")
    keys = 'labels = "labels.csv"\nsample = "sample.csv"\ntarget = "active_days"'
    with pytest.raises(api.PrimetimeError, match=r"see the answers\. Set cutoff = 2022-09-03"):
        load_task(competition(tmp_path, events, "regression", keys))


def test_a_team_brings_its_own_folds(tmp_path, events):
    folds = pl.DataFrame({"user_id": range(80)}).with_columns(kfold=USER // 30 + 1)
    competition(tmp_path, events, "binary", 'folds = "folds.csv"')
    folds.reverse().write_csv(tmp_path / "folds.csv")
    assert api.export(tmp_path, "folds")["fold"].to_list() == [user // 30 for user in range(80)]
    folds[1:].write_csv(tmp_path / "folds.csv")
    with pytest.raises(api.PrimetimeError, match=r"folds\.csv lacks 1 of the ids"):
        api.export(tmp_path, "folds")


@pytest.mark.parametrize(
    ("name", "answers", "naive"),
    [
        ("average_precision", YesOrNo(), reference.average_precision_score),
        ("LogLoss", YesOrNo(), reference.log_loss),
        ("mae", Number(), reference.mean_absolute_error),
    ],
)
def test_metrics_match_scikit_learn(tmp_path, name, answers, naive):
    random = np.random.default_rng(0)
    predicted = random.integers(1, 20, (300, 1)) / 20
    truth = (random.random((300, 1)) < predicted).astype(int)
    metric = answers.metric(name, tmp_path, None)
    assert metric.score(truth, predicted) == pytest.approx(naive(truth, predicted))
    low, high = np.quantile(metric.resampled(truth, predicted), [0.025, 0.975])
    assert low < metric.score(truth, predicted) < high < low + 0.2


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("map@2", (1 / 2 / 2 + 0) / 2),
        ("map@12", ((1 / 2 + 2 / 3) / 3 + 0) / 2),
        ("recall@3", (2 / 3 + 0) / 2),
        ("ndcg@2", 1 / np.log2(3) / (1 + 1 / np.log2(3)) / 2),
    ],
)
def test_lists_are_scored_over_the_users_who_watched(tmp_path, metric, expected):
    (tmp_path / "answers.csv").write_text("user_id,titles\n1,a b c\n2,\n3,z\n")
    (tmp_path / "lists.csv").write_text("user_id,titles\n3,a\n2,a\n1,x a a c\n")
    found = api.score(tmp_path / "lists.csv", tmp_path / "answers.csv", metric=metric)
    assert found == pytest.approx(expected)


def test_any_title_survives_a_list():
    titles = ["My Love", "100%", "a%20b", '12" mix', "=SUM(A1)", "-7", "鬼怪\u3000二"]
    assert len(joined_titles(titles).split()) == len(titles)
    assert split_titles(pl.Series([joined_titles(titles)])).to_list() == [titles]
    assert joined_titles(["100%", "-7", "=1"]) == "100% -7 %3D1"
