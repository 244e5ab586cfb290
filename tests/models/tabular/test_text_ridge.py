"""The Ridge regression on texts, and the title's phrases that it reads."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

from primetime.features.base import Features
from primetime.features.videos.text import Phrases
from primetime.models.tabular.text_ridge import TextRidge

ROWS = np.arange(200, dtype=np.int32)
WORD = ROWS % 4


def texts(number):
    return Features(ROWS, {"text.tags": WORD[:, None] + 1, "number": number})


def test_slopes_equal_a_ridge_on_the_products_and_survive_saving(tmp_path):
    random = np.random.default_rng(0)
    number = random.uniform(5, 9, len(ROWS))
    left = np.where(WORD == 0, number - 7, 0.3 * WORD) + random.normal(0, 0.1, len(ROWS))
    flags, scaled = np.eye(4)[WORD], 0.5 * (number - number.mean()) / number.std()
    products = np.hstack([flags, flags * scaled[:, None]])
    expected = Ridge(2.0, fit_intercept=False).fit(products, left).predict(products)
    fitted = TextRidge.fit(texts(number), left, np.ones(len(ROWS)), 2.0, {"number": 0.5})
    fitted.save(tmp_path / "texts.npz")
    found = TextRidge.load(tmp_path / "texts.npz").parts(texts(number))["text.tags"]
    np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("value", [np.nan, 3.0])
def test_a_number_that_is_missing_or_constant_gets_no_slope(value):
    rows, ones = texts(np.full(len(ROWS), value)), np.ones(len(ROWS))
    with_slopes, plain = (
        TextRidge.fit(rows, WORD, ones, 2.0, slopes).parts(rows)["text.tags"]
        for slopes in ({"number": 0.5, "absent": 0.5}, {})
    )
    np.testing.assert_array_equal(with_slopes, plain)


def test_phrases_are_words_numbers_and_signs_and_their_pairs():
    titles = ["Late Show | 12", None, "show LATE", "Hi", "ab " * 200]
    data = SimpleNamespace(rows=pl.DataFrame({"title": titles}), users=ROWS[:5])
    codes = Phrases(0).transform({}, data, None).columns["words"]
    assert (codes > 0).sum(axis=1).tolist() == [7, 0, 3, 1, 99]
    assert len(set(codes[0]) & set(codes[2]) - {0}) == 2
