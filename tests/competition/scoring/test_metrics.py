import numpy as np
import pytest
from sklearn import metrics as reference

from primetime import api
from primetime.competition.answers.one_value import Number
from primetime.competition.scoring.metrics import log_loss
from support import write_competition

CLOSE = "(abs(truth - predicted) <= 1).mean()"


def own(folder, expression, higher_is_better=None):
    (folder / "own.py").write_text(f"def mine(truth, predicted):\n    return {expression}\n")
    return Number().metric("own.py", folder, higher_is_better)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log_loss_clips_as_scikit_learn_does(dtype):
    truth, predicted = np.array([1, 0, 1, 0]), np.array([0, 1, 1e-10, 0.25], dtype)
    expected = reference.log_loss(truth, predicted.astype(float))
    assert log_loss(truth, predicted) == pytest.approx(expected)


@pytest.mark.parametrize("expression", [CLOSE, "float('nan')"])
def test_an_unclear_direction_asks_for_the_key(tmp_path, expression):
    with pytest.raises(api.PrimetimeError, match="Set higher_is_better"):
        own(tmp_path, expression)
    higher, lower = (own(tmp_path, expression, given) for given in (True, False))
    assert (higher.sign, lower.sign) == (1, -1)
    assert higher.key != lower.key


def test_the_key_is_another_metric_only_where_it_overrules_the_trial(tmp_path):
    error = "abs(truth - predicted).mean()"
    tried, lower, higher = (own(tmp_path, error, given) for given in (None, False, True))
    assert (tried.sign, lower.sign, higher.sign) == (-1, -1, 1)
    assert tried.key == lower.key != higher.key


def test_with_the_key_a_function_need_not_suit_the_trial(tmp_path):
    assert own(tmp_path, "(truth - predicted) @ [1, 2]", False).sign == -1


def test_the_key_cannot_contradict_a_built_in_metric(tmp_path):
    assert Number().metric("rmse", tmp_path, False).sign == -1
    with pytest.raises(api.PrimetimeError, match="is true, but a lower RMSE is better"):
        Number().metric(None, tmp_path, True)


def test_scoring_a_file_needs_no_direction(tmp_path):
    own(tmp_path, CLOSE, True)
    (tmp_path / "answers.csv").write_text("user_id,days\n1,0\n2,5\n")
    (tmp_path / "given.csv").write_text("user_id,days\n1,0.5\n2,3\n")
    files = (tmp_path / "given.csv", tmp_path / "answers.csv")
    assert api.score(*files, metric=str(tmp_path / "own.py")) == 0.5


@pytest.mark.parametrize("value", ["inf", "nan"])
def test_a_score_that_is_not_finite_stores_no_run(tmp_path, value):
    folder = write_competition(tmp_path)
    own(folder, f"float('{value}')", True)
    spec = folder / "competition.toml"
    spec.write_text('metric = "own.py"\nhigher_is_better = true\n' + spec.read_text())
    with pytest.raises(api.PrimetimeError, match=f"The metric mine gives {value}"):
        api.oof(folder, "decay", debug=True)
    with pytest.raises(api.PrimetimeError, match=f"The metric mine gives {value}"):
        api.tune(folder, "decay", trials=2, debug=True)
    assert not api.leaderboard(folder)
