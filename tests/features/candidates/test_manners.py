"""A user's manners beside those of a title's audience, worked out by hand."""

from math import log

import numpy as np
import polars as pl

from primetime.features.candidates.base import Audience
from primetime.features.candidates.manners import learn_manners, manner_features


def test_an_audience_is_compared_with_the_user():
    # User 0 saw both titles on their first day, user 1 the first when 9 days old, user 2 none.
    own = pl.DataFrame({"row": [0, 0, 1], "title": [0, 1, 0], "days_since_first": [10, 3, 1]})
    own = own.with_columns(pl.col("row").cast(pl.Int32), days_since_last=0, own_rank=0)
    titles = pl.DataFrame({"age": [10.0, 3.0], "popularity_28d": [3.0, 1.0]})
    state = {"titles": titles, "manners": learn_manners(own, titles)}
    found = manner_features(Audience(3, own, titles, state), np.tile([0, 1, 2], (3, 1)))
    np.testing.assert_allclose(found["user_late"], [0, log(10), np.nan], 1e-6)
    np.testing.assert_allclose(found["user_mainstream"][:2], [log(3 / 16) / 2, log(3 / 4)], 1e-3)
    # Each audience has two more viewers, who are as late as the mean of all three viewings.
    audiences = np.array([(1 + 2 / 3) / 4, (2 / 3) / 3, np.nan]) * log(10)
    np.testing.assert_allclose(found["audience_late"][1], audiences - log(10), 1e-5)
