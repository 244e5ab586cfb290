"""Live objects, written as source, do the same in a module of their own."""

import datetime
import functools
import math
import re
import threading
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.special
from polars import col

import support
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.frames import as_polars
from primetime.runtime.freezing import Frozen

SCALE = 3


def thawed(value, folder):
    frozen = Frozen(lambda name, table: None)
    frozen.define(f"RESULT = {frozen.code(value, 'it')}")
    for name, content in frozen.tables.items():
        (folder / name).write_bytes(content)
    names = {"__file__": str(folder / "module.py"), "__name__": "module"}
    exec(frozen.source, names)
    return names["RESULT"]


def scaled(x: "NotImported") -> float:  # noqa: F821
    return math.sqrt(x) * SCALE


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def adding(step):
    return lambda x: x + step


def doubled(function):
    @functools.wraps(function)
    def wrapper(x):
        return 2 * function(x)

    return wrapper


@doubled
@functools.cache
def decorated(x):
    return x + SCALE


@dataclass
class Shift:
    by: int = 1

    def __call__(self, x):
        return x + self.by * SCALE


def two_closures():
    one, ten = adding(1), adding(10)
    return lambda x: one(x) * ten(x)


PAIR = (lambda x: x - SCALE, lambda x: SCALE - x)
TABLE = pl.DataFrame({"a": [1, 2]})
EXPRESSION = col("a").fill_null(float("nan")).clip(0, float("inf")).sum()


@pytest.mark.parametrize(
    "function",
    [
        scaled,
        is_even,
        decorated,
        two_closures(),
        *PAIR,
        *[lambda x, step=step: x * step for step in (2, 5)],
        (lambda y: lambda x: x - y)(1),
        functools.partial(pow, exp=3),
        Shift(4),
        lambda x: scipy.special.expit(x) + np.log1p(x),
        lambda x: TABLE.select(EXPRESSION + col("a").max()).item() + x,
        lambda x: support_days(x),
    ],
)
def test_a_function_does_the_same(function, tmp_path):
    assert thawed(function, tmp_path)(4) == function(4)


support_days = support.as_clock


def test_values_come_back_equal(tmp_path):
    moment = datetime.datetime(2022, 1, 1, tzinfo=ZoneInfo("Asia/Taipei"))
    values = [
        {"a": (1,), 2: {"x", "y"}},
        [moment, moment.astimezone(datetime.UTC), datetime.timedelta(3), float("inf")],
        [np.float32(0.5), re.compile("a+", re.IGNORECASE), pl.Int32, pl.Datetime("ms")],
    ]
    assert thawed(values, tmp_path) == values


def test_an_estimator_becomes_its_constructor(tmp_path):
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import KFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    made = make_pipeline(FunctionTransformer(np.log1p), LogisticRegressionCV(Cs=3, cv=KFold(2)))
    assert repr(thawed(made, tmp_path)) == repr(made)


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (lambda: LOCK, "LOCK holds a lock that cannot be written"),
        (lambda: support.DAY, r"Write `from support import \.\.\.`"),
        (eval("lambda: 1"), "no longer has the source"),
        (col("a").map_elements(abs).sum(), "calls a Python function"),
        (col("a").rolling_map(sum, 2).sum(), "calls a Python function"),
    ],
)
def test_what_cannot_be_written_is_refused(value, message, tmp_path):
    with pytest.raises(PrimetimeError, match=message):
        thawed(value, tmp_path)


def test_pandas_columns_keep_their_types_and_gaps():
    given = pd.DataFrame(
        {
            "id": ["007", None],
            "count": pd.array([1, None], "Int32"),
            "share": [0.5, np.nan],
            "flag": pd.array([True, None], "boolean"),
            "plan": pd.Categorical(["a", None]),
            "at": pd.to_datetime(["2022-01-01 08:00", None]).tz_localize("Asia/Taipei"),
        },
        index=pd.Index([3, 4], name="user_id"),
    )
    table = as_polars(given, "it")
    midnight = datetime.datetime(2022, 1, 1, tzinfo=datetime.UTC)
    assert table.rows() == [(3, "007", 1, 0.5, True, "a", midnight), (4, *[None] * 6)]
    assert table.dtypes[:6] == [
        pl.Int64,
        pl.String,
        pl.Int32,
        pl.Float64,
        pl.Boolean,
        pl.Categorical,
    ]
