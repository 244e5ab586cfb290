"""Parameters, debugging, and keeping track of runs."""

import os
import re
import sys

import numpy as np
import pytest

from primetime import api
from primetime.kinds import load_task
from primetime.models.tabular import native
from primetime.models.training.config import RunConfig
from support import FEW_TREES, edit, primetime, write_competition

pytestmark = pytest.mark.filterwarnings("ignore:rough")

MODEL = """
import os, warnings
import numpy as np
from primetime.models.base import Model

class Own(Model):
    features, defaults = ("light",), {"weight": 0.5}

    def fit(self, data):
        print("fitting in", os.getpid()); warnings.warn("rough")
        self.rows = np.array(len(data))

    def predict(self, features):
        rate = features.columns["light.time_slot"][:, -2:].mean(axis=1)
        return rate * self.params["weight"] + self.rows / 1000
"""


@pytest.fixture
def folder(tmp_path):
    (write_competition(tmp_path, extra="folds = 2") / "own.py").write_text(MODEL)
    return tmp_path


@pytest.mark.slow
def test_a_submitted_run_is_kept_and_an_edit_makes_a_new_one(folder, capsys):
    own = folder / "own.py"
    first = api.oof(folder, own, debug=True)
    api.submit(folder, run=first)
    edit(own, "-2:", "-4:")
    second = api.oof(folder, own, debug=True)
    assert capsys.readouterr().err.splitlines()[-1].startswith("own-2 against own: better.")
    assert api.show(folder, "own").run.digests == first.digests != second.digests
    assert api.compare(folder, first, second).differences.keys() == {"the model's code"}
    edit(own, "-4:", "-3:")
    assert api.oof(folder, own, debug=True).name == "own-2"
    kept = api.predict(folder, folder / "log.csv", run="own").sort("user_id")[45:, 1:]
    assert np.allclose(kept, first.predictions("test").values)

    api.ensemble(folder, weights={"own": 1, "own-2": 1}, name="both")
    for name, cause in {"own": "the submission of", "own-2": "the ensemble both"}.items():
        with pytest.raises(api.PrimetimeError, match=f"{name} was not removed: {cause}"):
            api.remove(folder, name)
    assert api.remove(folder, ["own-2", "both"]) == ["own-2", "both"]
    assert api.leaderboard(folder).frame()["name"].to_list() == ["own"]


@pytest.mark.slow
def test_a_refit_changes_only_the_test_predictions(folder):
    folds = api.oof(folder, folder / "own.py", debug=True)
    refit = api.oof(folder, like=folds, refit=True, debug=True)
    assert refit.digests["oof"] == folds.digests["oof"]
    more = refit.predictions("test").values - folds.predictions("test").values
    assert np.allclose(more, (45 - 22.5) / 1000, atol=1e-6)
    again = api.predict(folder, folder / "log.csv", run=refit).sort("user_id")[45:, 1:]
    assert np.allclose(again, refit.predictions("test").values)


def test_prints_and_tracebacks_show_and_debug_reaches_a_breakpoint(folder, capsys, monkeypatch):
    edit(folder / "own.py", "self.rows = ", "breakpoint() if 'STOP' in os.environ else 1 / 0; _ = ")
    with pytest.raises(api.PrimetimeError, match=r"(?s)line 11: ZeroDivisionError.*in fit.*1 / 0"):
        api.oof(folder, folder / "own.py")
    assert re.search(r"fitting in \d+\nUserWarning: rough\n", capsys.readouterr().err)
    monkeypatch.setenv("STOP", "")
    monkeypatch.setattr(sys, "breakpointhook", lambda: {}["stopped"])
    with pytest.raises(KeyError, match="stopped"):
        api.oof(folder, folder / "own.py", debug=True)
    assert capsys.readouterr().out == f"fitting in {os.getpid()}\n"


def test_the_summary_comes_once_and_html_escapes_the_users_text(folder, capsys):
    edit(folder / "own.py", '"weight": 0.5', '"weight": 0.5, "note": ""')
    first = api.oof(folder, "decay", debug=True)
    run = api.oof(folder, folder / "own.py", params={"note": "<b>"}, debug=True)
    for shown in (run, api.show(folder, run), api.compare(folder, first, run)):
        assert "&lt;b&gt;" in shown._repr_html_()
    assert api.leaderboard(folder)._repr_html_().count("<tr>") == 3
    assert capsys.readouterr().err.count("45 train and 15 test users") == 1


def test_the_libraries_own_parameters_reach_them(folder):
    params = FEW_TREES | {"pretrain_rows": 0, "max_leaves": "3", "reg_alpha": 0.25}
    run = api.oof(folder, "lgbm", features="totals", params=params)
    model = next(run.folder.rglob("label_week.txt")).read_text()
    assert "[num_leaves: 3]" in model
    assert "[lambda_l1: 0.25]" in model
    config = RunConfig.of(load_task(folder), "xgb", params={"gamma": ".5", "eta": 0.2})
    assert config.changes == {"gamma": 0.5, "learning_rate": 0.2}
    assert config.model_class(config.params, 0).native_params() == {"gamma": 0.5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"gama": 1}}, 'Did you mean "gamma"'),
        ({"params": {"num_leaves": 9}}, 'Unknown parameter "num_leaves"'),
        ({"params": {"eta": 0.1, "learning_rate": 0.2}}, "are the same parameter"),
        ({"params": {"objective": "rank:map"}}, "follows from the competition's metric"),
        ({"space": {"gamma": (0, 1, "log")}}, "with low above 0"),
        ({"space": {"eta": (0.1, 1)}, "params": {"learning_rate": 1}}, "held fixed and searched"),
        ({"drop": "habit"}, 'Did you mean "habits"'),
    ],
)
def test_wrong_settings_are_refused(folder, options, message):
    with pytest.raises(api.PrimetimeError, match=message):
        api.tune(folder, "xgb", **options)


def test_lightgbm_has_each_listed_name_with_the_same_meaning():
    from lightgbm.basic import _ConfigAliases

    groups = _ConfigAliases._get_all_param_aliases()
    theirs = {name: main for main, names in groups.items() for name in names}
    pairs = {(main, theirs[name]) for name, main in native.LIGHTGBM.items() if name in theirs}
    assert native.LIGHTGBM.keys() - theirs.keys() == {"rounds", "patience", "colsample", "l2"}
    assert len(pairs) == len(set(native.LIGHTGBM.values()))


@pytest.mark.slow
def test_a_search_of_ones_own_space_from_the_command_line(folder):
    own = ("--space", "weight=0.6:0.7", "--trials", 2, "--name", "tuned", "--debug")
    primetime("tune", folder, folder / "own.py", *own)
    assert 0.6 <= api.show(folder, "tuned").params["weight"] <= 0.7
    again = api.oof(folder, like="tuned", add="totals", debug=True)
    assert (
        again.origin.settings["params"] == api.show(folder, "tuned").run.origin.settings["params"]
    )
    assert api.compare(folder, "tuned", again).differences == {"features": ("-", "totals")}
