"""Answers of two words: which is yes, and how they are decided, written and scored."""

import polars as pl
import pytest

from primetime import api
from primetime.competition.answers.one_value import YesOrNo


def written(path, cells):
    pl.DataFrame({"user_id": range(len(cells)), "outcome": cells}).write_csv(path)
    return path


@pytest.mark.parametrize(
    ("positive", "cells", "expected"),
    [
        ("Bad", ["Good", "Bad", "bad"], [0, 1, 1]),
        ("Bad", ["Good", "Good"], [0, 0]),
        ("2", ["1", "2.0"], [0, 1]),
        ("False", ["yes", "no"], [0, 1]),
        (None, ["yes", "no"], [1, 0]),
    ],
)
def test_positive_names_the_yes(tmp_path, positive, cells, expected):
    grid = YesOrNo(positive).read(written(tmp_path / "train.csv", cells), "labels")
    assert grid.values[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("positive", "cells", "message"),
    [
        (None, ["Good", "Bad"], 'the answers "Bad" and "Good".*positive = "Good"'),
        (None, ["Good", "Bad", "Ugly"], 'line 2.*kind = "classes"'),
        ("Late", ["Good", "Bad"], 'positive is "Late", but the labels are Bad, Good'),
        ("Bad", ["Good", "Bad", "Ugly"], 'kind = "classes"'),
        ("Bad", ["Good", None, "Bad"], "line 3.*Expected an answer"),
    ],
)
def test_unclear_words_stop(tmp_path, positive, cells, message):
    with pytest.raises(api.PrimetimeError, match=message):
        YesOrNo(positive).read(written(tmp_path / "train.csv", cells), "labels")
