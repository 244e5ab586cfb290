from pathlib import Path

import pytest

from primetime.competition.scoring.metrics import AUC, RMSE
from primetime.ensembles.choice import best
from primetime.models.training.runs import Origin, Run


def run(name, score, noise=0.0, members=(), method="weighted", named=False):
    settings = {"method": method, "runs": list(members) if named else None} if members else {}
    details = {"digests": {member: {"oof": member} for member in members}}
    origin = Origin("ensemble" if members else "model", settings, {}, list(members), 0, details)
    resampled = [score - noise, score + noise] * 20
    return Run(name, Path(), origin, "", "", {"oof": score}, resampled, {"oof": name}, "", "", {})


@pytest.mark.parametrize("metric", [AUC, RMSE], ids=["higher", "lower"])
@pytest.mark.parametrize(
    ("lead", "noise", "expected"),
    [(0.01, 0.02, "blend"), (0.01, 0.005, "a"), (-0.01, 0, "blend"), (1e-9, 0, "blend")],
)
def test_a_run_must_lead_the_blend_by_more_than_noise(metric, lead, noise, expected):
    runs = [run("a", 0.8 + metric.sign * lead, noise), run("blend", 0.8, members="ab")]
    assert best(runs, metric).name == expected


def test_a_sure_lead_counts_although_a_lucky_run_is_on_top():
    runs = [run("a", 0.83, 0.05), run("b", 0.81, 0.001), run("blend", 0.8, members="ab")]
    assert best(runs, AUC).name == "b"


def test_the_blend_is_the_default_one_of_all_runs():
    runs = [
        *(run(name, 0.7) for name in "abc"),
        run("blend", 0.81, 0.05, "ab"),
        run("blend-2", 0.8, 0, "abc"),
        run("blend-0f", 0.82, 0.05, "abc", named=True),
        run("stack", 0.82, 0.05, "abc", "stack"),
    ]
    assert best(runs, AUC).name == "blend-2"


def test_without_a_blend_the_simplest_of_the_best_wins():
    runs = [run("a", 0.8), run("b", 0.7), run("stack", 0.80001, 0, "ab", "stack")]
    assert best(runs, AUC).name == "a"
