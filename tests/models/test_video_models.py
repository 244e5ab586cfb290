"""What every model for videos must do, and the commands around them."""

import numpy as np
import optuna
import polars as pl
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import mean_squared_error, root_mean_squared_log_error

from primetime import api
from primetime.kinds import kind_named
from primetime.models.forest import Forest, nodes_of
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import Runner
from support import primetime

VIDEO_KINDS = ("views", "velocity", "dislikes")
QUICK = {"rounds": 60, "trees": 40}
SLOW = ("mlp", "lstm")


def case(kind, model, preset):
    """Each model is quick for one kind. The kinds differ in their label, which has exact tests."""
    is_quick = model == "baseline" or (kind == "velocity" and not preset)
    return pytest.param(kind, model, preset, marks=[] if is_quick else [pytest.mark.slow])


CASES = [
    case(kind, model, preset)
    for kind in VIDEO_KINDS
    for preset in (None, "article")
    for model in (kind_named(kind).article_models if preset else kind_named(kind).models)
    if (model not in SLOW or (kind == "dislikes" and not preset))
    and (not preset or kind == "velocity")
]


def final(task, model, preset=None, **more):
    defaults = RunConfig.of(task, model, preset=preset).params
    params = {key: value for key, value in QUICK.items() if key in defaults}
    params |= {"learning_rate": 0.1} if "rounds" in params else {}
    runner = Runner(task, RunConfig.of(task, model, preset=preset, params=params | more), "")
    outcome = runner.run(task.splits[-1:])
    (loaded := runner.model(0)).load(outcome.folders["models/seed-0/final"])
    return outcome.predictions["test"].values, loaded, runner.rows(task.test, task.test.period)


@pytest.mark.parametrize(("kind", "model", "preset"), CASES)
def test_it_learns_and_its_saved_form_predicts_the_same(tasks, kind, model, preset):
    task = tasks[kind]
    predicted, loaded, rows = final(task, model, preset)
    truth = task.targets(task.test)
    assert np.corrcoef(truth[:, 0], predicted[:, 0])[0, 1] > 0.3
    assert task.metric.loss(truth, predicted) < 1.1 * truth.var()
    np.testing.assert_allclose(loaded.predict(rows), predicted, rtol=1e-5)
    type(loaded).search_space(optuna.trial.FixedTrial(loaded.params))


@pytest.mark.slow
def test_the_articles_lstm_layer_for_layer(tasks):
    _, loaded, _ = final(tasks["dislikes"], "lstm", "article", epochs=1, length=4, batch_size=400)
    layers = [(type(layer).__name__, layer.get_config()) for layer in loaded.network.layers]
    assert (
        sorted((c["units"], c["dropout"]) for name, c in layers if name == "LSTM")
        == [(100, 0.2)] * 2 + [(100, 0.4)] * 2
    )
    assert [c["units"] for name, c in layers if name == "Dense"] == [256, 128, 32, 1]
    assert [c["output_dim"] for name, c in layers if name == "Embedding"] == [8, 8]
    assert loaded.network.inputs[-1].shape == (None, 4)


def test_a_forest_in_plain_arrays_equals_scikit_learns():
    matrix = np.random.default_rng(0).normal(size=(300, 5)).astype(np.float32)
    theirs = RandomForestRegressor(7, random_state=0).fit(
        matrix[:200], matrix[:200, 0] * matrix[:200, 1]
    )
    nodes = {"gap": 0, **nodes_of([tree.tree_ for tree in theirs.estimators_])}
    ours = Forest(Forest.defaults, 0).margin(nodes, matrix)
    np.testing.assert_allclose(ours, theirs.predict(matrix), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "model"), [("views", "xgb"), ("velocity", "lgbm"), ("dislikes", "lgbm")]
)
def test_effects_add_up_to_the_log_count(tasks, kind, model):
    predicted, loaded, rows = final(tasks[kind], model)
    logs = predicted * tasks[kind].days(rows.users)[:, None]
    assert np.ptp(logs - sum(loaded.contributions(rows).values())) < 1e-3 < np.ptp(logs)


@pytest.mark.slow
@pytest.mark.parametrize("kind", VIDEO_KINDS)
def test_from_a_file_to_a_score_and_forecasts(tmp_path, kind):
    folder = api.simulate(tmp_path, users=900, kind=kind)
    naive, ridge = api.oof(folder, "baseline"), api.oof(folder, "ridge")
    assert ridge.score < 0.9 * naive.score
    assert ("age only" in primetime("submit", folder).stdout) == (kind == "velocity")
    submission, answers = (
        pl.read_csv(folder / "submission.csv"),
        pl.read_csv(folder / "answers.csv"),
    )
    keys = ["video_id", "days"][: 1 + (kind == "velocity")]
    assert submission.columns == [*keys, "prediction"]
    assert answers.columns == [*keys, {"views": "plays", "velocity": "views"}.get(kind, kind)]
    truth, predicted = answers[:, -1].to_numpy(), submission["prediction"].to_numpy()
    days = answers["days"].to_numpy() if kind == "velocity" else 1
    error = mean_squared_error(np.log1p(truth) / days, np.log1p(predicted) / days)
    expected = {
        "views": error,
        "velocity": error**0.5,
        "dislikes": root_mean_squared_log_error(truth, predicted),
    }
    submission.reverse().write_csv(tmp_path / "reversed.csv")
    printed = primetime("score", tmp_path / "reversed.csv", folder / "answers.csv").stdout
    assert float(printed.split()[-1]) == pytest.approx(expected[kind], abs=1e-6)

    again = answers.join(api.predict(folder, folder / "videos.csv"), keys, maintain_order="left")
    np.testing.assert_allclose(again["prediction"], predicted, rtol=1e-4)
    assert 0.68 < ((again["low"] <= truth) & (again["high"] >= truth)).mean() < 0.92
    assert again["population"][0].startswith("among videos")


@pytest.mark.slow
def test_planned_videos(tasks, tmp_path):
    folder = tasks["velocity"].folder
    api.oof(folder, "ridge")
    plan = {"length": "12:30", "time": "2021-12-13 18:00", "days": "2,5", "run": "ridge"}
    strong = api.predict(folder, title="Official challenge", channel="channel 0", **plan)
    weak = api.predict(folder, title="Lecture update", channel="UC0", **plan)
    pasted = api.predict(folder, title="Official\u00a0challenge", channel="channel\u00a00", **plan)
    assert pasted.equals(strong)
    assert strong["days"].to_list() == [2, 5]
    assert (weak["prediction"] < strong["prediction"]).all()
    assert strong["low"][0] < strong["prediction"][0] < strong["prediction"][1] < strong["high"][1]
    words = (
        "--title",
        "=HYPERLINK(1)",
        "--channel",
        "Nobody",
        "--out",
        tmp_path / "out.csv",
        "--run",
        "ridge",
    )
    done = primetime("predict", folder, *words)
    assert done.stdout.startswith("Forecast, among videos that reached this chart:")
    assert 'no channel "Nobody"' in done.stderr
    assert pl.read_csv(tmp_path / "out.csv")["title"][0] == "'=HYPERLINK(1)"


def test_explain_takes_a_video_or_a_channel(tasks):
    task = tasks["views"]
    api.oof(task.folder, "lgbm", params={"rounds": 60, "learning_rate": 0.1}, name="trees")
    longest = task.history(task.test).rows["length"].arg_max()
    found = api.explain(task.folder, task.submission_ids[longest], run="trees")
    assert found.effects.filter(topic="its length").select("controlled", pl.col("effect") > 0).row(
        0
    ) == (True, True)
    assert "associations, not causes" in str(found)
    assert set(api.explain(task.folder, "作者0", run="trees").forecasts["channel"]) == {"作者0"}
    assert "no fair forecast" in str(
        api.explain(task.folder, task.ids(np.array([0]))[0], run="trees")
    )
    with pytest.raises(api.PrimetimeError, match='no video or channel "--x"'):
        api.explain(task.folder, "--x")


@pytest.mark.slow
def test_tuning_stacking_and_checks_work_as_for_slots(tasks):
    folder = tasks["dislikes"].folder
    tuned = api.tune(folder, "ridge", trials=2, features="counts,text")
    api.oof(folder, "baseline")
    assert api.ensemble(folder, "stack").origin.details["weights"][tuned.name] > 0.5
    assert [check.findings for check in api.check(folder)] == [[]] * 4
    for wrong in (
        lambda: api.oof(folder, "cnn"),
        lambda: api.features(folder, "habits"),
        lambda: api.schedule(folder),
    ):
        with pytest.raises(
            api.PrimetimeError, match=r"Unknown (model|feature set)|has no push schedule"
        ):
            wrong()
