"""What may be recommended: `exclude_seen`, `available` and `released`. The logs are simulated."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.features.engine.store import FeatureSet
from primetime.kinds import load_task
from support import CUTOFF, DAY, END, FEW_TREES, edit, write_log

KEYS = f'kind = "titles"\ncutoff = {CUTOFF.isoformat()}\nfolds = 2\nmetric = "map@3"\n'
TABLE = 'known_ahead = ["genre"]\n[tables.titles]\nfiles = "dramas.csv"\nreleased = "premiere"\n'
GENRES = ("crime", "romance", "comedy")
# Each week has a premiere of each genre. Those of week 0 are inside the horizon, and week 1 later.
DRAMAS = pl.DataFrame(
    [
        (f"{genre}{week}", genre, (CUTOFF + timedelta(weeks=week, days=1)).date(), week)
        for week in range(-7, 2)
        for genre in GENRES
    ],
    ["title_id", "genre", "premiere", "views_today"],
    orient="row",
)


def premieres(folder, keys=""):
    """Each user mostly watches the premieres of one genre, and nothing twice."""
    random = np.random.default_rng(0)
    events = [
        (user, title, END + (7 * week + random.uniform(1, 7)) * DAY)
        for user in range(60)
        for title, genre, _, week in DRAMAS.filter(pl.col("views_today") < 0).rows()
        if random.random() < (0.9 if genre == GENRES[user % 3] else 0.05)
    ]
    log = pl.DataFrame(events, ["user_id", "title_id", "event_time"], orient="row")
    write_log(folder, log.cast({"event_time": int}), KEYS + keys)
    DRAMAS.write_csv(folder / "dramas.csv")
    return log


def pairs(lists):
    return lists.select(
        pl.col("user_id").cast(int), title_id=pl.col("titles").str.split(" ")
    ).explode("title_id")


def candidates(folder, which="test"):
    task = load_task(folder)
    sample = getattr(task, which)
    found = task.predictions(sample, np.ones((len(sample.rows), 100))).frame("user_id")
    return found.select(pl.col("user_id").cast(int), title_id="title")


def test_where_nobody_repeats_no_list_has_a_seen_title(tmp_path):
    log = premieres(tmp_path).drop("event_time")
    found = candidates(tmp_path)
    assert found.join(log, log.columns).is_empty()
    assert len(found) == 60 * 21 - len(log)

    theirs = pl.DataFrame({"user_id": range(60), "titles": "crime-7 comedy-7"})
    api.add(tmp_path, "theirs", oof=api.export(tmp_path, "labels"), test=theirs)
    kept = pairs(api.export(tmp_path, "test:theirs")).filter(pl.col("title_id") != "")
    assert sorted(kept.rows()) == sorted(pairs(theirs).join(log, log.columns, "anti").rows())

    edit(tmp_path / "competition.toml", "folds", "exclude_seen = false\nfolds")
    assert len(candidates(tmp_path)) == 60 * 21
    assert not api.leaderboard(tmp_path)


def test_where_people_repeat_seen_titles_stay(tmp_path):
    log = premieres(tmp_path).cast({"event_time": int})
    again = log.head(60).with_columns(pl.col("event_time") - DAY)
    assert not load_task(write_log(tmp_path, pl.concat([log, again]), KEYS)).spec.excludes_seen


def test_a_title_is_a_candidate_if_it_is_out_before_the_horizon_ends(tmp_path):
    premieres(tmp_path, TABLE)
    for which, latest in (("train", -1), ("test", 0)):
        weeks = candidates(tmp_path, which).join(DRAMAS, "title_id")["views_today"]
        assert weeks.max() == latest
    DRAMAS.with_columns(premiere=2021).write_csv(tmp_path / "dramas.csv")
    with pytest.raises(api.PrimetimeError, match='premiere holds "2021"'):
        load_task(tmp_path)


def test_a_match_is_the_share_of_the_users_taste(tmp_path):
    log = premieres(tmp_path, TABLE)
    task = load_task(tmp_path)
    columns = FeatureSet(task, "candidates").at(0, 0).columns
    assert not [name for name in columns if "views_today" in name]
    weight = 0.5 ** (((END - pl.col("event_time")) / DAY).ceil() / 30)
    shares = log.join(DRAMAS, "title_id").group_by("user_id", "genre").agg(share=weight.sum())
    shares = shares.with_columns(pl.col("share") / pl.col("share").sum().over("user_id"))
    found = task.predictions(task.test, columns["match_genre"]).frame("user_id")
    both = (
        found.cast({"user_id": int})
        .join(DRAMAS, left_on="title", right_on="title_id")
        .join(shares, ["user_id", "genre"], "left")
    )
    np.testing.assert_allclose(both["score"], both["share"].fill_null(0), atol=0.02)


@pytest.mark.slow
def test_a_premiere_goes_to_those_who_like_its_kind_while_it_is_available(tmp_path):
    premieres(tmp_path, f'available = "catalogue.csv"\n{TABLE}')
    DRAMAS.write_csv(tmp_path / "catalogue.csv")
    run = api.oof(tmp_path, "lgbm", name="few", params=FEW_TREES)
    first = pairs(api.export(tmp_path, "test:few")).unique("user_id", keep="first")
    assert all(title == f"{GENRES[user % 3]}0" for user, title in first.rows())
    backtest = pairs(api.export(tmp_path, "backtest:few")).join(DRAMAS, "title_id")
    assert run.also["coverage"] == backtest["title_id"].n_unique() / 21
    assert run.also["new titles"] == pytest.approx((backtest["views_today"] >= -5).mean())

    DRAMAS.filter(pl.col("genre") != "crime").write_csv(tmp_path / "catalogue.csv")
    for lists in (api.predict(tmp_path, tmp_path / "log.csv"), api.export(tmp_path, "test:few")):
        assert not lists["titles"].str.contains("crime").any()
        assert lists["titles"].str.starts_with("romance0").sum() >= 20
    api.submit(tmp_path, run="few", details=tmp_path / "details.csv")
    details = pl.read_csv(tmp_path / "details.csv")
    assert (
        details["title"].to_list()
        == pairs(pl.read_csv(tmp_path / "submission.csv"))["title_id"].to_list()
    )
    assert "crime-1" in candidates(tmp_path, "train")["title_id"]
