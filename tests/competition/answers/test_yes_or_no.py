"""Answers of two words: which is yes, and how they are decided, written and scored."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, f1_score

from primetime import api
from primetime.competition.answers.one_value import YesOrNo
from primetime.competition.scoring.decisions import ACCURACY, F1
from primetime.competition.scoring.metrics import AUC
from support import CUTOFF, END, random_events, write_log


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


@pytest.fixture(scope="module")
def chances():
    random = np.random.default_rng(0)
    values = random.random((80, 1)).round(1)
    return (random.random((80, 1)) < values**2).astype(np.uint8), values


@pytest.mark.parametrize(("metric", "naive"), [(ACCURACY, accuracy_score), (F1, f1_score)])
def test_the_threshold_is_the_best_on_the_other_rows(chances, metric, naive):
    truth, values = chances
    decided = np.zeros_like(truth)
    for part in range(5):
        own = np.arange(80) % 5 == part
        cuts = [2, *(np.arange(9, -2, -1) + 0.5) / 10]
        best = max(cuts, key=lambda cut: naive(truth[~own], values[~own] > cut))
        decided[own] = values[own] > best
    assert metric.score(truth, values) == pytest.approx(naive(truth, decided))
    assert metric.resampled(truth, values).mean() == pytest.approx(naive(truth, decided))


def test_words_are_written_at_the_fitted_threshold():
    answer = YesOrNo("bad").spelled(["Bad", "Good"])
    held = np.array([[0], [0], [1], [1]]), np.array([[0.05], [0.1], [0.3], [0.4]])
    given = [("outcome", 0), ("id", -1)], pl.Series(["a", "b"]), np.array([[0.19], [0.21]])
    assert answer.submission(*given, F1, held).rows() == [("Good", "a"), ("Bad", "b")]
    assert answer.submission(*given, AUC, held).rows() == [(0.19, "a"), (0.21, "b")]


def test_a_file_of_words_is_scored_as_it_stands(tmp_path):
    keys = 'kind = "binary"\nevents = "log.csv"\npositive = "Bad"\nmetric = "f1"'
    (tmp_path / "competition.toml").write_text(keys)
    answers = written(tmp_path / "answers.csv", ["Bad", "Bad", "Bad", "Good"] * 5)
    said = written(tmp_path / "said.csv", ["Bad", "Good", "Good", "Bad"] * 5)
    assert api.score(said, answers) == pytest.approx(0.4)
    assert api.score(said, answers, metric="accuracy") == 0.25
    said = written(tmp_path / "said.csv", [0.9, 0.8, 0.1, 0.2] * 5)
    assert api.score(said, answers, metric="auc") == pytest.approx(2 / 3)


@pytest.mark.slow
def test_words_are_submitted_and_predicted(tmp_path):
    events = random_events(users=90, weeks=4).filter(pl.col("event_time") < END)
    keys = f'kind = "binary"\ncutoff = {CUTOFF.isoformat()}\nlabels = "train.csv"\nfolds = 2\n'
    folder = write_log(tmp_path, events[:, :3], f'{keys}positive = "Bad"\nmetric = "f1"')
    written(folder / "train.csv", ["Bad", "Good", "Good"] * 20)
    assert api.oof(folder, "taste").score == 1
    assert pl.read_csv(api.submit(folder).path)["outcome"].to_list() == ["Bad", "Good", "Good"] * 10
    assert set(api.predict(folder, folder / "log.csv")["outcome"]) == {"Bad", "Good"}
    assert api.export(folder, "oof:taste")["outcome"].dtype.is_float()
