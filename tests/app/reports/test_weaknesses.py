"""What the report says of weak groups and of calibration, on simulated predictions."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from primetime.competition.scoring.metrics import absolute_error, pooled_auc
from primetime.reports.sections.groups import Group, scored, weakest
from primetime.reports.sections.weaknesses import draw_calibration

WORDS = "users", "left", "stayed"


def ranked(random, skill, rows=200):
    truth = random.random(rows) < 0.3
    return truth * 1, skill * truth + random.normal(size=rows)


def test_the_worst_of_many_equal_groups_is_seldom_named():
    random = np.random.default_rng(0)
    reports = ({str(n): ranked(random, 1) for n in range(14)} for _ in range(30))
    assert sum(bool(weakest([scored(pooled_auc, parts)], 1)) for parts in reports) <= 3


def test_a_group_that_is_really_weak_is_named_and_a_tiny_one_is_left_out():
    random = np.random.default_rng(0)
    parts = {str(n): ranked(random, 0 if n == 5 else 1.2) for n in range(14)}
    groups = scored(pooled_auc, parts | {"tiny": ranked(random, -3, 20)})
    assert len(groups) == 14
    assert weakest([groups], 1).score == pytest.approx(roc_auc_score(*parts["5"]))


def test_the_error_of_a_large_group_is_that_of_its_whole_size():
    truth = np.random.default_rng(0).normal(size=10_000)
    (group,) = scored(absolute_error, {"all": (truth, 0 * truth)})
    assert group.error == pytest.approx(np.abs(truth).std() / 100, rel=0.3)


def test_weak_follows_the_metric_and_no_spread_is_no_proof():
    groups = [Group("a", 900, 0.02, 0.003), Group("b", 900, 0.02, 0.003)]
    assert weakest([[*groups, Group("no hit", 30, 0, 0)]], 1) is None
    assert weakest([[*groups, Group("large errors", 900, 0.06, 0.003)]], -1).name == "large errors"


@pytest.mark.parametrize(
    ("bands", "words"),
    [
        ([(0.1, 0.1, 9700), (0.85, 0.84, 300)], "can be taken as chances"),
        (
            [(0.1, 0.1, 9700), (0.85, 0.7, 300)],
            "15.0 points too high: of the 300 users given about 85%, 70% left",
        ),
        ([(0.008, 0.04, 5000)], "3.2 points too low"),
        ([(0.25, 0.25, 40), (0.75, 0.75, 40)], "too few users to tell"),
    ],
)
def test_predictions_are_called_chances_only_if_every_band_holds(bands, words):
    predicted = np.concatenate([np.full(size, said) for said, _, size in bands])
    truth = np.concatenate([np.arange(size) < round(seen * size) for _, seen, size in bands]) * 1
    sentence = draw_calibration([], truth, predicted, WORDS)
    assert words in sentence
    assert ("can be taken" in sentence) == ("can be taken" in words)


def test_one_users_cells_count_as_one_piece_of_evidence():
    truth = np.repeat(np.arange(40)[:, None] < 16, 28, axis=1) * 1
    assert "too few" in draw_calibration([], truth, np.full(truth.shape, 0.5), WORDS)
