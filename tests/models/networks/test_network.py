"""What the compact networks learn from, and how a user changes them."""

import re
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from primetime import api
from primetime.competition.scoring.objectives import BINARY, CANDIDATE, SLOT
from primetime.models.base import Batch, Features
from primetime.models.cnn import Cnn
from primetime.models.networks.trainer import mean_loss

ROOT = Path(__file__).parents[3]


def batch(columns, targets):
    rows = len(targets)
    return Batch(Features(np.arange(rows, dtype=np.int32), columns), targets, np.zeros(rows))


def given_to_keras(data):
    """Return the model and the cells, targets and offsets of its pretraining, on all users."""
    given = []

    def train(weights, cells, targets, offset, watched, **settings):
        given.extend([cells, targets, offset])
        return weights

    trainer = SimpleNamespace(initial_weights={}, train=train)
    model = Cnn.variant(_trainer=lambda self, inputs: trainer)(Cnn.defaults, 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Batch, "held_out", lambda self, share, seed: np.zeros(len(self), bool))
        model.pretrain(data)
    return model, *given


def test_pretraining_takes_each_weeks_slot_rates_as_given():
    # Twenty users are active in the first slot in one week, and in the second in the next.
    targets = np.repeat([[1, 0], [0, 1]], 20, axis=0)
    data = replace(batch({"own.a": np.ones(40)}, targets), period=np.repeat([-2, -1], 20))
    _, _, _, offset = given_to_keras(data)
    # Smoothed by 20 cells, 20 and 0 stand against the usual 10.
    assert np.exp(offset) == pytest.approx(np.where(targets, 40 / 30, 20 / 30).ravel())


def test_pretraining_marks_the_rows_that_only_selection_let_in():
    data = replace(
        batch({"own.a": np.ones(4)}, np.eye(4, 2)),
        period=np.array([-2, -2, -1, -1]),
        selection_bias=np.array([0, 3, 0, 5]),
    )
    _, cells, _, _ = given_to_keras(data)
    columns = cells.inputs.users["per_user"].T
    ranks = [np.unique(column, return_inverse=True)[1].tolist() for column in columns]
    # After own.a come the length of the silence, how many weeks back it was, and a flag.
    assert ranks == [[0, 0, 0, 0], [0, 1, 0, 2], [0, 2, 0, 1], [0, 1, 0, 1]]


def test_pretraining_keeps_every_positive_and_offsets_the_negatives_that_it_skips():
    targets = np.tile(np.eye(1, 31), (10_000, 1))
    model, _, kept, offset = given_to_keras(batch({"own.a": np.ones(10_000)}, targets))
    assert kept.sum() == 10_000
    assert (kept == 0).sum() == pytest.approx(150_000, rel=0.01)
    assert offset == pytest.approx(model.metadata["level"] + np.log(2), abs=1e-5)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [("binary", np.log(8) / 2), ("poisson", 2), ("squared", 0.5517), ("absolute", 1.0493)],
)
def test_each_loss(loss, expected):
    targets, margin = np.float32([1, 0]), np.log(np.float32([1, 3]))
    assert float(mean_loss(loss, targets, margin)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("axis", "sequence"), [(SLOT, True), (CANDIDATE, False)])
def test_skipping_negatives_still_gives_true_chances_with_or_without_a_sequence(axis, sequence):
    random = np.random.default_rng(0)
    chance = random.choice([0.005, 0.05], (20_000, 1))
    columns = {"own.chance": chance[:, 0].astype(np.float32)}
    if sequence:
        columns["own.counts"] = (random.random((20_000, 6, 28)) < chance[..., None]).astype("i4")
    data = batch(columns, (random.random((20_000, 28)) < chance).astype(np.uint8))
    model = Cnn({**Cnn.defaults, "pretrain_steps": 150, "units": 8}, 0, replace(BINARY, axis=axis))
    model.pretrain(data)
    predicted = model.predict(data.features)
    for level in (0.005, 0.05):
        assert predicted[chance[:, 0] == level].mean() == pytest.approx(level, rel=0.15)
    # Only the axis says whether 28 outputs are slots.
    assert ("slot.0" in model.weights) == (axis == SLOT)
    assert ("days_0.0" in model.weights) == sequence


@pytest.fixture
def gru_file(tmp_path):
    """The network that the docs show."""
    page = (ROOT / "docs" / "models.md").read_text()
    [code] = re.findall(r"```python\n# gru\.py\n(.*?)```", page, re.DOTALL)
    (tmp_path / "gru.py").write_text(code)
    return tmp_path / "gru.py"


def test_the_docs_network_learns_repeats_its_fit_and_loads(gru_file, tmp_path):
    gru, active = runpy.run_path(str(gru_file))["Gru"], np.arange(40) % 2
    data = batch({"own.counts": np.tile(active[:, None, None], (1, 2, 7))}, active[:, None])
    params, objective = gru.defaults | {"steps": 20}, replace(BINARY, axis=None)
    first, second, loaded = (gru(params, 0, objective) for _ in range(3))
    first.fit(data)
    second.fit(data)
    first.save(tmp_path)
    loaded.load(tmp_path)
    predicted = first.predict(data.features)
    assert first.weights["gru.1"].shape == (32, 96)
    assert predicted.round().tolist() == data.targets.tolist()
    assert np.array_equal(second.predict(data.features), predicted)
    assert np.array_equal(loaded.predict(data.features), predicted)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["file", "cell"])
def test_a_changed_network_is_scored_and_predicts(folder, gru_file, source):
    class Wider(Cnn):
        def hidden(self, layers, cells):
            return layers.BatchNormalization()(layers.Dense(64, "relu")(cells))

    run = api.oof(folder, gru_file if source == "file" else Wider, params={"pretrain_steps": 60})
    assert run.score > 0.7
    assert len(api.predict(folder, folder / "log.csv", run=run.name)) > 0
