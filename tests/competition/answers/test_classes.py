"""Classes: how they are read, learned, written and scored."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics as reference

from primetime import api
from primetime.competition.answers.classes import Classes
from primetime.competition.scoring.decisions import CLASS_ACCURACY, MACRO_F1
from primetime.competition.scoring.metrics import CLASS_LOG_LOSS
from primetime.competition.scoring.objectives import CLASS, Objective
from primetime.kinds import load_task
from primetime.models.base import Batch, Features, Model
from support import CUTOFF, END, FEW_TREES, random_events, write_log

NAMES = ["<i>kids", "=1+1", "drama"]
# `random_events` gives each third of the users their own titles.
TRUTH = pl.DataFrame({"user_id": range(90), "likes": NAMES * 30})


def competition(folder, columns=NAMES[::-1], labels=TRUTH[:60], keys=""):
    events = random_events(users=90, weeks=4).filter(pl.col("event_time") < END)
    keys += f'\nkind = "classes"\ncutoff = {CUTOFF.isoformat()}\nhorizon = "1w"\nfolds = 2\n'
    write_log(folder, events[:, :3], f'{keys}labels = "train.csv"\nsample = "sample.csv"')
    labels.write_csv(folder / "train.csv")
    TRUTH[60:].select("user_id", **dict.fromkeys(columns, 0)).write_csv(folder / "sample.csv")
    return folder


def test_scores_of_files_match_scikit_learn():
    chances = np.random.default_rng(0).dirichlet([1, 2, 3], 90)
    wide = TRUTH[:, :1].hstack(pl.DataFrame(chances, NAMES))[::-1, [3, 0, 1, 2]]
    said = TRUTH.with_columns(likes=pl.Series(NAMES).gather(chances.argmax(axis=1)))
    true = TRUTH["likes"]
    assert api.score(wide, TRUTH) == pytest.approx(reference.log_loss(true, chances))
    for file in (wide, said):
        assert api.score(file, TRUTH, metric="accuracy") == (true == said["likes"]).mean()
        expected = reference.f1_score(true, said["likes"], average="macro")
        assert api.score(file, TRUTH, metric="macro_f1") == pytest.approx(expected)
    two = TRUTH.filter(pl.col("likes") != "drama")
    assert api.score(wide, two) == pytest.approx(
        -np.log(chances[two["user_id"], [0, 1] * 30]).mean()
    )


def test_the_slope_is_that_of_the_loss():
    truth, chances = np.array([0, 1, 0], np.uint8), np.array([0.2, 0.5, 0.3])
    moved = [CLASS_LOG_LOSS.loss(truth, chances + step) for step in 1e-7 * np.eye(3)]
    slopes = 3e7 * (np.array(moved) - CLASS_LOG_LOSS.loss(truth, chances))
    np.testing.assert_allclose(CLASS_LOG_LOSS.slope(truth, chances), slopes, atol=1e-4)


def test_macro_f1_finds_a_rare_class_that_is_never_the_likeliest():
    truth = np.array([[1, 0]] * 18 + [[0, 1]] * 2)
    chances = np.where(truth[:, 1:], [0.6, 0.4], [0.95, 0.05])
    assert MACRO_F1.score(truth, chances) == 1
    assert CLASS_ACCURACY.score(truth, chances) == 0.9


def test_the_submission_follows_the_sample(tmp_path):
    ids, values = pl.Series(["60", "61"]), np.array([[0.5, 0.3, 0.2], [0.1, 0.7, 0.2]])
    wide, narrow = (
        load_task(competition(tmp_path / name, columns))
        for name, columns in {"wide": NAMES[::-1], "narrow": ["guess"]}.items()
    )
    held = wide.predictions(wide.train, wide.labels)
    assert wide.labels[:3].tolist() == np.eye(3).tolist()
    assert wide.submission(ids, values, held).row(0, named=True) == (
        {"user_id": "60", "drama": 0.2, "'=1+1": 0.3, "<i>kids": 0.5}
    )
    assert narrow.submission(ids, values, held)["guess"].to_list() == ["<i>kids", "'=1+1"]
    for task in (wide, narrow):
        task.table(ids, values).write_csv(file := tmp_path / "chances.csv")
        np.testing.assert_allclose(
            task.read_predictions(file, ids, "the test set").values, values, 1e-6
        )


def test_a_sample_may_put_a_word_before_numbered_classes():
    sample = [("id", -1), ("class_10", 0), ("class_2", 1), ("class_1", 2)]
    header = Classes(("1", "10", "2")).header("id", "", SimpleNamespace(sample="s.csv"), sample)
    assert [at for _, at in header] == [-1, 1, 2, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"columns": [*NAMES, "news"]}, 'sample.csv has the class "news", which no label has'),
        ({"columns": NAMES[:2]}, 'sample.csv has no columns for the class "drama"'),
        ({"labels": TRUTH[[*range(0, 60, 3), 1, 4, 2]]}, '"drama" in only 1 of its rows'),
        ({"labels": TRUTH[:60:3], "columns": ["guess"]}, "is <i>kids for all 20 users"),
        ({"labels": pl.DataFrame({"user_id": range(300), "n": range(300)})}, "300 classes"),
        ({"labels": pl.DataFrame({"user_id": [1, 2], "n": ["a", None]})}, "line 3.*a class"),
        ({"keys": 'target = "churn"'}, "Remove target"),
    ],
)
def test_bad_classes_stop(tmp_path, changes, message):
    with pytest.raises(api.PrimetimeError, match=message):
        load_task(competition(tmp_path, **changes))


class Squared(Model):
    def fit(self, data):
        assert (data.targets.shape[1], self.objective.axis) == (1, None)
        self.chance = data.targets.mean() ** 2

    def predict(self, features):
        return np.full((len(features), 1), self.chance)


def test_any_model_is_fitted_once_a_class_and_normalised(tmp_path):
    features, objective = Features(np.arange(4), {}), Objective("binary", (0, 1), axis=CLASS)
    model, loaded = Squared({}, 0, objective), Squared({}, 0, objective)
    model.fit(Batch(features, np.eye(3)[[0, 2, 2, 2]], np.zeros(4)))
    model.save(tmp_path)
    loaded.load(tmp_path)
    np.testing.assert_allclose(loaded.predict(features), [[0.1, 0, 0.9]] * 4, atol=1e-5)


@pytest.mark.slow
def test_classes_are_a_full_citizen(tmp_path):
    from sklearn.naive_bayes import GaussianNB

    folder = competition(tmp_path / "likes")
    runs = [api.oof(folder, "taste"), api.oof(folder, GaussianNB(), features=["tastes"])]
    runs += [api.oof(folder, "lgbm", params=FEW_TREES, features=["tastes"])]
    for output in ("oof", "test"):
        api.export(folder, f"{output}:taste").write_csv(tmp_path / f"{output}.csv")
    runs += [api.add(folder, "theirs", oof=tmp_path / "oof.csv", test=tmp_path / "test.csv")]
    runs += [api.ensemble(folder, method) for method in ("weighted", "greedy", "stack")]
    assert all(run.score < 0.7 for run in runs), runs
    for run in runs:
        np.testing.assert_allclose(run.predictions("test").values.sum(axis=1), 1, rtol=1e-5)
    assert api.tune(folder, "taste", trials=2).score < 0.7

    submission = api.submit(folder, run="taste")
    assert api.score(submission.path, TRUTH[60:], metric="accuracy") == 1
    again = api.predict(folder, folder / "log.csv", run="taste")
    assert_frame_equal(again[:30], pl.read_csv(submission.path), check_dtypes=False, abs_tol=1e-4)
    assert "(points to drama)" in str(api.explain(folder, 5, run=runs[2].name))
    assert not any(check.findings for check in api.check(folder))
    page = api.report(folder).read_text(encoding="utf-8")
    assert "AUC by class" in page
    assert "had the class that was predicted" in page
    assert "<i>kids" not in page


def test_rows_with_their_own_ids_take_classes(tmp_path):
    rows = TRUTH.with_columns(row=pl.format("r{}", "user_id"))
    folder = competition(tmp_path, labels=rows[:60], keys='test = "test.csv"\nrows.id = "row"')
    rows[60:].drop("likes").write_csv(folder / "test.csv")
    rows[60:].select("row", guess=0).write_csv(folder / "sample.csv")
    task = load_task(folder)
    held = task.predictions(task.train, task.labels)
    said = task.submission(task.ids(task.train.rows), task.labels, held)
    assert said.rows()[:3] == [("r0", "<i>kids"), ("r1", "'=1+1"), ("r2", "drama")]
