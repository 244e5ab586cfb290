"""Two commands at once, moved folders, `clean`, and what a change rebuilds."""

import shutil

import polars as pl
import pytest

from primetime import api
from support import SLOTS, edit, primetime, spied, start, wait_for, write_spy

BUILDER = """
from primetime.features.base import Builder, Features

class Own(Builder):
    def transform(self, state, data, cutoff):
        return Features(data.users, {"views": data.counts.sum(axis=(1, 2)) + 1})
"""


def entries(folder):
    cache = folder / ".primetime" / "cache"
    return {file.parent.relative_to(cache) for file in cache.rglob("manifest.json")}


def scores(folder):
    return {entry.name: entry.score for entry in api.leaderboard(folder)}


@pytest.mark.slow
def test_commands_side_by_side_end_as_they_do_alone(folder, tmp_path):
    alone, model = shutil.copytree(folder, tmp_path / "alone"), write_spy(tmp_path)
    lines = [["tune", "decay", "--trials", "2"], ["oof", model], ["oof", model]]
    for command in [start(name, folder, *more) for name, *more in lines]:
        errors = command.communicate()[1]
        assert command.returncode == 0, errors
    assert len(spied(tmp_path)) == 5
    api.tune(alone, "decay", trials=2)
    api.oof(alone, str(model))
    assert scores(folder) == scores(alone)


@pytest.mark.slow
@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_folder_keeps_its_results_elsewhere(folder, tmp_path, carry, capsys):
    api.oof(folder, str(write_spy(folder)))
    before, there = entries(folder), carry(folder, tmp_path / "other place")
    capsys.readouterr()
    api.oof(there, str(there / "spy.py"))
    assert api.submit(there).run.name == "spy"
    assert (entries(there), len(spied(there))) == (before, 5)
    assert "Rebuilding" not in capsys.readouterr().err


def test_clean_keeps_runs_studies_and_submissions(folder, capsys):
    api.tune(folder, "decay", trials=2)
    submission, before = api.submit(folder), scores(folder)
    written = submission.path.read_bytes()
    assert api.clean(folder) > 10_000
    assert not any((folder / ".primetime" / "cache").iterdir())
    assert (submission.record / "submission.csv").read_bytes() == written
    api.tune(folder, "decay", trials=2)
    assert "Resuming the study" in capsys.readouterr().err
    assert (scores(folder), api.submit(folder).path.read_bytes()) == (before, written)
    assert not any(entry.parts[0] == "models" for entry in entries(folder))


def test_clean_does_not_pull_the_cache_from_under_a_command(folder, tmp_path):
    (tmp_path / "hang").write_text("0")
    with start("oof", folder, write_spy(tmp_path)) as command:
        wait_for(lambda: spied(tmp_path), command)
        assert "Another command is at work" in primetime("clean", folder, ok=False).stderr
        command.kill()
    assert "Freed" in primetime("clean", folder).stdout


def other_labels(folder):
    labels = pl.read_csv(folder / "labels.csv")
    labels.with_columns(pl.col(SLOTS[0]).reverse()).write_csv(folder / "labels.csv")


@pytest.mark.parametrize(
    ("change", "rebuilt", "said"),
    [
        (
            other_labels,
            {"data", "the sample's limits", "models/decay"},
            "data: the labels files changed",
        ),
        (
            lambda folder: edit(folder / "own.py", "+ 1", "+ 2"),
            {"features/own", "models/decay"},
            "features own: its code changed",
        ),
        (
            lambda folder: edit(folder / "competition.toml", "cutoff", "seed = 1\ncutoff"),
            {"features/own", "models/decay"},
            "features own: the seed changed",
        ),
        (lambda folder: (folder / "log.csv").touch(), set(), ""),
    ],
)
def test_a_change_rebuilds_what_depends_on_it_and_nothing_else(
    folder, capsys, change, rebuilt, said
):
    (folder / "own.py").write_text(BUILDER)
    sets = ["light", "habits", str(folder / "own.py")]
    api.oof(folder, "decay", features=sets)
    before = entries(folder)
    change(folder)
    api.oof(folder, "decay", features=sets)
    assert {"/".join(e.parts[:-1][:2]) for e in entries(folder) - before} == rebuilt
    assert (f"Rebuilding {said}" in capsys.readouterr().err) == bool(said)
