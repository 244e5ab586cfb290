"""Every column of the log, and the side tables, checked against plain Polars."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.competition.folds import Sample
from primetime.features.side_tables import UserTable
from primetime.kinds import load_task
from support import CUTOFF, END, FEW_TREES, WEEK, random_events, write_competition

TABLES = '[tables]\nusers = "members.csv"\ntitles = "dramas.csv"\n'
USER, TIME = pl.col("user_id"), pl.col("event_time")


@pytest.fixture
def events():
    rows = pl.int_range(pl.len())
    return random_events().with_columns(
        price=pl.when(rows % 5 > 0).then(rows % 17 + 0.5),
        trigger=pl.format("t{}", (rows + USER) % 3),
    )


def competition(folder, events, keys=""):
    write_competition(folder, events.sample(fraction=1, shuffle=True, seed=0), extra=keys + TABLES)
    users = pl.DataFrame({"user_id": range(2, 63)}).with_columns(
        city=pl.format("c{}", USER % 3),
        age=20 + USER,
        joined=pl.lit(CUTOFF.date()) + pl.duration(days=USER - 50),
    )
    users.write_csv(folder / "members.csv")
    title = pl.col("title_id")
    titles = pl.DataFrame({"title_id": range(30)})
    titles.with_columns(genre=pl.format("g{}", title % 2), episodes=title + 1).write_csv(
        folder / "dramas.csv"
    )
    return folder


def test_a_builder_gets_every_column_under_its_own_name(tmp_path, events):
    task = load_task(competition(tmp_path, events))
    data = task.history(Sample(-1, task.everyone(0).rows))
    found, expected = data.log(), events.filter(TIME < END - WEEK)
    assert set(found.columns) == {*events.columns, "days_ago"}
    same = ["user_id", "title_id", "played_duration", "price", "trigger"]
    assert_frame_equal(found[same], expected[same], check_row_order=False, check_dtypes=False)
    assert found["event_time"].max() < CUTOFF - timedelta(weeks=1)
    assert data.events("trigger")["trigger"].equals(found["trigger"])
    with pytest.raises(api.PrimetimeError, match='Did you mean "trigger"'):
        data.events("triger")


def test_columns_match_a_plain_group_by(tmp_path, events):
    found = api.export(competition(tmp_path, events), "columns")
    price, recent = pl.col("price"), TIME >= END - 4 * WEEK
    expected = (
        events.filter(TIME < END)
        .group_by("user_id")
        .agg(
            price_sum=price.sum(),
            price_mean_4w=price.filter(recent).mean(),
            trigger_share_t1_4w=(pl.col("trigger") == "t1").filter(recent).mean(),
            trigger_different=pl.col("trigger").n_unique(),
        )
        .sort("user_id")
    )
    assert_frame_equal(found[expected.columns], expected, check_dtypes=False)


def test_files_may_spell_and_type_a_column_differently(tmp_path, events):
    events = events.with_columns(code=pl.when(USER < 30).then(pl.lit("7")).otherwise(pl.lit("x")))
    whole = competition(tmp_path / "whole", events)
    parts = competition(tmp_path / "parts", events)
    events.filter(USER < 30).write_csv(parts / "log.csv")
    events.filter(USER >= 30).rename({"price": "Price"}).write_csv(parts / "log2.csv")
    spec = parts / "competition.toml"
    spec.write_text(spec.read_text().replace('"log.csv"', '"log*.csv"'))
    assert_frame_equal(api.export(parts, "columns"), api.export(whole, "columns"))


def test_the_tables_are_joined_by_id_and_hide_later_dates(tmp_path, events, capsys):
    folder = competition(tmp_path, events, 'ignore = ["Age"]\n')
    users = api.export(folder, "user_table")
    assert "3 columns for 58 of 60 users; 3 ids in it matched no user" in capsys.readouterr().err
    assert users.columns == ["user_id", "city:category", "joined_days_ago"]
    assert users.filter(pl.col("joined_days_ago").is_not_null())["user_id"].to_list() == [
        *range(2, 50)
    ]
    assert users[49, "joined_days_ago"] == pytest.approx(1 + 1 / 24)
    watched = events.filter(TIME < END).unique(["user_id", "title_id"]).group_by("user_id")
    expected = watched.agg(
        episodes_mean=pl.col("title_id").mean() + 1, genre_share_g1=(pl.col("title_id") % 2).mean()
    ).sort("user_id")
    found = api.export(folder, "title_table")[expected.columns]
    assert_frame_equal(found, expected, check_dtypes=False)


def test_the_gaps_in_an_ignored_column_are_no_feature(tmp_path, events):
    folder = competition(tmp_path, events, 'ignore = ["cancelled"]\n')
    (folder / "members.csv").write_text("user_id,cancelled\n1,yes\n2,\n")
    assert api.export(folder, "user_table").drop("user_id").n_unique() == 1


@pytest.mark.parametrize(
    ("members", "keys", "message"),
    [
        ("user_id,a\n1,2\n1,3\n", "", "line 3.*also on line 2"),
        ("user_id\n1\n", "", "has only ids"),
        ("user_id,a\nx,2\n", "", 'none of its ids, such as "x"'),
        ("user_id,a\n1,2\n", 'ignore = ["prize"]\n', 'Did you mean "price"'),
    ],
)
def test_a_table_that_does_not_fit_is_refused(tmp_path, events, members, keys, message):
    (competition(tmp_path, events, keys) / "members.csv").write_text(members)
    with pytest.raises(api.PrimetimeError, match=message):
        load_task(tmp_path)


@pytest.mark.parametrize("model", ["lgbm", "xgb"])
def test_default_runs_use_them_and_predict_new_categories(tmp_path, events, model):
    folder = competition(tmp_path / "competition", events, "folds = 2\n")
    run = api.oof(folder, model, params=FEW_TREES)
    assert {"columns", "user_table", "title_table"} <= set(run.origin.details["recipe"]["features"])
    expected = api.export(folder, f"test:{run.name}")
    again = (
        api.predict(folder, folder / "log.csv").join(expected, "user_id", "semi").sort("user_id")
    )
    assert_frame_equal(again, expected, check_dtypes=False, abs_tol=1e-5)
    assert "user_table.city:category" in api.explain(folder, 50).effects["feature"]

    events.with_columns(trigger=pl.lit("new")).write_csv(newer := tmp_path / "newer.csv")
    members = folder / "members.csv"
    members.write_text(members.read_text().replace("c1", "Hualien"))
    assert np.isfinite(api.predict(folder, newer, cutoff=CUTOFF).to_numpy()).all()
    events.drop("price").write_csv(newer)
    with pytest.raises(api.PrimetimeError, match="no price column"):
        api.predict(folder, newer)


def refreshed(folder, events, before, after):
    """Return the users' features with the table as it was fitted, and with a refreshed one."""
    found, builder, state = [], UserTable(), None
    for cells in (before, after):
        rows = "".join(f"{user},{cells[user % len(cells)]}\n" for user in range(60))
        (competition(folder, events) / "members.csv").write_text(f"user_id,plan\n{rows}")
        task = load_task(folder)
        data = task.history(task.everyone(0))
        state = state or builder.fit(data, data.cutoff)
        found += builder.values(state, data).values()
    return found


@pytest.mark.parametrize(
    "cells", [("1.1", "1.10"), ("True", "False"), ("2021-01-02", "2031-01-02")]
)
def test_a_refreshed_table_keeps_its_categories(tmp_path, events, cells):
    before, after = refreshed(tmp_path, events, [*cells, "trial"], [*cells, ""])
    assert len(set(before)) == 3
    np.testing.assert_array_equal(after, np.where(np.arange(60) % 3 == 2, np.nan, before))


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (["1", "2"], ["1", "free"], 'plan holds "free".*numbers'),
        (["2021-01-02"], ["2021-01-02", "never"], 'plan holds "never".*times'),
        (["1", "2"], [""], "plan is empty"),
        (["a", "b"], ["NA"], "plan is empty"),
    ],
)
def test_a_refreshed_table_may_not_lose_a_column(tmp_path, events, before, after, message):
    with pytest.raises(api.PrimetimeError, match=f"members.csv: {message}"):
        refreshed(tmp_path, events, before, after)
