"""The tutorials' commands, as they are printed."""

import os
import re
import subprocess
import tomllib
from datetime import datetime

import polars as pl
import pytest
from kaggle_stand_in import NAME

from primetime import api
from support import END, PRIMETIME, ROOT, WEEK, random_events


def follow(page, folder):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    path = os.pathsep.join([str(PRIMETIME.parent), os.environ["PATH"]])
    script = "".join(blocks).replace("COMPETITION", NAME)
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_from_a_download_to_a_submission(kaggle, tmp_path):
    made = api.simulate(tmp_path / "made", users=60)
    kaggle.files = {f.name: f.read_bytes() for f in made.glob("*.csv") if f.name != "answers.csv"}
    assert "Public score: 0.81234" in follow("tutorial-kaggle.md", tmp_path)
    assert kaggle.uploads == [(tmp_path / "kktv" / "submission.csv").read_bytes()]
    assert "0.8123" in (tmp_path / "kktv" / "report.html").read_text()


@pytest.mark.slow
def test_from_a_companys_log_to_a_schedule(tmp_path):
    stopped = pl.from_epoch(pl.col("event_time").cast(pl.Int64)).dt.to_string("%F %T")
    log = random_events().select(
        "event_time", account=pl.format("a{}", "user_id"), stopped_at=stopped, show="title_id"
    )
    for name, rows in (
        ("plays.csv", pl.col("event_time") < END),
        ("latest.csv", pl.col("event_time") >= END),
    ):
        log.filter(rows).drop("event_time").write_csv(tmp_path / name)
    assert "the user's commonest slot" in follow("tutorial-schedule.md", tmp_path)
    pushes = pl.read_csv(tmp_path / "pushes.csv")
    assert pushes["time"].str.ends_with("+02:00").all()
    assert pushes["account"].value_counts()["count"].max() == 2
    assert pl.read_csv(tmp_path / "next.csv").shape == (60, 29)


@pytest.mark.slow
def test_a_churn_list_is_made_refreshed_and_judged(tmp_path):
    user, time = pl.col("user_id"), pl.col("event_time")
    # A third of the customers stop, one after the other, all through the log.
    stops = pl.when(user % 3 == 0).then(END - user * WEEK // 9).otherwise(END + WEEK)
    log = random_events(users=150, weeks=18).filter(time < stops)
    log = log.select(
        customer=pl.format("c{}", user),
        ordered_at=pl.from_epoch(time),
        amount=pl.col("played_duration") / 100,
        status=pl.when(time % 10 == 0).then(pl.lit("cancelled")).otherwise(pl.lit("paid")),
    )
    is_old = pl.col("ordered_at") < datetime(2022, 8, 20)
    log.filter(is_old).write_csv(tmp_path / "orders.csv")
    log.filter(~is_old).write_csv(tmp_path / "newer_orders.csv")
    assert float(follow("tutorial-churn.md", tmp_path).split()[-1]) > 0.7
    first, second = (pl.read_csv(tmp_path / f"{n}_list.csv") for n in ("first", "second"))
    assert "more likely to leave" in first[0, "reason_1"]
    assert "c87" in first["customer"]
    assert "c87" not in second["customer"]


@pytest.mark.slow
def test_from_a_log_to_recommendations(tmp_path):
    user, time = pl.col("user_id"), pl.col("event_time")
    show = user % 3 * 100 + (time - END) // WEEK * 3 + 50 + pl.col("title_id") % 10
    plays = random_events().select(account=user, stopped_at=pl.from_epoch(time), show=show)
    plays = plays.filter(pl.col("stopped_at") < datetime(2022, 9, 23))
    plays.write_csv(tmp_path / "plays.csv")
    shows = plays.group_by("show").agg(premiere=pl.col("stopped_at").min().dt.date())
    shows = shows.with_columns(
        name=pl.format("Show {}", "show"), genre=pl.format("g{}", pl.col("show") // 100)
    )
    shows.write_csv(tmp_path / "shows.csv")
    shows.filter(pl.col("show") % 4 > 0).select("show").write_csv(tmp_path / "on_offer.csv")
    assert "coverage" in follow("tutorial-titles.md", tmp_path)
    listed = pl.read_csv(tmp_path / "recommendations.csv").rename({"title": "show"})
    assert len(listed) == 60 * 5
    assert (listed["show"] % 4 > 0).all()
    assert listed.join(plays, ["account", "show"]).is_empty()
    assert (listed["name"] == "Show " + listed["show"].cast(pl.String)).all()


@pytest.mark.slow
def test_from_train_and_test_files_to_a_submission(tmp_path):
    assert float(follow("tutorial-rows.md", tmp_path).split()[-1]) > 0.7
    keys = tomllib.loads((tmp_path / "contest" / "competition.toml").read_text())
    assert (keys["horizon"], keys["rows"]["cutoff"], *keys["logs"]) == ("2w", "cutoff", "payments")
