"""What every kind must have, and that a new one needs nothing but its registry line."""

import os
import re

import polars as pl
import pytest

from primetime import api
from primetime.features.engine.registry import builder_class
from primetime.kinds import KINDS, kind_named, load_task
from primetime.models.training.config import model_class
from support import ROOT, random_events, write_log


def inverted(submission):
    """Return a submission in which the highest numbers and the lowest have changed places.

    A list of titles is turned round, and given to another user.
    """
    numbers = pl.selectors.numeric() - pl.selectors.first() - pl.selectors.matches("^days$")
    if not (names := submission.select(numbers).columns):
        lists = pl.nth(1).str.split(" ").list.reverse().list.join(" ")
        return submission.with_columns(lists.reverse())
    return submission.with_columns(
        pl.col(name).sort(descending=True).gather(pl.col(name).rank("ordinal") - 1)
        for name in names
    )


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.slow
def test_a_kind_goes_from_simulated_files_to_a_score(tmp_path, name):
    # A channel's mean says nothing until it has some videos.
    users = 600 if name == "views" else 150
    kind, folder = kind_named(name), api.simulate(tmp_path, users=users, kind=name)
    submission = api.submit(folder, run=kind.baseline)
    task = load_task(folder)
    assert kind.name == task.kind.name == name
    low, high = task.metric.score_bounds
    score = api.score(submission.path, folder / "answers.csv")
    assert low < score < high
    written = pl.read_csv(submission.path)
    inverted(written).write_csv(tmp_path / "inverted.csv")
    worse = api.score(tmp_path / "inverted.csv", folder / "answers.csv")
    assert task.metric.sign * (score - worse) > 0.05 * abs(score)
    assert all(builder_class(kind, found).reads is task.data_class for found in kind.builders)
    for model in [*(step.model for step in kind.plan), kind.quick_model[0]]:
        assert set(model_class(kind, model).features) & kind.builders.keys()


def test_no_code_asks_which_kind_it_has():
    names = "|".join(KINDS)
    asks = re.compile(
        rf"""kind(\.name)? (==|!=|in|not in) \(?"({names})"|isinstance\([^)]*Task\b"""
    )
    folders = ("app", "audit", "submissions", "ensembles", "models", "features", "competition")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    assert len(files) > 100
    assert [file for file in files if asks.search(file.read_text(encoding="utf-8"))] == []


def test_a_new_kind_is_its_own_file_and_one_registry_line(tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "monday", "toy_kind:Monday")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), os.pathsep)
    folder = write_log(tmp_path, random_events(users=200), 'kind = "monday"\nfolds = 2')

    submission = api.run(folder)
    assert not submission.lost
    assert submission.score > 0.6
    assert {entry.name for entry in api.leaderboard(folder)} == {"lgbm", "ridge", "blend"}
    written = pl.read_csv(api.submit(folder).path)
    assert written.columns == ["user_id", "monday"]
    again = api.predict(folder, folder / "log.csv")
    assert (again["monday"] - written["monday"]).abs().max() < 1e-5
    assert [check.findings for check in api.check(folder)] == [[]] * 4
    assert "The run to submit is" in api.report(folder).read_text(encoding="utf-8")
    with pytest.raises(api.PrimetimeError, match="A monday competition has no push schedule"):
        api.schedule(folder)
