import shutil
import signal

import optuna
import optuna_dashboard
import polars as pl
import psutil
import pytest

from primetime import api
from support import END, SLOTS, edit, has_ended, random_events, start, wait_for

SLOW_MODEL = """
import pathlib, time
from primetime.models import decay

class Slow(decay.Decay):
    def fit(self, data):
        flag = pathlib.Path(__file__).with_name("hang")
        if self.params["half_life"] != 8 and flag.exists():
            flag.unlink()
            time.sleep(600)
"""
ONLY_THE_DEFAULT_WORKS = """
    def predict(self, features):
        chance = super().predict(features)
        return chance if self.params["half_life"] == 8 else chance % 1e-3
"""


def studies(folder):
    storage = f"sqlite:///{folder}/.primetime/studies/studies.db"
    names = optuna.get_all_study_names(storage)
    return storage, [optuna.load_study(study_name=name, storage=storage) for name in names]


def finished(study):
    return [
        (trial.params, trial.value)
        for trial in study.trials
        if trial.state.name in ("COMPLETE", "PRUNED")
    ]


@pytest.mark.slow
def test_the_search_starts_at_the_defaults_and_never_sees_the_label_week(folder):
    random_events().filter(pl.col("event_time") < END).write_csv(folder / "log.csv")
    run = api.tune(folder, "decay", trials=3)
    storage, (study,) = studies(folder)
    assert study.trials[0].params == {"half_life": 8}
    assert (run.name, run.origin.details["params"]) == ("decay-tuned", study.best_params)
    assert run.score != study.best_value

    replies = []
    request = {"REQUEST_METHOD": "GET", "PATH_INFO": "/api/studies", "wsgi.errors": None}
    body = optuna_dashboard.wsgi(storage)(request, lambda status, *_: replies.append(status))
    assert replies == ["200 OK"]
    assert study.study_name in b"".join(body).decode()

    pl.read_csv(folder / "labels.csv").with_columns((pl.col(SLOTS) + 1) % 2).write_csv(
        folder / "labels.csv"
    )
    api.tune(folder, "decay", trials=2)
    old, new = studies(folder)[1]
    assert (len(old.trials), len(new.trials)) in ((3, 2), (2, 3))
    assert finished(old)[:2] == finished(new)[:2]


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_resumes_as_if_unbroken(folder, tmp_path, stop):
    unbroken = shutil.copytree(folder, tmp_path / "unbroken")
    (model := tmp_path / "slow.py").write_text(SLOW_MODEL)
    (flag := tmp_path / "hang").touch()
    with start("tune", folder, model, "--trials", "3") as command:
        wait_for(lambda: not flag.exists(), command)
        workers = psutil.Process(command.pid).children()
        command.send_signal(stop)
        assert "Traceback" not in command.stderr.read()
    assert workers
    wait_for(lambda: all(map(has_ended, workers)))
    for each in (folder, unbroken):
        api.tune(each, str(model), trials=3)
    assert finished(studies(folder)[1][0]) == finished(studies(unbroken)[1][0])


@pytest.mark.slow
def test_poor_trials_are_pruned(folder, tmp_path):
    (model := tmp_path / "slow.py").write_text(SLOW_MODEL + ONLY_THE_DEFAULT_WORKS)
    api.tune(folder, str(model), trials=7)
    pruned = [trial for trial in studies(folder)[1][0].trials if trial.state.name == "PRUNED"]
    assert pruned
    assert all(trial.last_step < 4 for trial in pruned)


@pytest.mark.slow
def test_a_time_limit_still_gives_a_run(folder):
    assert api.tune(folder, "decay", trials=1000, budget="0.1s").origin.details["trials"] == 1


def test_a_model_without_parameters(folder):
    with pytest.raises(api.PrimetimeError, match="no parameters to tune"):
        api.tune(folder, "last_week")


@pytest.mark.slow
def test_set_holds_a_parameter_even_at_its_default(folder):
    edit(folder / "competition.toml", "cutoff", "folds = 2\ncutoff")
    run = api.tune(folder, "xgb", trials=2, features="habits", params={"max_depth": 4, "rounds": 5})
    first, second = (params for params, _ in finished(studies(folder)[1][0]))
    assert (
        first["max_depth"] == second["max_depth"] == run.origin.details["params"]["max_depth"] == 4
    )
    assert first["l2"] != second["l2"]
