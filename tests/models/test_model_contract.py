"""What every registered model must do."""

import shutil

import numpy as np
import optuna
import polars as pl
import pytest

from primetime import api
from primetime.competition.scoring.metrics import logit, pooled_auc
from primetime.features.engine.store import FeatureSet, joined
from primetime.kinds import load_task
from primetime.kinds.one_answer import Binary
from primetime.kinds.slots import Slots
from primetime.models.fitting.pretraining import SELECTION_MARKS
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import Runner
from support import END, FEW_TREES, SLOTS, WEEK, random_events, write_competition, write_log

QUICK = {**FEW_TREES, "pretrain_steps": 40, "epochs": 2, "units": 16}
# The article's networks are too slow to learn anything here, and have their own tests.
CASES = [(name, None) for name in Slots.models] + [
    (n, "article") for n in Slots.article_models if "cnn" not in n
]
# These take long to fit, and their steps have exact tests of their own.
SLOW = [("cnn", None), ("cnn_lstm", None), ("xgb", "article"), ("per_slot", "article")]
every_model = pytest.mark.parametrize(
    ("model", "preset"),
    [pytest.param(*case, marks=[pytest.mark.slow] if case in SLOW else []) for case in CASES],
)


def quick(task, model, preset=None, features=None, **more):
    defaults = RunConfig.of(task, model, preset=preset).params
    params = {key: value for key, value in QUICK.items() if key in defaults}
    if "cnn" in model:
        params["learning_rate"] = 0.01
    return RunConfig.of(task, model, preset=preset, features=features, params=params | more)


def larger(folder):
    """The wide layout learns nothing from fewer users."""
    return write_competition(folder, random_events(users=300), range(280), range(280, 300))


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return load_task(larger(tmp_path_factory.mktemp("models")))


@pytest.fixture(scope="module")
def flipped(task, tmp_path_factory):
    """The same, but with the opposite labels in fold 0, and no label week's events to say so."""
    folder = shutil.copytree(task.folder, tmp_path_factory.mktemp("flipped") / "copy")
    labels = pl.read_csv(folder / "labels.csv")
    labels.with_columns((pl.col(SLOTS) + pl.Series(task.folds == 0)) % 2).write_csv(
        folder / "labels.csv"
    )
    return load_task(folder)


def fold(task, config, number=0):
    return Runner(task, config, "test").run(task.splits[number : number + 1])


@every_model
def test_it_learns_and_its_saved_form_predicts_the_same(task, model, preset):
    config = quick(task, model, preset)
    outcome = fold(task, config)
    scored = task.splits[0].predicts["oof"]
    assert (
        pooled_auc(task.targets(scored), outcome.predictions["oof"].at(task.ids(scored.rows))) > 0.6
    )
    loaded = config.model_class(config.params, 0)
    loaded.load(outcome.folders["models/seed-0/fold-0"])
    features = joined({name: FeatureSet(task, name).at(0, 0) for name in config.features})
    again = loaded.predict(features.of(task.test.rows))
    np.testing.assert_allclose(again, outcome.predictions["test"].values, atol=1e-6)


@every_model
def test_a_folds_labels_do_not_change_its_own_predictions(task, flipped, model, preset):
    assert flipped.fingerprint != task.fingerprint
    ours, theirs = (fold(t, quick(t, model, preset)).predictions["oof"] for t in (task, flipped))
    assert np.array_equal(ours.values, theirs.values)


def test_they_do_change_another_folds(task, flipped):
    ours, theirs = (fold(t, quick(t, "xgb"), 1).predictions["oof"] for t in (task, flipped))
    assert not np.allclose(ours.values, theirs.values, atol=0.01)


@pytest.mark.parametrize(("model", "preset"), [*CASES, ("cnn", "article")])
@pytest.mark.filterwarnings("error")
def test_its_defaults_lie_in_its_search_space(task, model, preset):
    config = RunConfig.of(task, model, preset=preset)
    trial = optuna.trial.FixedTrial(config.params)
    config.model_class.search_space(trial)
    assert bool(trial.params) == bool(config.params)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["xgb", "logistic", "cnn"])
@pytest.mark.parametrize("more", [{}, {"pretrain_rows": 0}])
def test_any_mix_of_features_with_or_without_pretraining(task, model, more):
    config = quick(task, model, features=["light", "totals", "deepwalk"], **more)
    scored = task.splits[0].predicts["oof"]
    assert pooled_auc(task.targets(scored), fold(task, config).predictions["oof"].values) > 0.6


@pytest.mark.slow
def test_a_network_does_not_depend_on_the_folds_fitted_before_it(task, tmp_path):
    from primetime.models.networks.network import _shared_trainer

    ours, other = fold(task, quick(task, "cnn")).predictions["test"], load_task(larger(tmp_path))
    _shared_trainer.cache_clear()
    fold(other, quick(other, "cnn"), 2)
    theirs = fold(other, quick(other, "cnn")).predictions["test"]
    assert np.array_equal(ours.values, theirs.values)


@pytest.mark.parametrize(
    "model", ["lgbm", "logistic", pytest.param("cnn_lstm", marks=pytest.mark.slow)]
)
def test_one_week_of_history_and_two_slots_a_day(tmp_path, model):
    recent = random_events().filter(pl.col("event_time") >= END - WEEK)
    task = load_task(write_log(tmp_path, recent, 'slot_starts = ["01:00", "13:00"]'))
    assert task.pretraining_samples(1000) == []
    assert fold(task, quick(task, model)).predictions["test"].values.shape[1] == 14


@pytest.mark.parametrize(
    ("model", "preset", "more"),
    [
        *((name, None, more) for name in ("xgb", "lgbm") for more in ({}, {"pretrain_rows": 0})),
        ("per_slot", None, {}),
        pytest.param("xgb", "article", {}, marks=pytest.mark.slow),
        pytest.param("per_slot", "article", {}, marks=pytest.mark.slow),
    ],
)
def test_shap_values_add_up_to_the_differences_between_users(task, model, preset, more):
    config = quick(task, model, preset, **more)
    loaded = config.model_class(config.params, 0)
    loaded.load(fold(task, config).folders["models/seed-0/fold-0"])
    getattr(loaded, "metadata", {}).pop("calibration", None)  # SHAP values leave it out.
    rows = Runner(task, config, "").rows(task.test, 0)
    unexplained = logit(loaded.predict(rows)) - sum(loaded.contributions(rows).values())
    if config.params.get("pretrain_rows"):
        # The marks of selection bias are no features to show, but have a small part.
        marks = sum(loaded.learner.contributions(rows)[name] for name in SELECTION_MARKS)
        assert np.ptp(marks) < 0.05 * np.ptp(logit(loaded.predict(rows)))
        unexplained -= marks
    assert np.ptp(unexplained, axis=0).max() < 1e-3 < np.ptp(loaded.predict(rows), axis=0).max()


@pytest.fixture(scope="module", params=["binary", "regression"])
def one_answer(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return load_task(api.simulate(folder, users=200, kind=request.param))


@pytest.mark.parametrize("model", [name for name in Binary.models if "cnn" not in name])
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.slow
def test_a_model_for_one_answer_keeps_the_same_contract(one_answer, model):
    task, split = one_answer, one_answer.splits[0]
    runner, [(output, scored)] = Runner(task, quick(task, model), ""), split.predicts.items()
    outcome = runner.run([split])
    predicted, truth = outcome.predictions[output].values, task.targets(scored)
    # What users watch tells less than how much they do.
    least = 0.1 if model in ("taste", "walks") else 0.2
    assert np.corrcoef(truth[:, 0], predicted[:, 0])[0, 1] > least

    (loaded := runner.model(0)).load(outcome.folders[f"models/seed-0/{split.name}"])
    again = loaded.predict(runner.rows(scored, split.train.period))
    np.testing.assert_allclose(again, predicted, rtol=1e-5)
    type(loaded).search_space(optuna.trial.FixedTrial(loaded.defaults))

    learned = runner.batch(split.train, split)
    assert learned.period.max() < scored.period
    assert np.array_equal(learned.groups, task.groups(learned.features.users))
