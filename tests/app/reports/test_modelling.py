"""What the report says of searches, public scores and the data."""

from dataclasses import replace

import numpy as np
import optuna
import polars as pl
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from primetime import api
from primetime.competition.scoring.metrics import AUC, RMSE
from primetime.kinds import load_task
from primetime.reports import comparison, leaderboard
from primetime.reports.html.document import render
from primetime.reports.html.parts import Section
from primetime.reports.sections.groups import draw_groups
from primetime.reports.sections.learning import tuning
from primetime.reports.sections.public_scores import draw_public_scores, tracking
from primetime.reports.sections.searches import draw_study
from primetime.reports.sections.viewing import viewing
from primetime.submissions.records import Recorded, recorded
from support import CUTOFF, END, WEEK, random_events, write_competition, write_log

SPACE = {
    "rate": FloatDistribution(0.001, 1, log=True),
    "depth": FloatDistribution(0, 1),
    "loss": CategoricalDistribution(["a", "b", None]),
}


def trial(score, state=TrialState.COMPLETE, **params):
    space = {key: SPACE[key] for key in params}
    return optuna.create_trial(value=score, state=state, params=params, distributions=space)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = write_competition(tmp_path_factory.mktemp("tuned"), random_events())
    return folder, api.tune(folder, "decay", trials=2)


def test_a_study_shows_its_winners_values(tuned):
    folder, run = tuned
    section = tuning(load_task(folder))
    assert "So few trials cannot tell which parameter mattered" in section.text[0]
    for key, winner, _ in section.panels[0].rows:
        assert float(winner) == pytest.approx(run.origin.details["params"][key], rel=1e-3)


@pytest.mark.parametrize(("metric", "pruned", "winner"), [(AUC, 0.9, "0.2"), (RMSE, 0.1, "0.1")])
def test_a_pruned_trial_cannot_win(metric, pruned, winner):
    trials = [trial(0.7, depth=0.1), trial(0.8, depth=0.2)]
    trials.append(trial(pruned, TrialState.PRUNED, depth=0.3))
    sentence = draw_study(panels := [], "s", trials, metric, chart=False)
    assert panels[0].rows == [["depth", winner, "0.1"]]
    assert str(pruned) not in sentence


@pytest.mark.parametrize(("effect", "words"), [(1, "went with depth, by"), (0, "No parameter")])
def test_a_parameter_is_named_only_if_it_mattered(effect, words):
    random = np.random.default_rng(0)
    trials = [
        trial(
            random.normal(0.8, 0.01) - effect * (depth - 0.5) ** 2,
            rate=random.uniform(0.001, 1),
            depth=depth,
            loss=SPACE["loss"].choices[random.integers(3)],
        )
        for depth in random.random(25).tolist()
    ]
    assert words in draw_study([], "s", trials, AUC, chart=True)


@pytest.mark.parametrize(
    ("public", "words"),
    [
        ([1, 2, 3, 4, 6, 5], "Validation tracks the public scores: they put 14 of 15 pairs"),
        ([6, 5, 4, 3, 2, 1], "runs against"),
        ([2, 1, 4, 3, 6, 5], "not clear"),
        ([1, 2, 3], "not clear"),
        ([1, 1, 1, 1, 1, 1], "not clear"),
        ([1], "One public score"),
    ],
)
def test_validation_tracks_public_scores_only_beyond_chance(public, words):
    assert words in tracking(np.c_[np.arange(len(public)), public])


def test_the_numbers_of_crowded_public_scores_do_not_overprint(opened, tmp_path):
    scores = [0.7, 0.83, 0.831, 0.8311, 0.833, 0.835]
    records = [Recorded(tmp_path, "run", "", "", score, score - 0.05) for score in scores]
    text = draw_public_scores(panels := [], records, AUC)
    (path := tmp_path / "page.html").write_text(
        render("", [], [Section("", text, panels)]), "utf-8"
    )
    page, seen = opened(path, 360), set()
    assert "0.0500 lower" in page.inner_text("main")
    for chart in panels[:2]:
        page.goto(chart.svg)
        numbers = page.locator("text").filter(has_not_text=".").filter(has_not_text="o").all()
        corners = np.array([[(box := n.bounding_box())["x"], box["y"]] for n in numbers])
        assert (np.abs(corners[:, None] - corners) < 14).all(axis=2).sum() == len(numbers)
        seen |= {number.text_content() for number in numbers}
    assert seen == set("12456")


def test_a_submission_of_another_metric_is_left_out(tuned):
    folder, _ = tuned
    api.submit(folder)
    api.record(folder, 0.8123)
    assert "One public" in draw_public_scores([], recorded(load_task(folder)), AUC)[0]
    keys = (spec := folder / "competition.toml").read_text()
    try:
        spec.write_text(f'metric = "logloss"\n{keys}')
        assert not api.record(folder, 0.8123).comparable
        task = load_task(folder)
        [text] = draw_public_scores(panels := [], recorded(task), task.metric)
    finally:
        spec.write_text(keys)
    assert text.startswith("Left out of the comparison: 1 submission")
    assert [panel.title for panel in panels] == ["Submissions that are left out"]


def test_no_zero_has_a_sign_or_is_called_worse(tuned):
    folder, run = tuned
    scores = {name: score - 1e-6 for name, score in run.scores.items()}
    twin = replace(run, name="twin", scores=scores, resampled=[s - 1e-6 for s in run.resampled])
    verdict = comparison.verdict(load_task(folder), run, twin)
    assert "no clear difference" in verdict
    assert "-0.0000" not in f"{verdict} {leaderboard.entries([run, twin], AUC)}"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    events = random_events(users=130, weeks=4).filter(pl.col("event_time") < END)
    folder = write_log(tmp_path_factory.mktemp("log"), events, f"cutoff = {CUTOFF.isoformat()}")
    pl.DataFrame({"title_id": range(30), "title": [f"Film {n}" for n in range(30)]}).write_csv(
        folder / "films.csv"
    )
    with (folder / "competition.toml").open("a") as file:
        file.write('\n[tables.titles]\nfiles = "films.csv"\nname = "title"\n')
    return load_task(folder), events


def test_top_titles_are_named_and_counted_up_to_the_cutoff(log):
    task, events = log
    counts = events.group_by("title_id").agg(pl.col("user_id").n_unique(), pl.len())
    expected = [[f"Film {t} ({t})", str(n), f"{n / 130:.1%}", str(e)] for t, n, e in counts.rows()]
    rows = viewing(task).panels[-1].rows
    assert all(row in expected for row in rows)
    assert int(rows[0][1]) == counts["user_id"].max()


def test_the_least_active_users_are_named_if_they_are_predicted_worst(log):
    task, events = log
    counts = events.filter(pl.col("event_time") < END - WEEK)["user_id"].value_counts()
    most = counts["count"].quantile(0.25, "lower")
    quiet = counts.filter(pl.col("count") <= most)["user_id"].cast(pl.String).to_list()
    skill = 2 * ~task.ids(task.train.rows).is_in(quiet).to_numpy()[:, None]
    predicted = skill * task.labels + np.random.default_rng(0).normal(size=task.labels.shape)
    [sentence] = draw_groups([], task, task.labels, predicted)
    assert f"{len(quiet)} of 130 scored users with 1 to {most:.0f} events" in sentence
