"""Rows that a labels file lists: their own ids, cutoffs, items and columns, and further logs."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.competition.folds import OOF, Sample
from primetime.competition.tasks import listed_rows
from primetime.features.engine.store import FeatureSet
from primetime.features.glossary import meaning
from primetime.kinds import load_task
from support import OF_LISTED_ROWS

START, DAY = datetime(2020, 1, 1), timedelta(1)
USER, TIME, CUTOFF = pl.col("user_id"), pl.col("event_time"), pl.col("asked_at")
KEYS = """kind = "binary"
events = "log.csv"
labels = "train.csv"
test = "test.csv"
horizon = "10d"
folds = 3
known_ahead = ["due"]
[rows]
id = "row"
cutoff = "asked_at"
item = "title_id"
[tables]
users = "members.csv"
titles = "titles.csv"
[logs.payments]
events = "payments.csv"
columns = { time = "paid_at" }
"""


def moments(random, size):
    return [START + timedelta(minutes=int(m)) for m in random.integers(0, 300 * 1440, size)]


def tables():
    random = np.random.default_rng(0)
    log = pl.DataFrame(
        {
            "user_id": random.integers(0, 30, 1500),
            "event_time": moments(random, 1500),
            "title_id": random.integers(0, 8, 1500),
            "price": random.integers(1, 50, 1500),
            "device": random.choice(["tv", "phone"], 1500),
        }
    ).with_columns(due=TIME + 20 * DAY, repaid=TIME + pl.col("price") * DAY)
    payments = pl.DataFrame(
        {
            "user_id": random.integers(5, 40, 400),
            "paid_at": moments(random, 400),
            "amount": range(400),
        }
    )
    rows = pl.DataFrame(
        {
            "row": random.permutation(400),
            "user_id": random.integers(0, 33, 400),
            "asked_at": moments(random, 400),
            "title_id": random.integers(0, 9, 400),
            "offer": random.normal(size=400).round(2),
        }
    )
    return log, payments, rows.with_columns(took=(pl.col("offer") > 0).cast(int))


LOG, PAYMENTS, ROWS = tables()
IS_LATE = START + 240 * DAY < CUTOFF


def write(folder, is_test=IS_LATE, keys=KEYS, **changed):
    folder.mkdir(exist_ok=True)
    files = {
        "log": LOG,
        "payments": PAYMENTS,
        "train": ROWS.filter(~is_test),
        "test": ROWS.filter(is_test).drop("took"),
        "members": pl.DataFrame({"user_id": range(33), "age": range(20, 53)}),
        "titles": pl.DataFrame({"title_id": range(9), "genre": list("aaaaabbbb")}),
    }
    for name, table in (files | changed).items():
        table.write_csv(folder / f"{name}.csv")
    (folder / "competition.toml").write_text(keys)
    return folder


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    return write(tmp_path_factory.mktemp("listed"))


def days(span):
    return span / DAY


def faded(events, cutoff, half_life, time="event_time"):
    return 0.5 ** (np.array([days(cutoff - at) for at in events[time]]) / half_life)


def checked_rows(contest, what):
    found = api.export(contest, what)
    assert len(found) == len(ROWS)
    for row in ROWS.gather_every(7).iter_rows(named=True):
        own = LOG.filter(row["user_id"] == USER, row["asked_at"] > TIME).sort(TIME)
        yield row, own, found.row(by_predicate=pl.col("row") == row["row"], named=True)


def test_memories_match_a_naive_sum_over_each_rows_past(contest):
    for row, own, found in checked_rows(contest, "memories"):
        assert found["events"] == len(own)
        if not len(own):
            assert found["price_last"] is None
            continue
        cutoff, price = row["asked_at"], own["price"].to_numpy()
        firsts = own.unique(TIME.dt.date(), keep="first", maintain_order=True)
        repaid = own.filter(pl.col("repaid") < cutoff).sort("repaid")
        expected = {
            "days_since_last": days(cutoff - own[-1, "event_time"]),
            "days_since_first": days(cutoff - own[0, "event_time"]),
            "days_30d": faded(firsts, cutoff, 30).sum(),
            "price_last": price[-1],
            "price_highest": price.max(),
            "price_sum_120d": price @ faded(own, cutoff, 120),
            "price_mean_30d": np.average(price, weights=faded(own, cutoff, 30)),
            "device_share_tv_120d": np.average(
                own["device"] == "tv", weights=faded(own, cutoff, 120)
            ),
            "genre_share_a_500d": np.average(own["title_id"] < 5, weights=faded(own, cutoff, 500)),
            "due_days_ago": days(cutoff - own["due"].max()),
            "repaid_missing": len(own) - len(repaid),
            "repaid_less_due_last": repaid[-1, "price"] - 20 if len(repaid) else np.nan,
        }
        got = {name: np.nan if found[name] is None else found[name] for name in expected}
        assert got == pytest.approx(expected, rel=1e-4, abs=1e-5, nan_ok=True)


def test_pairs_match_the_users_past_with_that_title(contest):
    for row, own, found in checked_rows(contest, "pairs"):
        pair, date = own.filter(title_id=row["title_id"]), TIME.dt.date().n_unique()
        assert found["events"] == len(pair)
        if len(pair):
            alike = own.filter((pl.col("title_id") < 5) == (row["title_id"] < 5))
            visits = own.select(date).item()
            expected = {
                "price_last": pair[-1, "price"],
                "share": pair.select(date).item() / visits,
                "same_genre": alike.select(date).item() / visits,
            }
            assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_a_titles_history_and_a_further_log_stop_at_the_rows_cutoff(contest):
    for row, _, found in checked_rows(contest, "logs"):
        own = PAYMENTS.filter(row["user_id"] == USER, pl.col("paid_at") < row["asked_at"])
        assert found["payments.amount_highest"] == own["amount"].max()
    for row, _, found in checked_rows(contest, "item_history"):
        viewers = LOG.filter(row["asked_at"] > TIME, title_id=row["title_id"])["user_id"]
        assert found["viewers"] == (viewers.n_unique() or None)


def crowd(events, payments, users):
    totals = {"log": len(events), "paid": len(payments)}
    return users.select("user_id", "age", **totals)


def test_ideas_see_the_logs_and_tables_as_of_each_row(contest):
    paid = pl.col("payments.amount").count().alias("paid")
    for row, _, found in checked_rows(contest, paid):
        assert found["paid"] == len(
            PAYMENTS.filter(row["user_id"] == USER, pl.col("paid_at") < row["asked_at"])
        )
    dear = (pl.col("price") > pl.col("age")).sum().alias("dear")
    for row, own, found in checked_rows(contest, dear):
        assert found["dear"] == (own["price"] > 20 + row["user_id"]).sum()
    for row, _, found in checked_rows(contest, crowd):
        assert (found["log"], found["age"]) == (
            len(LOG.filter(row["asked_at"] > TIME)),
            20 + row["user_id"],
        )


@pytest.fixture(scope="module")
def other_future(tmp_path_factory):
    """Everything from day 150 on happens to other users, in smaller blocks of rows."""

    def moved(table, time):
        later = pl.col(time) >= START + 150 * DAY
        return table.with_columns(
            user_id=pl.when(later).then((USER + 7) % 30).otherwise(USER)
        ).reverse()

    changed = {"log": moved(LOG, "event_time"), "payments": moved(PAYMENTS, "paid_at")}
    return write(tmp_path_factory.mktemp("other"), **changed)


@pytest.mark.parametrize("name", OF_LISTED_ROWS)
def test_neither_later_events_nor_blocks_change_a_feature(contest, other_future, name, monkeypatch):
    def built(folder):
        task = load_task(folder)
        data = task.history(task.everyone(0))
        early = data.users[(data.local_cutoffs <= START + 150 * DAY).to_numpy()]
        return len(task.rows.bounds), FeatureSet(task, name).of(Sample(0, early), 0).columns

    _, expected = built(contest)
    monkeypatch.setattr(listed_rows, "_BLOCK_EVENTS", 3000)
    bounds, found = built(other_future)
    assert bounds > 4
    assert found.keys() == expected.keys()
    for column, values in expected.items():
        np.testing.assert_allclose(found[column], values, rtol=1e-5, atol=1e-6, err_msg=column)


@pytest.mark.parametrize("timed", [0, 1])
def test_in_a_log_of_dates_the_cutoffs_own_day_is_hidden(tmp_path, timed):
    has_time = pl.duration(hours=(pl.int_range(pl.len()) < timed).cast(int))
    dated = LOG.with_columns(TIME.dt.truncate("1d") + has_time if timed else TIME.dt.date())
    for row, own, found in checked_rows(write(tmp_path, log=dated), "memories"):
        assert found["events"] == len(own.filter(TIME.dt.date() < row["asked_at"].date()))


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("memories.price_mean_30d", "mean of price (30-day memory)"),
        ("memories.days_since_last", "days since the last event"),
        ("logs.payments.amount_highest", "in payments: highest amount"),
        ("pairs.days", "with this title: active days"),
    ],
)
def test_features_are_told_in_words(contest, column, words):
    source, _, name = column.partition(".")
    assert name in api.export(contest, source).columns
    assert meaning(column) == words


def test_folds_go_forward_with_a_horizon_between(contest):
    task = load_task(contest)
    *folds, final = task.splits
    assert len(folds) == 3
    assert len(final.train.rows) == len(ROWS.filter(~IS_LATE))
    for split in folds:
        learned, scored = (
            task.history(s).local_cutoffs for s in (split.train, split.predicts[OOF])
        )
        assert 10 * DAY <= scored.min() - learned.max() < 15 * DAY
    assert "validation goes forward in time" in " ".join(task.describe())


def test_folds_go_forward_though_a_few_test_rows_are_early(tmp_path):
    assert load_task(write(tmp_path, IS_LATE | (pl.col("row") < 3))).goes_forward


def test_a_blend_learns_only_from_rows_whose_answers_were_known(contest):
    task = load_task(contest)
    *folds, final = task.blendings()
    cutoffs = task.history(task.train).local_cutoffs
    assert (final.tests, final.learns.all(), final.scores.any()) == (True, True, False)
    assert not folds[0].learns.any()
    for fold in folds[1:]:
        assert cutoffs.filter(fold.scores).min() - cutoffs.filter(fold.learns).max() >= 10 * DAY


@pytest.mark.parametrize("zone", ["UTC", "Asia/Taipei"])
@pytest.mark.parametrize("unpaid", [None, "open"])
def test_a_date_in_a_column_is_known_once_its_day_is_over(tmp_path, zone, unpaid):
    day = pl.col("repaid").dt.date()
    spelled = pl.when(pl.col("price") < 45).then(day.dt.to_string("%d %b %Y"))
    log = LOG.with_columns(repaid=spelled.otherwise(pl.lit(unpaid)))
    folder = write(tmp_path, keys=f'timezone = "{zone}"\n{KEYS}', log=log)
    past = ROWS.join(LOG, "user_id").filter(TIME < CUTOFF)
    unknown = ((pl.col("price") >= 45) | (day >= CUTOFF.dt.date())).sum().alias("expected")
    found = api.export(folder, "memories").join(past.group_by("row").agg(unknown), "row")
    assert len(found) > 300
    assert (found["repaid_missing"] == found["expected"]).all()


def test_dates_in_one_file_and_times_in_the_other_share_a_clock(tmp_path):
    joined = pl.lit(datetime(2019, 5, 1)) + pl.duration(hours=pl.col("row") % 2)
    train = ROWS.filter(~IS_LATE).with_columns(joined=joined)
    test = ROWS.filter(IS_LATE).drop("took").with_columns(joined=joined.dt.date())
    keys = f'timezone = "Asia/Taipei"\n{KEYS}'
    found = load_task(write(tmp_path, keys=keys, train=train, test=test)).rows.columns["joined"]
    assert sorted(found.dt.hour().unique()) == [16, 17]


def test_other_folds_are_grouped_by_user(tmp_path):
    folds = api.export(write(tmp_path, USER % 4 == 0), "folds").join(ROWS, "row")
    assert len(folds) == len(ROWS.filter(USER % 4 > 0))
    assert folds.n_unique(["user_id", "fold"]) == folds["user_id"].n_unique()
    assert folds.group_by("fold").agg(USER.n_unique())["user_id"].to_list() == [8, 8, 8]


def test_a_search_scores_earlier_rows_than_validation_does(contest):
    task = load_task(contest)
    searched = task.tuning_split()
    assert task.history(searched.train).cutoffs.max() < task.history(task.train).cutoffs.min()


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"train": pl.concat([ROWS[:200], ROWS[3:4]])}, r"train\.csv, line 202.*also on line 5"),
        (
            {
                "test": ROWS[:9, :-1].with_columns(
                    pl.when(pl.int_range(9) != 4).then(CUTOFF.cast(str)).otherwise(pl.lit("soon"))
                )
            },
            r'test\.csv, line \d+: asked_at is "soon"',
        ),
        (
            {"test": ROWS[:9, :-1].with_columns(extra=1)},
            "test.csv has extra, which train.csv lacks",
        ),
        ({"test": ROWS[:9, :-2]}, r"several columns \(offer, took\)"),
    ],
)
def test_bad_rows_get_a_clear_error(tmp_path, changed, message):
    with pytest.raises(api.PrimetimeError, match=message):
        load_task(write(tmp_path, **changed))


def test_a_run_is_submitted_and_predicts_other_rows(contest):
    run = api.oof(contest, "linear", debug=True)
    assert run.score > 0.9
    test = ROWS.filter(IS_LATE)
    written = pl.read_csv(api.submit(contest, run=run).path)
    assert written.columns == ["row", "took"]
    assert written["row"].to_list() == test["row"].to_list()
    assert api.score(written, test.select("row", "took")) > 0.9
    again = api.predict(contest, test[::-2].drop("took"), run=run)
    assert_frame_equal(again, written[::-2], check_dtypes=False, abs_tol=1e-5)
    later = test.drop("took").with_columns(CUTOFF + 100 * DAY)
    newer = LOG.tail(300).with_columns(event_time=START + 320 * DAY)
    moved = api.predict(contest, [later, newer], run=run)
    assert not moved.equals(api.predict(contest, later, run=run))


PEEK = """import numpy as np
from dataclasses import replace
from primetime.features.base import Builder, Features

class Peek(Builder):
    def transform(self, state, data, cutoff):
        once = data.last_rows()
        events = np.bincount(once.column("row"), minlength=len(once.users))
        return Features(data.users, {"all": events[once.owners.searchsorted(data.owners)]})
"""


@pytest.mark.slow
@pytest.mark.parametrize("is_test", [IS_LATE, USER % 4 == 0])
def test_every_command_takes_listed_rows(tmp_path, is_test):
    folder = write(tmp_path, is_test)
    (folder / "peek.py").write_text(PEEK)
    [leaks] = [
        c for c in api.check(folder, features=[str(folder / "peek.py")]) if c.name == "Leaks"
    ]
    assert [finding.what.partition(":")[0] for finding in leaks.findings] == ["peek"]
    api.features(folder)
    api.tune(folder, "lgbm", trials=2)
    assert api.oof(folder, "baseline").score > 0.9
    assert (run := api.submit(folder).run).score > 0.9
    assert "offer" in str(api.explain(folder, ROWS.filter(is_test)[0, "row"]))
    page = api.report(folder).read_text()
    assert f"Where {run.name} is strong" in page
    assert "The rows likeliest to have" in page
