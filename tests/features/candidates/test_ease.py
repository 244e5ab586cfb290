"""EASE in closed form, against one ridge regression for each title."""

import numpy as np
import polars as pl
from sklearn.linear_model import Ridge

from primetime.features.candidates.base import Audience
from primetime.features.candidates.ease import ease_features, learn_ease


def test_its_scores_are_those_of_a_ridge_on_the_other_titles():
    random = np.random.default_rng(0)
    days = np.where(random.random((300, 5)) < 0.5, random.integers(1, 60, (300, 5)), np.inf)
    row, title = np.nonzero(days < np.inf)
    own = pl.DataFrame({"row": row, "title": title, "days_since_last": days[row, title]})
    state = learn_ease(own, np.ones(5))
    own = own.with_columns(own_rank=0, hours_since_last=24 * pl.col("days_since_last"))
    audience = Audience(300, own, pl.DataFrame({"title": range(5)}), state)
    found = ease_features(audience, np.tile(np.arange(6), (300, 1)))["ease"]

    scale = np.sqrt((0.5 ** (days / 30)).sum(axis=1, keepdims=True) + 1)
    cause, effect = 0.5 ** (days / 60) / scale, 0.5 ** (days / 14) / scale
    for title in range(5):
        others = np.delete(cause, title, axis=1)
        expected = Ridge(40, fit_intercept=False).fit(others, effect[:, title]).predict(others)
        np.testing.assert_allclose(found[:, title], expected, atol=1e-5)
    assert np.isnan(found[:, 5]).all()
