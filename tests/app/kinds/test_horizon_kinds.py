"""The kinds binary, regression and titles, through every command."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from support import CUTOFF, END, FEW_TREES, WEEK, random_events, write_competition, write_log

TIME, USER, TITLE = pl.col("event_time"), pl.col("user_id"), pl.col("title_id")
KEYS = f'cutoff = {CUTOFF.isoformat()}\nhorizon = "1w"\nfolds = 2\n'


@pytest.fixture(scope="module")
def events():
    rows = random_events(users=150, weeks=5).filter(TIME < END - (USER % 9 - 5) * WEEK)
    return rows.select(USER, TIME, "played_duration", title_id=pl.format("drama {}", TITLE))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "chance", "method"),
    [("binary", 0.6, "stack_features"), ("regression", 1.8, "stack"), ("titles", 0.3, "greedy")],
)
def test_a_kind_is_a_full_citizen(tmp_path, events, kind, chance, method):
    folder = write_log(tmp_path, events, f'kind = "{kind}"\n{KEYS}')
    runs = [api.oof(folder, "baseline"), api.oof(folder, "lgbm", params=FEW_TREES)]
    runs += [api.oof(folder, "cnn", params={"steps": 60}), api.ensemble(folder, method)]
    runs += [api.tune(folder, "xgb", trials=2, params={"rounds": 40})]
    sign = -1 if kind == "regression" else 1
    assert all(sign * run.score > sign * chance for run in runs), runs

    submission = api.submit(folder, run=runs[1].name, details=tmp_path / "list.parquet")
    listed = api.predict(folder, folder / "log.csv", run=runs[1].name, details=True)
    assert_frame_equal(listed, pl.read_parquet(submission.details), check_dtypes=False)
    again = api.predict(folder, folder / "log.csv", run=runs[1].name)
    assert_frame_equal(again, pl.read_csv(submission.path), check_dtypes=False, abs_tol=1e-4)
    if kind == "titles":
        hits = api.explain(folder, 5, run="baseline").answers["reason"]
        assert not hits.str.starts_with("you watched drama").any()
    assert not api.explain(folder, 5, run=runs[1].name).effects.is_empty()
    assert [check.findings for check in api.check(folder)] == [[]] * 4
    page = api.report(folder).read_text(encoding="utf-8")
    assert "is strong and weak" in page
    assert ("had an average active_days of" in page) == (kind == "regression")
    assert ("recall is" in page) == (kind == "titles")


@pytest.mark.slow
def test_labels_of_any_meaning_are_learned_and_named_as_in_the_sample(tmp_path, events):
    folder = write_log(tmp_path, events.filter(TIME < END), 'kind = "binary"\nfolds = 2\n')
    busy = events.filter(TIME < END).group_by(USER).agg(renewed=pl.len() > 20).sort(USER)
    busy[:100].with_columns(pl.col("renewed").replace_strict({True: "Yes", False: "no"})).write_csv(
        folder / "labels.csv"
    )
    busy[100:].select(will_renew=0, id=USER).write_csv(folder / "sample.csv")
    with (folder / "competition.toml").open("a") as spec:
        spec.write('labels = "labels.csv"\nsample = "sample.csv"\nhorizon = "1w"\n')
    assert api.tune(folder, "linear", trials=2).scores["oof"] > 0.9
    written = pl.read_csv(api.submit(folder).path)
    assert written.columns == ["will_renew", "id"]
    assert api.score(written, busy[100:]) > 0.9


@pytest.mark.parametrize("metric", ["mae", "rmsle", "worst.py"])
@pytest.mark.slow
def test_a_regression_follows_its_metric(tmp_path, events, metric):
    keys = f'kind = "regression"\ntarget = "sum(played_duration)"\nmetric = "{metric}"\n{KEYS}'
    folder = write_log(tmp_path, events, keys)
    (folder / "worst.py").write_text("def worst(a, b):\n    return (abs(a - b) ** 3).mean()\n")
    for model in ("lgbm", "baseline"):
        api.oof(folder, model, params=FEW_TREES if model == "lgbm" else None)
    blend, truth = api.ensemble(folder), api.export(folder, "labels")[:, 1].to_numpy()
    error = np.abs(truth - (predicted := api.export(folder, "oof:blend")[:, 1].to_numpy()))
    logs = np.sqrt(np.mean((np.log1p(truth) - np.log1p(predicted)) ** 2))
    expected = {"mae": error.mean(), "rmsle": logs, "worst.py": (error**3).mean()}
    assert blend.score == pytest.approx(expected[metric], rel=1e-4)
    scores = [entry.score for entry in api.leaderboard(folder)]
    assert scores == sorted(scores)
    assert error.mean() < np.abs(truth - truth.mean()).mean() * (1.5 if metric == "rmsle" else 1)


def test_a_column_that_holds_the_future_is_named(tmp_path, events, capsys):
    folder = write_log(tmp_path, events, f'kind = "binary"\n{KEYS}')
    members = api.export(folder, "labels").rename({"churn": "cancelled"}).with_columns(age=USER % 7)
    members.write_csv(folder / "members.csv")
    tables = 'known_ahead = "users"\n[tables]\nusers = "members.csv"'
    write_log(folder, events, f'kind = "binary"\n{KEYS}{tables}')
    [finding] = [
        f for check in api.check(folder) if "Columns" in check.name for f in check.findings
    ]
    assert 'ignore = ["cancelled"]' in finding.fix
    api.run(folder, budget=1)
    assert '"cancelled" alone predicts the label suspiciously well' in capsys.readouterr().err
    write_log(folder, events, f'kind = "binary"\n{KEYS}ignore = ["cancelled"]\n{tables}')
    api.run(folder, budget=1)
    assert "suspiciously" not in capsys.readouterr().err


@pytest.mark.parametrize("repeats", [True, False])
def test_titles_are_repeated_only_if_people_repeat_them(tmp_path, events, repeats):
    turn = pl.int_range(pl.len()).over(USER)
    title = USER * 2 + turn % 2 if repeats else (turn * 7 + USER) % 97
    events = events.with_columns(title_id=title.cast(str).str.zfill(4))
    folder = write_log(tmp_path, events, f'kind = "titles"\nsample = "sample.csv"\n{KEYS}')
    (folder / "sample.csv").write_text("user_id,next\n0,\n1,\n2,\nnew,\n")
    api.oof(folder, "lgbm", params=FEW_TREES)
    lists = dict(pl.read_csv(api.submit(folder).path, infer_schema=False).rows())
    assert len(set(lists.pop("new").split())) == 12
    for user, listed in lists.items():
        seen = events.filter(TIME < END, user_id=int(user))["title_id"]
        assert [title in seen for title in listed.split()[:2]] == [repeats] * 2


def test_a_push_gets_its_title(tmp_path):
    folder = write_competition(tmp_path / "slots")
    api.oof(folder, "decay")
    (tmp_path / "lists.csv").write_text("user_id,titles\n45,My%20Love b\n46,c\n")
    pushes = api.schedule(folder, threshold=0, quiet=None, titles=tmp_path / "lists.csv").table
    assert pushes.filter(user_id=45)["title"].to_list() == ["My Love", "b", "My Love"]
    assert pushes["title"].null_count() == 0
    (tmp_path / "days.csv").write_text("user_id,active_days\n45,3.25\n46,0\n")
    with pytest.raises(api.PrimetimeError, match="has no titles"):
        api.schedule(folder, threshold=0, titles=tmp_path / "days.csv")
