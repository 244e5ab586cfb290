"""Counts of a table's columns, made batch by batch."""

import polars as pl
import pytest

from primetime.competition.detection.profiles import profiles


def test_counts_are_exact_and_spellings_of_nothing_are_empty():
    batches = [
        pl.DataFrame({"a": ["x", "NULL", None]}),
        pl.DataFrame({"a": ["x", "y"], "b": [1, 1]}),
    ]
    found = [(p.name, p.rows, p.filled, p.distinct, p.sample.to_list()) for p in profiles(batches)]
    assert found == [
        ("a", 5, 3, 2, ["x", None, None, "x", "y"]),
        ("b", 5, 2, 1, [None, None, None, 1, 1]),
    ]


def test_a_long_table_is_sampled_all_over_and_its_many_values_estimated():
    (profile,) = profiles(pl.select(n=pl.int_range(600_000) // 2).iter_slices(50_000))
    assert profile.distinct == pytest.approx(300_000, rel=0.01)
    assert len(profile.sample) == 3000
    assert profile.sample.median() == pytest.approx(150_000, rel=0.1)
