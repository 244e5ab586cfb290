"""What a change of `metric`, `ignore` or `known_ahead` does to the stored runs."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics

from primetime import api
from support import CUTOFF, END, edit, weekly_viewers, write_log

TIME = pl.col("event_time")
LOG = weekly_viewers(weeks=6).filter(TIME < END).gather_every(3).with_columns(price=TIME % 23)
KEYS = f'cutoff = {CUTOFF.isoformat()}\nhorizon = "1w"\n'
SPEND = f'kind = "regression"\ntarget = "sum(price)"\n{KEYS}'
SCORES = {
    "rmse": metrics.root_mean_squared_error,
    "rmsle": metrics.root_mean_squared_log_error,
    "mae": metrics.mean_absolute_error,
    "worst.py": metrics.max_error,
}


def board(folder):
    return {entry.name: entry.score for entry in api.leaderboard(folder)}


@pytest.mark.parametrize(
    ("first", "second"), [("rmse", "rmsle"), ("rmsle", "mae"), ("worst.py", "rmse")]
)
@pytest.mark.slow
def test_another_metric_scores_the_runs_again(tmp_path, first, second):
    folder = write_log(tmp_path, LOG, f'{SPEND}metric = "{first}"')
    (folder / "worst.py").write_text("def worst(a, b):\n    return abs(a - b).max()\n")
    runs = [api.oof(folder, "linear"), api.oof(folder, "baseline"), api.ensemble(folder)]
    scored, tests = (
        {r.name: api.export(folder, f"{o}:{r.name}") for r in runs} for o in ("oof", "test")
    )
    truth, before = api.export(folder, "labels")[:, 1], board(folder)

    edit(folder / "competition.toml", first, second)
    expected = {name: SCORES[second](truth, table[:, 1]) for name, table in scored.items()}
    assert board(folder) == pytest.approx(expected, rel=1e-4)
    again = api.predict(folder, folder / "log.csv", run="blend")
    assert_frame_equal(again, tests["blend"], rel_tol=1e-4, check_dtypes=False)
    assert api.oof(folder, "linear").folder != runs[0].folder
    assert pl.read_csv(api.submit(folder).path)[:, 1].mean() == pytest.approx(truth.mean(), 0.5)

    edit(folder / "competition.toml", second, first)
    assert board(folder) == before


def test_another_target_is_another_question(tmp_path):
    folder = write_log(tmp_path, LOG, f'{SPEND}metric = "rmsle"')
    api.oof(folder, "baseline")
    edit(folder / "competition.toml", "sum(price)", "max(price)")
    assert board(folder) == {}


@pytest.mark.parametrize(
    ("first", "second"),
    [("ignore = []", 'ignore = ["price"]'), ('known_ahead = ["due"]', "known_ahead = []")],
)
def test_runs_compete_only_on_the_same_columns(tmp_path, first, second, capsys):
    log = LOG.with_columns(due=pl.from_epoch(TIME + 10**6))
    folder = write_log(tmp_path, log, f'kind = "binary"\n{KEYS}{first}')
    api.oof(folder, "linear"), api.oof(folder, "baseline"), api.ensemble(folder)
    edit(folder / "competition.toml", first, second)
    assert list(board(folder)) == ["baseline"]
    assert "Left out linear: it was made with other columns" in capsys.readouterr().err
    edit(folder / "competition.toml", second, first)
    assert set(board(folder)) == {"linear", "baseline", "blend"}
