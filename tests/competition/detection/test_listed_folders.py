"""`init` proposes the keys for the usual Kaggle folder, in the shapes that past contests had."""

import json
import re
import tomllib
from datetime import datetime

import polars as pl
import pytest

from primetime import api
from primetime.kinds import load_task

N = pl.int_range(pl.len())
DAY = pl.lit(datetime(2024, 1, 1)) + pl.duration(days=N // 5, minutes=N)


def table(rows, **columns):
    return pl.select(pl.int_range(rows)).select(**columns)


def write(folder, **tables):
    for name, rows in tables.items():
        rows.write_csv(folder / f"{name}.csv")


def contest(folder, rows, **tables):
    """Split 40 rows, whose first column is the id and whose last is the answer."""
    sample = rows[30:].select(pl.first(), pl.lit(0.5).alias(rows.columns[-1]))
    usual = {"train": rows[:30], "test": rows[30:, :-1], "sample_submission": sample}
    write(folder, **usual | tables)


def plays(**more):
    return table(400, user_id=N % 40, event_time=DAY, **more)


def proposed(folder, **picks):
    """Run `init` until no choice is left. Return its keys, and each choice's candidates."""
    path, offered = folder / "competition.toml", {}

    def pick(found):
        offered[found[1]] = list(map(json.loads, re.findall(r'#   (\[.*?\]|".*?"):', found[2])))
        return f"{found[1]} = {json.dumps(picks[found[1]])}\n"

    while True:
        try:
            keys = tomllib.loads(api.init(folder).read_text())
        except api.PrimetimeError as error:
            if "PICK ONE" not in str(error):
                raise
            path.write_text(re.sub(r'(\w+) = "PICK ONE"\n((?:#   .*\n)+)', pick, path.read_text()))
        else:
            assert offered.keys() == picks.keys()
            return keys, offered


def test_own_cutoffs_several_logs_and_a_table(tmp_path):
    old = DAY - pl.duration(days=20_000)
    contest(
        tmp_path,
        table(40, row_id=N, driverId=N % 20, cutoff=old, out=N % 2),
        results=table(400, driverId=N % 20, date=old, laps=N % 7),
        standings=table(100, driverId=N % 20, day=old),
        drivers=table(20, driverId=N, team=N % 3),
    )
    keys, offered = proposed(tmp_path, events=["results.csv"])
    assert offered == {"events": [["results.csv"], ["standings.csv"]]}
    assert "from about 1969-03-30 to 1969-04-04" in (tmp_path / "competition.toml").read_text()
    assert keys == {
        **{"kind": "binary", "timezone": "UTC", "horizon": "4w", "events": ["results.csv"]},
        **{"labels": "train.csv", "test": "test.csv", "sample": "sample_submission.csv"},
        "rows": {"id": "row_id", "answer": "out", "cutoff": "cutoff"},
        "columns": {"user": "driverId", "time": "date"},
        "tables": {"users": ["drivers.csv"]},
        "logs": {"standings": {"events": ["standings.csv"], "columns": {"time": "day"}}},
    }


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ({"signed_up": DAY}, ["signed_up", ""]),
        ({"cutoff": DAY, "applied": DAY}, ["cutoff", "applied", ""]),
        ({"first_active": DAY.dt.to_string("%Y-%m")}, ["first_active", ""]),
        ({"week": N % 5}, ["week", ""]),
    ],
)
def test_only_the_user_passes_over_a_date_of_the_rows(tmp_path, dates, expected):
    contest(tmp_path, table(40, user_id=N, **dates, left=N % 2), plays=plays())
    assert proposed(tmp_path, cutoff="")[1] == {"cutoff": expected}


def test_a_date_that_only_the_labels_have_is_not_just_ignored(tmp_path):
    rows = table(40, user_id=N, seen=DAY, left=N % 2)
    contest(tmp_path, rows, plays=plays(), test=rows[30:, :1])
    keys, offered = proposed(tmp_path, cutoff="")
    assert (offered, keys["ignore"]) == ({"cutoff": ["seen", ""]}, ["seen"])


def test_cutoffs_in_a_log_of_the_rows_are_not_passed_over(tmp_path):
    orders = table(400, order_id=N, user_id=N % 40, event_time=DAY)
    contest(tmp_path, table(40, order_id=N, user_id=N, again=N % 2), orders=orders)
    assert proposed(tmp_path, user="user_id", cutoff="")[1]["cutoff"] == [""]


def failure_of_a_fresh_init(folder):
    (folder / "competition.toml").unlink(missing_ok=True)
    with pytest.raises(api.PrimetimeError) as error:
        api.init(folder)
    return str(error.value)


@pytest.mark.parametrize(
    ("answer", "picks", "kind"),
    [
        (N % 2 == 0, {}, "binary"),
        (N / 7, {}, "regression"),
        (N % 3, {"kind": "regression"}, "regression"),
        (
            pl.when(N % 3 > 0).then(pl.lit("Good")).otherwise(pl.lit('B"')),
            {"positive": 'B"'},
            "binary",
        ),
    ],
)
def test_the_kind_comes_from_the_labels(tmp_path, answer, picks, kind):
    contest(tmp_path, table(40, user_id=N, y=answer), plays=plays())
    assert proposed(tmp_path, **picks)[0]["kind"] == kind


def test_a_column_for_each_class(tmp_path):
    sample = table(10, user_id=N + 30, **{str(code): 0.3 for code in range(3)})
    contest(tmp_path, table(40, user_id=N, age=N % 3), plays=plays(), sample_submission=sample)
    assert proposed(tmp_path)[0]["kind"] == "classes"


def test_rival_users_are_listed(tmp_path):
    rows = table(40, card=N, shop=N % 4, y=N % 2)
    contest(tmp_path, rows, log=table(400, card=N % 40, shop=N % 4, time=DAY))
    assert proposed(tmp_path, user="card")[1] == {"user": ["card", "shop"]}


def test_a_table_of_the_answers_is_not_used(tmp_path):
    rows = table(40, user_id=N, y=N % 2)
    contest(tmp_path, rows, plays=plays(), answers=rows[30:])
    assert "tables" not in proposed(tmp_path)[0]
    assert "# Not used: answers.csv" in (tmp_path / "competition.toml").read_text()


def test_kdd_cup_2015(tmp_path):
    log = table(400, enrollment_id=N % 40, time=DAY, event=N % 3, object=N % 90)
    people = table(40, enrollment_id=N, username=N % 25, course_id=N % 4)
    train = pl.col("enrollment_id") < 30
    write(tmp_path, log_train=log.filter(train), log_test=log.filter(~train))
    write(tmp_path, enrollment_train=people[:30], enrollment_test=people[30:])
    write(tmp_path, date=table(4, course_id=N, to=DAY))
    truth = table(40, enrollment_id=N, dropout=N % 2)
    truth[:30].write_csv(tmp_path / "truth_train.csv", include_header=False)
    truth[30:].write_csv(tmp_path / "sampleSubmission.csv", include_header=False)
    assert "a first line of names" in failure_of_a_fresh_init(tmp_path)
    write(tmp_path, truth_train=truth[:30], sampleSubmission=truth[30:])
    keys, _ = proposed(tmp_path, cutoff="")
    assert (keys["labels"], keys["events"]) == (
        "truth_train.csv",
        ["log_test.csv", "log_train.csv"],
    )
    assert keys["tables"] == {"users": ["enrollment_test.csv", "enrollment_train.csv"]}
    assert len(load_task(tmp_path).test.rows) == 10


def test_kkbox_churn(tmp_path):
    rows, day = table(40, msno=N, is_churn=N % 2), DAY.dt.to_string("%Y%m%d")
    write(tmp_path, train=rows[:30], train_v2=rows[:30], sample_submission_zero=rows[30:])
    logs = table(400, msno=N % 40, date=day, num_25=N % 9)
    paid = table(80, msno=N % 40, transaction_date=day, membership_expire_date=day)
    write(tmp_path, user_logs=logs[:200], user_logs_v2=logs[200:], transactions=paid)
    write(tmp_path, members_v3=table(40, msno=N, city=N % 5))
    both = ["user_logs.csv", "user_logs_v2.csv"]
    keys, offered = proposed(tmp_path, labels="train_v2.csv", events=both)
    assert offered == {
        "labels": ["train.csv", "train_v2.csv"],
        "events": [both, ["transactions.csv"]],
    }
    assert keys["logs"]["transactions"]["columns"] == {"time": "transaction_date"}
    assert keys["tables"] == {"users": ["members_v3.csv"]}
    assert len(load_task(tmp_path).test.rows) == 10


def test_kkbox_music_needs_a_log_and_ids(tmp_path):
    rows = table(40, id=N, msno=N % 20, song_id=N % 7, target=N % 2)
    contest(tmp_path, rows, train=rows[:30, 1:], songs=table(7, song_id=N, genre=N % 2))
    assert "but no log" in failure_of_a_fresh_init(tmp_path)
    write(tmp_path, listens=table(400, msno=N % 20, song_id=N % 7, ts=DAY))
    assert 'train.csv needs an answer and "id"' in failure_of_a_fresh_init(tmp_path)
    write(tmp_path, train=rows[:30])
    keys, _ = proposed(tmp_path)
    assert keys["rows"] == {"id": "id", "answer": "target", "item": "song_id"}
    assert (keys["columns"]["item"], keys["tables"]) == ("song_id", {"titles": ["songs.csv"]})


def test_elo(tmp_path):
    bought = table(400, card_id=N % 40, merchant_id=N % 9, purchase_date=DAY)
    contest(
        tmp_path,
        table(40, card_id=N, first_active_month=DAY.dt.to_string("%Y-%m"), target=N / 7),
        historical_transactions=bought.filter(N % 7 > 0),
        new_merchant_transactions=bought.filter(N % 7 == 0),
        merchants=table(9, merchant_id=N, city=N % 2),
    )
    old, new = "historical_transactions.csv", "new_merchant_transactions.csv"
    keys, offered = proposed(tmp_path, events=[old], cutoff="")
    assert offered["events"] == [[old], [new], [old, new]]
    assert (keys["kind"], list(keys["logs"])) == ("regression", ["new_merchant_transactions"])
    assert (keys["columns"]["item"], keys["tables"]) == (
        "merchant_id",
        {"titles": ["merchants.csv"]},
    )
    assert len(load_task(tmp_path).test.rows) == 10


def test_instacart_has_no_times(tmp_path):
    write(
        tmp_path,
        order_products__train=table(90, order_id=N % 30, product_id=N % 7, reordered=N % 2),
        orders=table(400, order_id=N, user_id=N % 40, days_since_prior_order=N % 9),
        sample_submission=table(10, order_id=N + 30, products=pl.lit("1 2")),
    )
    assert "no column of users with a column of times" in failure_of_a_fresh_init(tmp_path)


def test_a_log_with_labels_for_slots_stays_a_plain_log(tmp_path):
    slots = table(40, user_id=N, time_slot_0=N % 2, time_slot_1=N % 2)
    write(tmp_path, plays=plays(), labels=slots[:30], sample=slots[30:])
    assert proposed(tmp_path)[0]["kind"] == "slots"


def test_frames_for_rows_and_further_logs(tmp_path):
    rows = table(40, row=N, user_id=N, at=DAY + pl.duration(days=30), y=N % 2)
    paid = table(80, user_id=N % 40, paid_at=DAY)
    path = api.init(
        tmp_path,
        kind="binary",
        events=plays(),
        labels=rows[:30],
        test=rows[30:, :-1],
        rows={"id": "row", "cutoff": "at"},
        logs={"test": plays(), "paid": {"events": paid, "columns": {"time": "paid_at"}}},
    )
    assert tomllib.loads(path.read_text())["logs"] == {
        "test": "log-test.parquet",
        "paid": {"events": "log-paid.parquet", "columns": {"time": "paid_at"}},
    }
    assert len(load_task(tmp_path).test.rows) == 10
