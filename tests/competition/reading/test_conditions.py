"""`where` gives what a file with only those rows would."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.competition.reading.logs import read_log
from primetime.competition.spec import Spec
from primetime.kinds import load_task
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from support import CUTOFF, random_events, write_log

ROWS = """user_id,event_time,Event Type,price,invoice,paid,coupon
1,2024-03-01 10:00,purchase,9,500,true,
2,2024-03-02 10:00,purchase,12.5,501,false,
,2024-03-03 10:00,view,,502,false,

user_id,event_time,Event Type,price,invoice,paid,coupon
4,2024-03-04 23:30,refund,-9,503,true,
5,2024-03-05 10:00,,100,504,true,
"""


def users(folder, where, name="log.csv", **keys):
    if not (path := folder / name).exists():
        path.write_text(ROWS)
    spec = Spec(events=name, where=where, **keys)
    return sorted(map(int, read_log(path, spec, Cache(folder / "cache")).distinct("user")))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("event_type = 'purchase'", [1, 2]),
        ("\"Event Type\" <> 'view'", [1, 2, 4]),
        ("PRICE > 10", [2, 5]),
        ("invoice not like '%2' and price < 10", [1, 4]),
        ("paid and user_id in (1, 2, 5)", [1, 5]),
        ("event_time >= '2024-03-04 23:00' -- on the competition's clock", [4, 5]),
        ("coupon = 'x' or user_id = 2", [2]),
    ],
)
def test_only_rows_that_meet_it_are_read_or_checked(tmp_path, where, expected):
    assert users(tmp_path, where, timezone="Asia/Taipei") == expected


@pytest.mark.parametrize("write", ["write_parquet", "write_ndjson", "write_json"])
def test_every_format_is_filtered(tmp_path, write):
    table = pl.DataFrame({"user_id": [1, 2, 3], "event_time": 1_700_000_000, "n": [5, 0, 7]})
    getattr(table, write)(tmp_path / "log")
    assert users(tmp_path, "n > 0", "log") == [1, 3]
    assert users(tmp_path, "n > 5", "log") == [3]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("price >", 'where is "price >" in competition.toml. That cannot be computed'),
        ('event_type = "purchase"', 'no column "purchase" among .* single quotes'),
        ("event_type = 'Purchase'", "No row meets it. event_type holds 'purchase', 'refund'"),
        ("price", "not true or false"),
        ("price > '10'", "cannot compare string with numeric"),
        ("event_time > 20240302", "event_time holds times"),
        ("price > avg(price)", "the row's own cells"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(tmp_path, where, message):
    with pytest.raises(PrimetimeError, match=message):
        users(tmp_path, where)


def test_each_log_is_what_its_own_condition_leaves(tmp_path):
    events = random_events(users=30, weeks=6).with_columns(price=pl.col("title_id") % 5)
    keys = f'kind = "binary"\nhorizon = "1w"\ncutoff = {CUTOFF.isoformat()}\n'
    logs = '[logs.free]\nevents = "log.csv"\nwhere = "price = 0"\n[logs.all]\nevents = "log.csv"'
    whole = write_log(tmp_path / "whole", events, f'{keys}where = "price > 1"\n{logs}')
    part = write_log(tmp_path / "part", events.filter(pl.col("price") > 1), keys)
    for what in ("events", "labels"):
        assert_frame_equal(api.export(whole, what), api.export(part, what))
    task = load_task(whole)
    further = task.history(task.test).logs
    prices = {name: {*log.log("price")["price"]} for name, log in further.items()}
    assert prices == {"free": {0}, "all": {0, 1, 2, 3, 4}}
    assert f"Left out {(events['price'] <= 1).sum():,} rows by where" in "".join(task.describe())
    spec = whole / "competition.toml"
    spec.write_text(spec.read_text().replace("price > 1", "price > 2"))
    assert api.export(whole, "events")["price"].min() == 3
    assert load_task(whole).events_key != task.events_key
