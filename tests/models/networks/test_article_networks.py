from itertools import pairwise

import numpy as np
import pytest

from primetime.models.base import Batch, Features
from primetime.models.network_article import ArticleCnn, ArticleCnnLstm, images

HEAD = ["Dense", "Dropout", "Dense", "Dropout", "Dense"]


def features(users, weeks):
    line = np.arange(1, weeks * 28 + 1).reshape(1, weeks, 28)
    return Features(np.arange(users), {"counts": np.repeat(line, users, axis=0)})


def test_the_image_is_the_latest_1024_slots_padded_at_the_old_end():
    assert images(features(1, 37)).ravel().tolist() == list(range(13, 1037))
    assert images(features(1, 32)).ravel().tolist() == [0] * 128 + list(range(1, 897))


def convolutions(*channels):
    return sum((9 * a + 1) * b for a, b in pairwise(channels))


@pytest.mark.parametrize(
    ("model", "block", "neck", "weights"),
    [
        (
            ArticleCnn,
            ["Conv2D", "MaxPooling2D", "Dropout", "BatchNormalization"],
            ["Flatten"],
            convolutions(1, 64, 128, 256, 512) + 2049 * 512,
        ),
        (
            ArticleCnnLstm,
            ["Conv2D", "Conv2D", "MaxPooling2D", "BatchNormalization", "Dropout"],
            ["TimeDistributed", "LSTM", "LSTM"],
            convolutions(1, 64, 64, 128, 128, 256, 256, 512, 512) + 1024 * (1281 + 513) + 257 * 512,
        ),
    ],
)
def test_layer_for_layer(model, block, neck, weights):
    network = model(model.defaults, 0).build(28)
    assert [type(layer).__name__ for layer in network.layers] == block * 4 + neck + HEAD
    assert [layer.rate for layer in network.layers if hasattr(layer, "rate")] == [0.25] * 4 + [
        0.5
    ] * 2
    assert network.count_params() == weights + 4 * 960 + 513 * 256 + 257 * 28


@pytest.mark.slow
def test_it_gives_an_estimate_fits_and_loads(tmp_path, capsys):
    data = Batch(features(4, 3), np.eye(4, 28), np.zeros(4))
    model, loaded = (ArticleCnn({**ArticleCnn.defaults, "epochs": 1}, seed) for seed in (0, 1))
    model.announce(data, 5)
    assert "for 5 fits of 1 epoch" in capsys.readouterr().err.partition("Time estimate: ")[2]
    model.fit(data)
    model.save(tmp_path)
    loaded.load(tmp_path)
    assert np.array_equal(loaded.predict(data.features), model.predict(data.features))
