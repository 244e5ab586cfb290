"""A user's own builders and models: their neighbours, side files and saved attributes."""

import json
import shutil
from functools import partial

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.kinds.slots import Slots
from support import edit, random_events, write_log

BUILDER = """
import json, pathlib
import numpy as np, polars as pl
from primetime.features.base import Builder, Features
HERE = pathlib.Path(__file__).parent
{imports}

class Own(Builder):
    def transform(self, state, data, cutoff):
        "A docstring."
        return Features(data.users, {{"value": np.zeros(len(data.users)) + {value}}})
"""
MODEL = """
import numpy as np, polars as pl
from primetime.models.base import Model

LEARNED = {{}}

class Shift:
    def __init__(self, by):
        self.by = by

class Own(Model):
    features, level = ("light",), 0.5

    def fit(self, data):
        usual = float(data.targets.mean())
        {fit}

    def predict(self, features):
        rate = features.columns["light.time_slot"].mean(axis=1)
        return (rate + {level}) / 2
"""


def builder(folder, value, imports=""):
    (folder / "own.py").write_text(BUILDER.format(imports=imports, value=value))
    return str(folder / "own.py")


@pytest.mark.parametrize(
    ("imports", "value", "file", "content"),
    [
        ("from helper import WEIGHT", "WEIGHT", "helper.py", "WEIGHT = {}"),
        ("from . import helper", "helper.WEIGHT", "helper.py", "WEIGHT = {}"),
        ("import chain", "chain.WEIGHT", "kit/deep.py", "WEIGHT = {}"),
        ("", 'pl.read_csv(HERE / "weights.csv").item()', "weights.csv", "w\n{}"),
        ('W = json.loads((HERE / "kit" / f"w{1}.json").read_text())', "W", "kit/w1.json", "{}"),
    ],
)
def test_an_edit_beside_a_builder_rebuilds_it(folder, imports, value, file, content):
    (folder / "kit").mkdir()
    (folder / "chain.py").write_text("from kit.deep import WEIGHT")
    for weight in (1, 2):
        (folder / file).write_text(content.format(weight))
        assert api.export(folder, builder(folder, value, imports))["value"][0] == weight


@pytest.mark.parametrize(
    ("imports", "value"),
    [
        ("", 'pl.read_csv(os.environ["OWN_WEIGHTS"], has_header=False).item()'),
        ('W = float(open(os.path.expandvars("$OWN_WEIGHTS")).read())', "W"),
    ],
)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_a_file_that_a_variable_names_is_watched(folder, tmp_path, monkeypatch, imports, value):
    api.export(folder, "totals")  # Leaves a worker that began without the variable.
    own = builder(folder, value, f"import os\n{imports}")
    for name, weight in (("a", 1), ("a", 2), ("b", 3)):
        (tmp_path / name).write_text(str(weight))
        monkeypatch.setenv("OWN_WEIGHTS", str(tmp_path / name))
        assert api.export(folder, own)["value"][0] == weight


def test_a_computed_path_is_watched_and_seeing_it_refits_nothing(folder, tmp_path):
    (folder / "place.txt").write_text(str(file := tmp_path / "far.csv"))
    file.write_text("w\n1")
    own = builder(folder, 'pl.scan_csv((HERE / "place.txt").read_text()).collect().item()')
    fit = partial(api.oof, folder, "decay", features=["light", own], debug=True)
    assert (first := fit()).created == fit().created
    api.clean(folder)
    file.write_text("w\n2")
    assert api.export(folder, f"matrix:{fit().name}")["own.value"][0] == 2
    assert fit().origin.inputs != first.origin.inputs


def test_an_error_names_the_line_of_the_helper(folder):
    (folder / "helper.py").write_text("def weight():\n    return 1 / 0")
    with pytest.raises(api.PrimetimeError, match=r"helper\.py, line 2: ZeroDivisionError"):
        api.export(folder, builder(folder, "helper.weight()", "import helper"))


@pytest.mark.slow
def test_docstrings_comments_and_own_output_refit_nothing(folder, capsys):
    own = builder(folder, '(HERE / "notes.txt").write_text(str(np.random.rand())) * 0')
    first = api.oof(folder, "decay", features=["light", own])
    edit(folder / "own.py", '"A docstring."', '"""Another one."""  # And a comment.')
    capsys.readouterr()
    assert api.oof(folder, "decay", features=["light", own]).created == first.created
    assert "Rebuilding" not in capsys.readouterr().err
    assert len(api.predict(folder, folder / "log.csv")) == 60


def test_ids_are_the_users_own(tmp_path):
    folder = write_log(tmp_path, random_events().with_columns(pl.col("user_id") * 7 + 1000))
    table = api.export(folder, builder(folder, "data.ids.to_numpy()"))
    assert table["value"].to_list() == table["user_id"].to_list()


@pytest.mark.slow
def test_old_models_never_meet_changed_features(folder):
    (folder / "weights.csv").write_text("w\n1")
    own = builder(folder, 'data.counts.sum(axis=(1, 2)) * pl.read_csv(HERE / "weights.csv")[0, 0]')
    run = api.oof(folder, "logistic", features=[own])
    (folder / "weights.csv").write_text("w\n1\n5")
    assert len(api.predict(folder, folder / "log.csv", run=run.name)) == 60
    (folder / "weights.csv").write_text("w\n50")
    with pytest.raises(api.PrimetimeError, match="the features changed, and its saved models no"):
        api.predict(folder, folder / "log.csv", run=run.name)


@pytest.mark.slow
def test_attributes_are_saved_without_pickle_and_survive_a_move(folder, tmp_path):
    fit = (
        "from sklearn.dummy import DummyRegressor; self.level = usual; self.by = {3: [usual]}; "
        "self.dummy = DummyRegressor().fit([[0]], [usual]); self.own = Shift(usual); "
        "self.frame = pl.DataFrame({'a': [usual]}); self.unused = lambda: 0"
    )
    level = (
        "(self.level + self.by[3][0] + self.dummy.predict([[0]])[0] + self.own.by"
        " + self.frame.item()) / 5"
    )
    (folder / "own.py").write_text(MODEL.format(fit=fit, level=level))
    tested = api.oof(folder, str(folder / "own.py")).predictions("test")
    moved = shutil.move(folder, tmp_path / "moved")
    again = api.predict(moved, moved / "log.csv", cutoff="2022-09-17").filter(
        pl.col("user_id") >= 45
    )
    assert np.allclose(again[:, 1:], tested.at(again["user_id"].cast(pl.String)))


@pytest.mark.parametrize(
    ("fit", "level", "message"),
    [
        ("LEARNED['level'] = usual", "LEARNED.get('level', 0.5)", "predicts something else once"),
        ("self.rule = lambda: usual", "self.rule()", "fails once it is saved and loaded"),
    ],
)
@pytest.mark.slow
def test_a_model_that_is_not_whole_once_loaded_is_refused(folder, fit, level, message):
    (folder / "own.py").write_text(MODEL.format(fit=fit, level=level))
    with pytest.raises(api.PrimetimeError, match=message):
        api.oof(folder, str(folder / "own.py"))
    assert api.leaderboard(folder) == []


@pytest.mark.slow
def test_a_run_outlives_a_new_seed_and_another_working_folder(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    run = api.oof(folder.name, "logistic")
    before = api.predict(folder, folder / "log.csv")
    monkeypatch.chdir(folder)
    assert len(run.predictions("oof").ids) == 45
    edit(folder / "competition.toml", "cutoff", "seed = 5\nfolds = 3\ncutoff")
    assert api.predict(folder, folder / "log.csv").equals(before)


def test_a_video_run_outlives_a_new_seed(tmp_path):
    folder = api.simulate(tmp_path, users=200, kind="views")
    api.oof(folder, "baseline")
    before = api.predict(folder, title="New", channel="3")
    edit(folder / "competition.toml", "kind", "seed = 5\nkind")
    assert api.predict(folder, title="New", channel="3").equals(before)


@pytest.mark.slow
def test_a_gpu_that_is_asked_for_and_missing_is_said_to_the_end(folder, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setattr(Slots, "plan", [s for s in Slots.plan if s.model in ("xgb", "logistic")])
    edit(folder / "competition.toml", "cutoff", 'device = "gpu"\ncutoff')
    record = json.loads((api.run(folder).record / "submission.json").read_text())
    assert "XGBoost finds none" in record["lost_models"]["xgb"]
    assert "made without xgb" in capsys.readouterr().err.splitlines()[-1]
