"""The tutorials' commands, as they are printed."""

import os
import re
import subprocess
import tomllib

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
def test_from_a_log_to_a_churn_list(tmp_path):
    user, time = pl.col("user_id"), pl.col("event_time")
    log = random_events(weeks=8).filter(time < END - (user % 10 - 4).clip(0) * WEEK)
    stopped = pl.from_epoch(time.cast(pl.Int64))
    log.select(account=pl.format("a{}", user), stopped_at=stopped, show="title_id").write_csv(
        tmp_path / "plays.csv"
    )
    assert "days since they were last active" in follow("tutorial-churn.md", tmp_path)
    chances = dict(pl.read_csv(tmp_path / "churn.csv").rows())
    assert chances["a9"] > chances["a0"]


@pytest.mark.slow
def test_from_train_and_test_files_to_a_submission(tmp_path):
    assert float(follow("tutorial-rows.md", tmp_path).split()[-1]) > 0.7
    keys = tomllib.loads((tmp_path / "contest" / "competition.toml").read_text())
    assert (keys["horizon"], keys["rows"]["cutoff"], *keys["logs"]) == ("2w", "cutoff", "payments")
