"""The installed program, as a user types it."""

import json
import os
import pty
import re
import subprocess
import sys
import time

import polars as pl
import pytest

from primetime import api
from primetime.api import improving, pipeline
from primetime.kinds import load_task
from primetime.kinds.base import Step
from primetime.kinds.slots import Slots
from primetime.models.training.config import RunConfig
from primetime.models.training.finding import all_runs
from support import PRIMETIME, ROOT, edit, primetime

SHARED = ROOT.parent / "shared"


@pytest.mark.slow
def test_from_a_download_to_a_score(tmp_path):
    folder = tmp_path / "my data [1]"
    primetime("simulate", folder, "--users", 120, "--layout", "17.11")
    built = primetime("features", folder)
    assert "slot_counts: 924 columns" in built.stdout
    assert "Simulated data" in built.stderr
    assert "\x1b" not in built.stderr
    fitted = primetime("oof", folder, "xgb", "--set", "rounds=30", "--name", "quick")
    board = json.loads(primetime("leaderboard", folder, "--json").stdout)
    assert fitted.stdout == f"quick: cross-validated AUC {board[0]['score']:.4f}\n"
    assert (
        "done in"
        not in primetime("oof", folder, "xgb", "--set", "rounds=30", "--name", "quick").stderr
    )
    assert primetime("submit", folder).stdout.endswith(fitted.stdout)
    primetime("export", folder, "oof:quick", "--out", tmp_path / "oof.parquet")
    assert pl.read_parquet(tmp_path / "oof.parquet").width == 29
    assert (
        float(
            primetime("score", folder / "submission.csv", folder / "answers.csv").stdout.split()[-1]
        )
        > 0.75
    )


@pytest.mark.slow
def test_bad_input_leaves_earlier_results_untouched(folder):
    primetime("submit", folder, "--run", "decay")

    def results():
        kept = [folder / "submission.csv", *folder.glob(".primetime/runs/**/*.*")]
        return {file: file.read_bytes() for file in kept if file.is_file()}

    before = results()
    edit(folder / "log.csv", "event_time", "when")
    failed = primetime("run", folder, ok=False)
    why, error = failed.stderr.splitlines()
    assert why == "Rebuilding data: the events files changed."
    assert error.startswith('Error: log.csv: no column "event_time"')
    assert results() == before


@pytest.mark.slow
def test_a_terminal_gets_bars(folder):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([PRIMETIME, "oof", folder, "decay"], stderr=theirs, env=environment):
        shown = b""
        while b"5 fits: done" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert "━" in shown.decode(errors="ignore")


def test_help_and_version_need_no_heavy_library():
    assert primetime("--version").stdout.startswith("primetime 0.")
    helped = primetime("oof", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "--preset" in helped.stdout
    assert "typer" in helped.stderr
    assert "polars" not in helped.stderr


@pytest.mark.slow
def test_a_model_that_fails_costs_the_others_nothing(folder, tmp_path, monkeypatch, capsys):
    (tmp_path / "tensorflow.py").write_text("raise ModuleNotFoundError(name='tensorflow')")
    (tmp_path / "lightgbm.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    submission = pipeline.run(folder)
    told = capsys.readouterr().err
    assert "cnn failed. The library tensorflow is not installed." in told
    assert "lgbm failed. Its process was ended by SIGKILL" in told
    assert "xgb: cross-validated AUC" in told
    assert submission.score > 0.85


@pytest.mark.slow
def test_any_budget_leaves_a_valid_submission(folder):
    done = primetime("run", folder, "--budget", "0.1s")
    assert "left no time for" in done.stderr
    assert pl.read_csv(folder / "submission.csv").shape == (15, 29)
    assert (
        "Expected a time such as 90s"
        in primetime("run", folder, "--budget", "soon", ok=False).stderr
    )


@pytest.mark.slow
@pytest.mark.skipif(not SHARED.exists(), reason="the public logs in ../shared are absent")
def test_a_real_log_beats_the_naive_model(tmp_path):
    cut = [SHARED / "tools/cut_competition.py", SHARED / "data/logs/movietweetings.parquet"]
    subprocess.run(
        [sys.executable, *cut, "2013-04-29T01:00", tmp_path, tmp_path / "answers.csv"], check=True
    )
    scores = {}
    for model in ("decay", "lgbm"):
        primetime("submit", tmp_path, "--run", model)
        scores[model] = float(
            primetime(
                "score", tmp_path / "submission.csv", tmp_path / "answers.csv"
            ).stdout.split()[-1]
        )
    assert scores["lgbm"] > scores["decay"] + 0.1


@pytest.mark.slow
def test_a_long_budget_adds_runs_and_leaves_the_users_alone(folder, monkeypatch, capsys):
    monkeypatch.setattr(Slots, "plan", (Step("lgbm", 1, 0, 0), Step("decay", 1, 0, 0)))
    monkeypatch.setattr(improving, "_TRIALS", 2)
    edit(folder / "competition.toml", "cutoff", "folds = 2\ncutoff")
    own = [api.oof(folder, "decay"), api.oof(folder, "last_week"), api.ensemble(folder, "stack")]
    api.run(folder, budget="1h")
    said = capsys.readouterr().err
    assert re.findall("Trying (.*)[.]", said) == ["longer training", "3 seeds", "a search of lgbm"]
    assert "of the budget go unused" in said
    assert all(run in all_runs(load_task(folder)) for run in own)


@pytest.mark.slow
def test_attempts_that_gain_nothing_are_kept(folder, monkeypatch):
    monkeypatch.setattr(improving, "_searched", lambda *_: [])
    api.oof(folder, "last_week")
    task = load_task(folder)
    improving.improve(task, [RunConfig.of(task, "last_week")], time.monotonic() + 600)
    assert [run.origin.settings.get("seeds") for run in all_runs(task)] == [None, 1, 3]
