"""Folders that released versions wrote must open whole, and give what they gave then."""

import json
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.reports.leaderboard import cells

FOLDERS = (
    *("slots", "own_log", "views", "velocity", "dislikes"),
    *("binary", "regression", "amounts", "titles", "labelled"),
)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root = tmp_path_factory.mktemp("stored")
    for path in Path(__file__).parent.glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extractall(root, filter="data")
    return root


@pytest.mark.parametrize("name", FOLDERS)
def test_the_leaderboard_and_the_predictions_are_the_same(stored, name):
    expected = stored / "expected" / name
    entries = json.loads((expected / "leaderboard.json").read_text())
    # Which run is chosen follows today's rule, and is not stored.
    found = [asdict(entry) | {"chosen": None} for entry in api.leaderboard(stored / name)]
    assert found == [entry | {"chosen": None} for entry in entries]
    for entry in entries:
        for output in ("oof", "test"):
            assert_frame_equal(
                api.export(stored / name, f"{output}:{entry['name']}"),
                pl.read_parquet(expected / f"{entry['name']}.{output}.parquet"),
            )


@pytest.mark.parametrize("name", FOLDERS)
@pytest.mark.slow
def test_every_saved_model_predicts_the_same(stored, name):
    newer = stored / name / ("log.csv" if name == "slots" else "newer.csv")
    files = sorted((stored / "expected" / name).glob("*.predict.parquet"))
    assert len(files) >= 3
    for file in files:
        found = api.predict(stored / name, newer, run=file.name.removesuffix(".predict.parquet"))
        # An interval's ends are whole numbers, which the last digit of a forecast can tip.
        ends = pl.selectors.by_name("low", "high", require_all=False).cast(pl.Float64)
        found, expected = (table.with_columns(ends) for table in (found, pl.read_parquet(file)))
        # Users who are known but not in the file are now listed too.
        found = found.filter(pl.nth(0).is_in(expected[:, 0].implode()))
        assert_frame_equal(found, expected, rel_tol=1e-3, abs_tol=1e-4)


def test_the_submission_its_public_score_and_the_study_are_kept(stored, tmp_path):
    folder = stored / "slots"
    [record] = folder.glob(".primetime/submissions/*/submission.json")
    again = api.submit(
        folder, run=json.loads(record.read_text())["run"], out=tmp_path / "again.csv"
    )
    assert again.path.read_bytes() == (folder / "submission.csv").read_bytes()
    assert json.loads((again.record / "submission.json").read_text())["public_score"] == 0.75
    page = api.report(folder, out=tmp_path / "report.html").read_text(encoding="utf-8")
    assert "0.7500" in page
    assert "The best of 4 trials" in page


def test_collected_counts_are_all_read(stored):
    with closing(sqlite3.connect(stored / "collected" / "collected.sqlite")) as connection:
        counts = dict(connection.execute("SELECT video_id, view_count FROM snapshots"))
    found = api.audit(stored / "collected", reference=stored / "audit" / "reference.json").videos
    assert len(counts) == 120
    assert dict(found.select("video_id", "views").rows()) == counts


def test_an_audit_reference_gives_the_same_verdicts(stored):
    folder = stored / "audit"
    found = api.audit(folder / "snapshots.csv", reference=folder / "reference.json").videos
    expected = pl.read_parquet(stored / "expected" / "audit.parquet")
    assert expected["flagged"].any()
    # A reference keeps curves, not the search for bursts, so scores and intervals may differ.
    found, expected = (
        table.drop("low", "high", "score").cast({"non_organic": pl.Float64}).sort("video_id")
        for table in (found, expected)
    )
    assert_frame_equal(found.select(expected.columns), expected, rel_tol=1e-3)


def test_a_stored_run_stands_beside_one_with_more_figures(stored):
    old, *others = api.leaderboard(stored / "titles")
    header, *rows = cells([replace(old, also=old.also | {"coverage": 0.5}), *others])
    assert [row[header.index("coverage")] for row in rows] == ["0.500"] + [""] * len(others)
