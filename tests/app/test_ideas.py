"""Frames, expressions, functions and estimators, as a notebook gives them."""

import shutil
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.api import ideas
from primetime.competition.log import store
from primetime.kinds import load_task
from primetime.models.training.config import RunConfig
from support import CUTOFF, DAY, END, FEW_TREES, labels_of, random_events

EVENTS = random_events()
VISIBLE = EVENTS.filter(pl.col("event_time") < END)
RECENT = pl.col("played_duration").filter(pl.col("days_ago") <= 7).sum().alias("recent")
QUICK = {"features": "totals", "params": FEW_TREES | {"pretrain_rows": 100}}


def make(folder, events=EVENTS, ids=lambda frame: frame):
    labels, sample = labels_of(EVENTS, range(45)), labels_of(EVENTS.clear(), range(45, 60))
    frames = {"events": ids(events), "labels": ids(labels), "sample": ids(sample)}
    return api.init(folder, **frames, cutoff=CUTOFF, folds=2).parent


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return make(tmp_path_factory.mktemp("ideas"))


def test_an_expression_sees_only_the_past(shared):
    week = VISIBLE.filter(pl.col("event_time") >= END - 7 * DAY)
    sums = dict(week.group_by("user_id").agg(pl.col("played_duration").sum()).rows())
    assert api.export(shared, RECENT).rows() == [(user, sums.get(user, 0)) for user in range(60)]


@pytest.mark.slow
def test_a_function_sees_all_users_and_an_expression_one_in_any_blocks(tmp_path, monkeypatch):
    def users(events):
        return events.select(pl.col("user_id").unique(), last=pl.col("user_id").max())

    monkeypatch.setattr(store, "BLOCK_EVENTS", 500)
    folder = make(tmp_path)
    assert api.export(folder, users)["last"].to_list() == [59] * 60
    viewers = pl.col("user_id").n_unique().over("title_id").max()
    assert api.export(folder, viewers)[:, 1].to_list() == [1] * 60


@pytest.mark.slow
def test_a_difference_of_counts_can_be_negative(shared):
    def shortfall(events):
        counts = events.group_by("user_id").len()
        return counts.select("user_id", half=(pl.col("len") - 1000) / 2)

    expected = [(count - 1000) / 2 for _, count in sorted(VISIBLE.group_by("user_id").len().rows())]
    for idea in (shortfall, (pl.len() - 1000) / 2):
        assert api.export(shared, idea)[:, 1].to_list() == expected


def within(events, days):
    return events.group_by("user_id").agg(n=(pl.col("days_ago") < days).sum())


def window(days):
    def recent(events):
        return within(events, days)

    return recent


@pytest.mark.parametrize(
    "made",
    [
        lambda days: lambda events: within(events, days),
        lambda days: partial(within, days=days),
        lambda days: (pl.col("days_ago") + (-1) ** days).min(),
        window,
    ],
)
def test_ideas_without_a_name_of_their_own_never_replace_each_other(shared, made):
    task = load_task(shared)
    files = ideas.feature_sets(task, [made(3), made(4), made(3)])
    assert files[0] == files[2]
    config = RunConfig.of(task, "logistic", features=files[:1]).with_features(task, files[1:2])
    assert config.features == files[:2]


def test_a_named_idea_replaces_its_namesake_and_says_so(shared, capsys):
    task, files = load_task(shared), []
    for days in (3, 4):
        recent = window(days)
        files += ideas.feature_sets(task, recent)
    config = RunConfig.of(task, "logistic", features=files[:1]).with_features(task, files[1:])
    assert config.features == files[1:]
    assert "The new recent replaces the earlier one" in capsys.readouterr().err


def test_a_frame_of_users_is_refused_whatever_the_sample_calls_them(tmp_path):
    sample = labels_of(EVENTS.clear(), range(60)).rename({"user_id": "id"})
    api.init(tmp_path, events=EVENTS, sample=sample, cutoff=CUTOFF)
    with pytest.raises(api.PrimetimeError, match="frame EVENTS from outside, which has user_id"):
        api.export(tmp_path, lambda events: EVENTS.group_by("user_id").len())


def test_an_estimator_is_stored_unfitted_and_refused_if_its_arguments_do_not_make_it(shared):
    from sklearn.linear_model import LogisticRegression

    task, changed = load_task(shared), LogisticRegression()
    fitted = LogisticRegression().fit([[0], [1]], [0, 1])
    assert ideas.model_reference(task, fitted) == ideas.model_reference(task, changed)
    changed.shrink = 2
    with pytest.raises(api.PrimetimeError, match=r"logisticregression\.shrink would not be"):
        ideas.model_reference(task, changed)


def test_text_becomes_a_category_and_a_time_days_before_the_cutoff(shared):
    def last(events):
        side = pl.when(pl.col("platform").cast(pl.Int8) == 0).then(pl.lit("tv")).otherwise(None)
        return events.group_by("user_id").agg(side=side.last(), seen=pl.col("event_time").max())

    found = api.export(shared, last)
    assert found["side:category"].to_list() == [0, None] * 30
    latest = VISIBLE.group_by("user_id").agg(pl.col("event_time").max()).sort("user_id")
    assert np.allclose(found["seen"], (END - latest["event_time"]) / DAY, atol=1e-4)


@pytest.mark.parametrize(
    ("idea", "message"),
    [
        (pl.col("played_duraton").sum(), 'Did you mean "played_duration"'),
        (pl.col("played_duration"), "Expected one value for each user"),
        (lambda events: events, "several rows for one user"),
        (lambda events: events.select(pl.len()), "Expected user_id and at least one feature"),
        (lambda events: EVENTS.group_by("user_id").len(), "may hold the future"),
        (EVENTS, "A finished table cannot be computed again"),
    ],
)
def test_a_wrong_idea_is_refused_at_once(shared, idea, message):
    with pytest.raises(api.PrimetimeError, match=message):
        api.oof(shared, "lgbm", add=idea)


@pytest.mark.slow
def test_an_added_expression_builds_only_itself_and_predicts_later(shared, tmp_path, capsys):
    base = api.oof(shared, "lgbm", **QUICK)
    cache = shared / ".primetime/cache/features"
    before = set(cache.rglob("manifest.json"))
    run = api.oof(shared, like=base, add=RECENT)
    built = set(cache.rglob("manifest.json")) - before
    assert {file.relative_to(cache).parts[0] for file in built} == {"recent"}
    assert any("earlier" in str(file) for file in built)
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"{run.name} against {base.name}: ")

    assert api.oof(shared, like=base, add=[RECENT]).score == run.score
    assert api.oof(shared, like=run, drop="recent").name == base.name
    assert "done in" not in capsys.readouterr().err
    assert run.predictions("oof").frame()["id"].to_list() == list(range(45))
    differences = api.compare(shared, base, run).differences
    assert differences == {"features": ("-", "recent"), "idea recent": ("-", str(RECENT))}
    matrix = api.export(shared, f"matrix:{run.name}")
    assert matrix.columns[:2] == ["user_id", "fold"]
    assert matrix["recent.recent"].equals(api.export(shared, RECENT)["recent"][:45])
    assert "recent.recent" in api.export(shared, f"importance:{run.name}")["feature"]

    moved = shutil.copytree(shared, tmp_path / "moved")
    again = api.predict(moved, moved / "events.parquet", run=run)
    tested = api.export(shared, f"test:{run.name}")
    assert_frame_equal(again.sort("user_id")[45:], tested, check_dtypes=False)


@pytest.mark.slow
def test_an_estimator_that_refuses_gaps_predicts_as_it_does_by_itself(shared):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    pipeline = make_pipeline(FunctionTransformer(lambda x: x / 10), LogisticRegression())
    gappy = pl.when(pl.col("user_id").first() % 3 > 0).then(pl.len()).alias("gappy")
    run = api.oof(
        shared, pipeline, features=gappy, params={"logisticregression__C": 0.5}, debug=True
    )
    assert run.name.startswith("logistic_regression+gappy-")

    values, held = api.export(shared, f"matrix:{run.name}").select("gappy.gappy", "fold")
    held, labels = held.to_numpy() == 0, api.export(shared, "labels").drop("user_id").to_numpy()
    values = values.fill_null(values.filter(~held).median()).to_numpy()
    rows = np.stack(np.broadcast_arrays(np.arange(28), values[:, None]), axis=-1)
    pipeline.set_params(logisticregression__C=0.5)
    pipeline.fit(rows[~held].reshape(-1, 2), labels[~held].ravel())
    expected = pipeline.predict_proba(rows[held].reshape(-1, 2))[:, 1]
    assert np.allclose(run.predictions("oof").values[held].ravel(), expected, atol=2e-3)


@pytest.mark.slow
def test_text_ids_from_pandas_stay_text_in_every_table(tmp_path):
    folder = make(tmp_path, ids=lambda f: f.cast({"user_id": pl.String}).to_pandas())
    run = api.oof(folder, "decay", debug=True)
    events = api.export(folder, "events")
    tables = [api.export(folder, what) for what in ("labels", "folds", "oof:decay", "totals")]
    for table in (events, *tables, api.predict(folder, events, run=run)):
        assert table["user_id"].dtype == pl.String
    held_out, test = (api.export(folder, f"{part}:decay") for part in ("oof", "test"))
    assert api.add(folder, "theirs", oof=held_out.to_pandas(), test=test).score == run.score
    assert api.score(held_out, tables[0]) == pytest.approx(run.score)


def test_init_again_keeps_the_files_and_never_replaces_the_users_own(tmp_path):
    written = (make(tmp_path) / "events.parquet").read_bytes()
    assert (make(tmp_path, EVENTS.reverse()) / "events.parquet").read_bytes() == written
    assert (make(tmp_path, EVENTS[1:]) / "events.parquet").read_bytes() != written
    with pytest.raises(api.PrimetimeError, match='Did you mean "cutoff"'):
        api.init(tmp_path, events=EVENTS, cutof=CUTOFF)
    (tmp_path / "competition.toml").unlink()
    with pytest.raises(api.PrimetimeError, match=r"events\.parquet exists already"):
        make(tmp_path)


def test_videos_go_in_as_a_frame_and_refuse_what_is_not_for_them(tasks, tmp_path):
    task = tasks["views"]
    videos = pl.read_csv(next(task.folder.glob(task.spec.videos[0])))
    keys = task.spec.model_dump(exclude_defaults=True) | {"videos": videos}
    labels = api.export(api.init(tmp_path, **keys).parent, "labels")
    assert np.allclose(np.log1p(labels["plays"]), task.labels[:, 0])
    with pytest.raises(api.PrimetimeError, match="needs a log of events"):
        api.oof(tmp_path, "ridge", add=pl.len())


def test_frames_of_numbered_titles_are_scored_as_lists_and_not_as_numbers():
    guessed = pl.DataFrame({"user_id": [1, 2], "titles": ["4 7", "4 7"]})
    watched = guessed.with_columns(titles=pl.Series(["4", "7"]))
    assert api.score(guessed, watched) == 0.75
