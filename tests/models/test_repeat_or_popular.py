"""The naive rule for titles keeps the model contract."""

import numpy as np
import pytest

from primetime.models.base import Batch, Features
from primetime.models.repeat_or_popular import RepeatOrPopular

# Of twenty candidates the first is the most popular, and the user has watched only the last.
# In the last hours, the sixteenth has been the most popular.
FEATURES = Features(
    np.arange(4, dtype=np.int32),
    {
        "candidates.popularity_7d": np.tile(np.linspace(1, 0.05, 20), (4, 1)),
        "candidates.popularity_6h": np.tile(np.roll(np.linspace(1, 0.05, 20), 15), (4, 1)),
        "candidates.own_30d": np.tile([*[np.nan] * 19, 2.0], (4, 1)),
    },
)


@pytest.mark.parametrize(
    ("watched", "first"), [(19, [19, 0, 1]), (0, [0, 1, 2]), (17, [15, 16, 17])]
)
def test_it_learns_and_its_saved_form_predicts_the_same(tmp_path, watched, first):
    model, loaded = (RepeatOrPopular(RepeatOrPopular.defaults, 0) for _ in range(2))
    model.fit(Batch(FEATURES, np.tile(np.arange(20) == watched, (4, 1)), np.zeros(4)))
    predicted = model.predict(FEATURES)
    assert np.argsort(-predicted)[:, :3].tolist() == [first] * 4
    assert (predicted[0, 19] == 0) == (watched != 19)
    assert 0 <= predicted.min() < predicted.max() <= 1
    model.save(tmp_path)
    loaded.load(tmp_path)
    np.testing.assert_array_equal(loaded.predict(FEATURES.rows(slice(1))), predicted[:1])


def test_where_having_seen_a_title_tells_nothing_it_lists_the_hits():
    own = np.full((4, 20), np.nan)
    own[:, [0, 19]] = 1, 2
    features = FEATURES.with_columns({**FEATURES.columns, "candidates.own_30d": own})
    model = RepeatOrPopular(RepeatOrPopular.defaults, 0)
    model.fit(Batch(features, np.tile(np.arange(20) < 2, (4, 1)), np.zeros(4)))
    assert np.argsort(-model.predict(features))[0, :3].tolist() == [0, 1, 2]
    assert model.in_words().endswith("(a view counts half after 7 days)")
