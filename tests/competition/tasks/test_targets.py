"""SQL targets: what has no value, and columns that are not quite numbers."""

import polars as pl
import pytest

from primetime import api
from support import CUTOFF, DAY, END, WEEK, random_events, write_log

USER, TIME = pl.col("user_id"), pl.col("event_time")
# In the horizon, user 1 has no events, 2 pays 60 for 2 units, 3 pays 30 for none, and 4 nothing.
OWN = pl.DataFrame(
    [(2, 20.0, 1), (2, 40.0, 1), (3, 30.0, 0), (4, 0.0, 0)],
    ["user_id", "price", "units"],
    orient="row",
)


def shop(folder, target, spoiled=None):
    rest = random_events(users=40, weeks=8).select(
        USER.rank("dense").cast(int), TIME, price=pl.col("title_id") % 9 * 9.0, units=pl.lit(1, int)
    )
    rest = rest.filter(TIME < END, (USER > 4) | (TIME < END - WEEK))
    log = pl.concat([rest, OWN.with_columns(event_time=END - 2 * DAY)], how="diagonal_relaxed")
    if spoiled:
        is_spoiled = pl.int_range(pl.len()) == 7
        log = log.with_columns(price=pl.when(is_spoiled).then(pl.lit(spoiled)).otherwise("price"))
    keys = f'kind = "regression"\ncutoff = {CUTOFF.isoformat()}\nhorizon = "1w"\n'
    return write_log(folder, log, f'{keys}target = "{target}"')


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("sum(price) / count(*) > 25", [0, 1, 1, 0]),
        ("sum(price)/sum(units) > 25", [0, 1, 0, 0]),
        ("count(*) = 0 or sum(price) / -count(*)::double * 2 < -70", [1, 0, 0, 0]),
        ("coalesce(sum(price) / count(*) filter (where units > 0), -1)", [-1, 30, -1, -1]),
        ("sum(price) / case when count(*) > 1 then 4 else 0 end + 1 -- a / b", [0, 16, 0, 0]),
        ("avg(price / units) > 25", [0, 1, 0, 0]),
        ("sqrt(sum(price) - 35) > 1", [0, 1, 0, 0]),
        ("count(*) / 4", [0, 0.5, 0.25, 0.25]),
    ],
)
def test_a_division_is_exact_and_by_zero_has_no_value(tmp_path, target, expected):
    labels = api.export(shop(tmp_path, target), "labels")
    assert labels.filter(USER <= 4).sort(USER)[:, 1].to_list() == expected


@pytest.mark.parametrize("target", ["sum(price)", "max(price)", "sum(price > 3)"])
def test_one_cell_of_text_is_named(tmp_path, target):
    with pytest.raises(api.PrimetimeError, match='a cell of price is "12 or so"'):
        api.export(shop(tmp_path, target, "12 or so"), "labels")
