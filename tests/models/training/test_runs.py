import re
import shutil

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.kinds import load_task
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import Runner
from support import (
    CUTOFF,
    DAY,
    END,
    FEW_TREES,
    ROOT,
    WEEK,
    edit,
    random_events,
    write_competition,
    write_log,
)

SPEC = f"cutoff = {CUTOFF.isoformat()}\nfolds = 2"


def test_users_who_first_appear_in_the_label_week_change_no_score(tmp_path):
    newcomers = random_events(users=30, seed=5).filter(pl.col("event_time") >= END - WEEK)
    # Their ids fall between the others', so that every user's number changes.
    usual, newcomers = (
        e.with_columns(pl.col("user_id") * 2 + odd)
        for odd, e in enumerate([random_events(), newcomers])
    )
    folders = (
        write_log(tmp_path / "a", usual, SPEC),
        write_log(tmp_path / "b", pl.concat([usual, newcomers]), SPEC),
    )
    params = {**FEW_TREES, "pretrain_rows": 100}
    without, with_them = (api.oof(folder, "xgb", params=params) for folder in folders)
    assert list(without.scores) == ["backtest", "oof"]
    assert without.scores == with_them.scores
    assert len(with_them.predictions("test").ids) > len(without.predictions("test").ids)


def test_the_label_week_changes_no_backtest_prediction(tmp_path):
    moved = pl.when(pl.col("event_time") >= END - WEEK).then(DAY / 3).otherwise(0)
    logs = random_events(), random_events().with_columns(pl.col("event_time") + moved)
    one, other = (
        api.oof(write_log(tmp_path / str(n), log, SPEC), "lgbm", params=FEW_TREES)
        for n, log in enumerate(logs)
    )
    assert np.array_equal(one.predictions("backtest").values, other.predictions("backtest").values)
    assert one.score != other.score


def test_shuffled_rows_give_the_same_submission(tmp_path):
    folders = [write_competition(tmp_path / name, extra="folds = 2") for name in "ab"]
    for name in ("log.csv", "labels.csv"):
        pl.read_csv(folders[1] / name).sample(fraction=1, shuffle=True, seed=0).write_csv(
            folders[1] / name
        )
    for folder in folders:
        api.oof(folder, "xgb", params=FEW_TREES)
        api.oof(folder, "lgbm", params=FEW_TREES)
    one, other = (
        api.submit(folder, run=api.ensemble(folder).name).path.read_bytes() for folder in folders
    )
    assert one == other


def test_different_settings_never_overwrite_a_run(folder):
    default = api.oof(folder, "decay")
    assert api.oof(folder, "decay", params={"half_life": "8"}) == default
    assert re.fullmatch(r"decay-\w{6}", api.oof(folder, "decay", params={"half_life": 2}).name)
    api.oof(folder, "decay", params={"half_life": 3}, name="mine")
    with pytest.raises(api.PrimetimeError, match="made with other settings"):
        api.oof(folder, "decay", params={"half_life": 4}, name="Mine")
    with pytest.raises(api.PrimetimeError, match="kept for its default run"):
        api.oof(folder, "decay", name="xgb")
    assert len(api.leaderboard(folder)) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "xbg"}, 'Unknown model "xbg". Did you mean "xgb"?'),
        ({"features": "habit"}, 'Did you mean "habits"?'),
        ({"params": {"maxdepth": 3}}, 'Did you mean "max_depth"?'),
        ({"params": {"max_depth": "deep"}}, 'max_depth is "deep". Expected a whole number'),
        ({"model": "decay", "preset": "article"}, "decay has no article preset"),
        ({"name": "../up"}, "cannot be used"),
    ],
)
def test_a_misspelling_is_refused(folder, options, message):
    with pytest.raises(api.PrimetimeError, match=re.escape(message)):
        api.oof(folder, **options)


def test_runs_on_other_folds_are_kept_but_never_mixed_in(folder, capsys):
    api.oof(folder, "decay")
    edit(folder / "competition.toml", "cutoff", "seed = 1\ncutoff")
    assert api.leaderboard(folder) == []
    assert "Left out 1 run made on other data or other folds." in capsys.readouterr().err
    edit(folder / "competition.toml", "seed = 1\n", "")
    moved = shutil.move(folder, folder.with_name("moved [1]"))
    assert [entry.name for entry in api.leaderboard(moved)] == ["decay"]


def test_a_damaged_run_is_never_used_and_is_made_again(folder):
    run = api.oof(folder, "decay")
    (run.folder / "test.parquet").write_bytes(b"PAR1")
    with pytest.raises(api.PrimetimeError, match="is damaged"):
        run.predictions("test")
    assert api.oof(folder, "decay").digests == run.digests


@pytest.fixture
def own_files(tmp_path):
    """The builder and the model that the docs show."""
    page = (ROOT / "docs" / "extending.md").read_text()
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(code)
    return tmp_path / "nights.py", tmp_path / "shrunk.py"


def test_the_docs_builder_and_model_run(folder, own_files, capsys):
    builder, model = own_files
    assert api.oof(folder, "xgb", features=["habits", builder], params=FEW_TREES).score > 0.8
    first = api.oof(folder, str(model))
    assert first.name == "shrunk"
    assert first.score > 0.8
    edit(model, '"prior_weeks": 4.0', '"prior_weeks": 40.0')
    assert api.oof(folder, str(model)).score != first.score
    assert (
        "Rebuilding shrunk: the parameters and the model's code changed." in capsys.readouterr().err
    )


def test_a_fault_in_a_users_file_names_its_line(folder, own_files):
    builder, _ = own_files
    edit(builder, "data.events(", "data.evnts(")
    with pytest.raises(api.PrimetimeError, match=r"nights\.py, line \d+: AttributeError"):
        api.features(folder, [builder])


def test_another_file_of_the_same_name_does_not_overwrite_a_run(folder, own_files, capsys):
    _, model = own_files
    api.oof(folder, str(model))
    other = shutil.copy(model, folder / model.name)
    for file in (model, other):
        edit(file, "4.0", "5.0")
    with pytest.raises(api.PrimetimeError, match="Choose another --name"):
        api.oof(folder, str(other))
    api.submit(folder)
    assert "Since shrunk was made, the parameters and" in capsys.readouterr().err


@pytest.mark.slow
def test_the_docs_notebook_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "commands.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert float(capsys.readouterr().out.split()[-1]) > 0.7


def test_seeds_are_averaged(folder):
    edit(folder / "competition.toml", "cutoff", "folds = 2\ncutoff")
    task = load_task(folder)
    configs = (RunConfig.of(task, "lgbm", params=FEW_TREES, seeds=seeds) for seeds in (1, 2))
    one, two = (Runner(task, config, "test").run(task.splits) for config in configs)
    fits = [
        np.load(model.parent / "test.npy") for name, model in two.folders.items() if "seed" in name
    ]
    assert len(fits) == 4
    np.testing.assert_allclose(two.predictions["test"].values, np.mean(fits, axis=0), atol=1e-6)
    assert not np.allclose(one.predictions["test"].values, two.predictions["test"].values)
