"""Scores of titles keep their titles."""

import numpy as np
import polars as pl

from primetime.competition.predictions import Predictions, TitleScores, aligned

IDS = pl.Series(["a", "b"])


def scores(*cells, ids=IDS):
    schema = {"row": int, "title": str, "score": float}
    return TitleScores.from_cells(ids, pl.DataFrame(cells, schema, orient="row"))


def test_they_are_stored_with_their_titles_and_in_order(tmp_path):
    scores((1, "y", 0.25), (1, "x", 0.5)).save(tmp_path / "test.parquet")
    loaded = Predictions.load(tmp_path / "test.parquet")
    assert loaded.ids.to_list() == ["a", "b"]
    assert loaded.frame().rows() == [("b", "y", 0.25), ("b", "x", 0.5)]


def test_no_title_at_all_can_be_stored(tmp_path):
    scores().save(tmp_path / "test.parquet")
    assert Predictions.load(tmp_path / "test.parquet").frame().is_empty()


def test_members_are_aligned_on_the_union_of_their_titles():
    one = scores((0, "x", 0.5), (0, "y", 0.25), (1, "x", 1.0))
    other = scores((1, "z", 0.75), (1, "x", 0.125), (0, "x", 0.5), ids=IDS.reverse())
    union, values = aligned([one, other], IDS)
    assert union.frame().select("id", "title").rows() == [*zip("aaab", "xyzx", strict=True)]
    np.testing.assert_array_equal(
        values, [[[0.5, 0.25, 0], [1, 0, 0]], [[0.125, 0, 0.75], [0.5, 0, 0]]]
    )
