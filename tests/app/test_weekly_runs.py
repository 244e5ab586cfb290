"""`run` and `--like` after the log has grown, and the lead over the naive rule."""

from dataclasses import replace

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from primetime import api
from primetime.kinds import load_task
from primetime.kinds.base import Step
from primetime.kinds.slots import Slots
from primetime.models.training.runner import IN_WORDS
from primetime.reports.naive import Lead, lead_over_naive, naive_run
from primetime.runtime.files import write_record
from support import random_events, write_log

EVENTS = random_events(users=80)


def grown(folder, events):
    return write_log(folder, EVENTS.head(len(EVENTS) - 50 + events).sort(pl.all()), "folds = 2")


def test_like_finds_the_settings_of_a_run_on_earlier_data(tmp_path, capsys):
    first = api.oof(grown(tmp_path, 0), "decay", params={"half_life": 3}, name="tuned")
    with pytest.raises(api.PrimetimeError, match="tuned was made on other data"):
        api.show(grown(tmp_path, 20), "tuned")
    again = api.oof(tmp_path, like="tuned")
    assert (again.name, again.origin.settings) == ("tuned", first.origin.settings)
    assert again.fingerprint != first.fingerprint
    assert "its score cannot be compared" in capsys.readouterr().err


@pytest.mark.slow
def test_run_fits_again_what_did_well_week_after_week(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Slots, "plan", (Step("decay", 1, 0, 0),))
    recent = (pl.col("days_ago") < 3).sum().alias("recent")
    own = api.oof(grown(tmp_path, 0), "decay", add=recent, params={"half_life": 3}, name="mine")
    api.oof(tmp_path, "last_week")
    api.ensemble(tmp_path, weights={"mine": 1, "last_week": 0})
    for events in (20, 40):
        submission = api.run(grown(tmp_path, events))
        said = capsys.readouterr().err
        assert "with the same settings: mine." in said
        assert {e.name for e in api.leaderboard(tmp_path)} == {"baseline", "blend", "decay", "mine"}
        assert api.show(tmp_path, "mine").run.origin.settings == own.origin.settings
        assert said.endswith(f"{lead_over_naive(load_task(tmp_path), submission.run)}\n")
        api.submit(tmp_path, run="mine")


def test_the_lead_is_over_the_naive_rule_on_the_same_rows(tmp_path):
    run, task = api.oof(grown(tmp_path, 0), "last_week"), load_task(tmp_path)
    assert lead_over_naive(task, run) is None
    api.oof(tmp_path, "baseline")
    lead, truth = lead_over_naive(task, run), task.labels.ravel()
    ours, rules = (
        roc_auc_score(truth, r.predictions(task.validations[0]).values.ravel())
        for r in (run, naive_run(task))
    )
    assert lead.low < lead.lead == pytest.approx(ours - rules) and lead.lead < lead.high < 0
    assert "how often the user was active in the slot" in lead.rule


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "better than the rule"),
        ({"low": -0.01}, "could be luck"),
        ({"lead": -0.02, "low": -0.03, "high": -0.01}, "worse than the rule"),
        ({"run": "baseline"}, "No model beats it"),
    ],
)
def test_a_lead_is_claimed_only_beyond_luck(changes, words):
    lead = Lead("blend", "baseline", "it guesses", "AUC", 0.82, 0.8, 0.02, 0.01, 0.03)
    assert words in str(replace(lead, **changes))


def test_a_submitted_rule_is_also_described_as_its_last_fit_chose_it(tmp_path):
    task = load_task(folder := api.simulate(tmp_path / "churn", users=60, kind="binary"))
    run = api.oof(folder, "baseline")
    write_record(run.folder / "models" / "seed-0" / "final" / IN_WORDS, {"words": "it guesses"})
    assert lead_over_naive(task, run).rule.endswith("for the submission, it guesses")
