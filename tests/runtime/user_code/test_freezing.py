"""Live objects, written as source, do the same in a module of their own."""

import datetime
import enum
import functools
import importlib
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
from primetime.runtime.user_code.freezing import Frozen

SCALE = 3


def thawed(value, folder):
    frozen = Frozen(lambda name, table: None, pl.Schema({"t": pl.Datetime("us")}))
    frozen.prove(result := frozen.named(value, "it"))
    for name, content in frozen.tables.items():
        (folder / name).write_bytes(content)
    names = {"__file__": str(folder / "module.py"), "__name__": "module"}
    exec(frozen.source, names)
    return names[result]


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
        (lambda: globals().get("SCALE", 1), r"calls globals\(\)"),
        ((pl.len() - 2).clip(0, float("inf")), "subtracts counts and holds NaN"),
        (col("made") - 1, "build the expression there too"),
        (eval("lambda: 1"), "no longer has the source"),
        (col("a").map_elements(abs).sum(), "calls a Python function"),
        (col("a").rolling_map(sum, 2).sum(), "calls a Python function"),
    ],
)
def test_what_cannot_be_written_is_refused(value, message, tmp_path):
    with pytest.raises(PrimetimeError, match=message):
        thawed(value, tmp_path)


class Window:
    days = 3

    def __init__(self, weeks):
        self.weeks = weeks * 7

    def __call__(self, x):
        return self.total + x

    @functools.cached_property
    def total(self):
        return self.weeks + self.days + self.extra(3)

    @staticmethod
    @doubled
    def extra(hours=SCALE):
        return hours


class Side(enum.Enum):
    LEFT, RIGHT = 1, 2

    def flipped(self):
        return 3 - self.value


def test_classes_and_objects_keep_their_present_values(tmp_path, monkeypatch):
    monkeypatch.setattr(Window, "days", 28)
    assert thawed(Window(2), tmp_path)(100) == 14 + 28 + 6 + 100
    assert thawed(Side.RIGHT, tmp_path).flipped() == 1


@pytest.mark.parametrize(
    ("member", "value"),
    [("days", np.int8(28)), ("extra", staticmethod(is_odd)), ("later", is_odd)],
)
def test_a_class_that_its_source_no_longer_gives_is_refused(member, value, tmp_path, monkeypatch):
    monkeypatch.setattr(Window, member, value, raising=False)
    with pytest.raises(PrimetimeError, match=rf"Window\.{member} would not be what it is now"):
        thawed(lambda: Window, tmp_path)


def test_a_default_that_was_computed_from_a_changed_variable_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "SCALE", 4)
    with pytest.raises(PrimetimeError, match=r"Window\.extra"):
        thawed(lambda: Window, tmp_path)


def test_a_fitted_estimator_inside_a_function_is_refused(tmp_path):
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit([[1], [3]])
    with pytest.raises(PrimetimeError, match=r"scaler\.\w+_ would not be"):
        thawed(lambda x: scaler.transform(x), tmp_path)


def test_a_function_whose_file_was_edited_since_its_import_is_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (file := tmp_path / "edited_helpers.py").write_text("def days():\n    return 3\n")
    days = importlib.import_module("edited_helpers").days
    assert thawed(days, tmp_path)() == 3
    file.write_text("def days():\n    return 28\n")
    with pytest.raises(PrimetimeError, match="source of days, or its file has changed"):
        thawed(days, tmp_path)


def test_counts_go_below_zero_and_other_differences_stay(tmp_path):
    def fewer(table):
        count, array = table["n"], table["n"].to_numpy()
        count -= 3
        gaps = table.select(
            a=pl.len() - 2, b=col("n").sub(4), c=1 - col("n"), half=col("x") - 1, t=col("t") - day
        )
        return [*gaps.row(0), count[0], (array - 5)[0]]

    day = datetime.timedelta(1)
    noon = datetime.datetime(2022, 1, 2, 12, tzinfo=ZoneInfo("Asia/Taipei"))
    table = pl.DataFrame({"n": pl.Series([2], dtype=pl.UInt32), "x": [0.5], "t": [noon]})
    assert thawed(fewer, tmp_path)(table) == [-1, -2, -1, -0.5, noon - day, -1, -3]
    stored = thawed([(pl.len() - 3) / 4, (col("t") - col("t")).alias("span")], tmp_path)
    assert table.select(stored).row(0) == (-0.5, 0 * day)
    sets = thawed(lambda: pl.selectors.numeric() - pl.selectors.float(), tmp_path)
    assert table.select(sets()).columns == ["n"]


def test_an_expression_keeps_every_digit(tmp_path):
    numbers = np.random.default_rng(0).lognormal(0, 20, 10).tolist()
    made = [start * number for start in (pl.len(), 2 - pl.len()) for number in numbers]
    assert [TABLE[:1].select(one).item() for one in thawed(made, tmp_path)] == numbers * 2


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
