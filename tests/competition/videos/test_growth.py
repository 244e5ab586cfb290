"""A video's forecasts of total views never fall from one day to a later one."""

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.competition.predictions import Predictions


def falls(table, column="prediction"):
    return table.select((pl.col(column).diff().over("video_id", order_by="days") < 0).any()).item()


def test_a_fall_is_levelled_by_the_metric_s_weights_in_any_row_order(tasks):
    ids = pl.Series(["b 1", "a 2", "a 1", "b 7", "a 3"])
    days, logs = np.array([1, 2, 1, 7, 3]), np.array([3, 5, 10, 4, 11])
    found = tasks["velocity"].consistent(Predictions(ids, (logs / days)[:, None]))
    level = np.average([10, 5], weights=[1, 1 / 4])
    assert found.values[:, 0] * days == pytest.approx([3, level, level, 4, 11], abs=1e-4)


def test_rounding_brings_no_fall_back_and_the_score_gains(tasks):
    task = tasks["velocity"]
    ids, truth = task.ids(task.train.rows), task.labels
    noisy = truth + np.random.default_rng(0).normal(0, 0.5, truth.shape)
    found = task.consistent(Predictions(ids, noisy)).values
    assert falls(task.table(ids, noisy))
    assert not falls(task.table(ids, found))
    assert task.metric.score(truth, found) < task.metric.score(truth, noisy)


@pytest.mark.slow
def test_what_is_scored_submitted_and_predicted_never_falls(tmp_path):
    folder = api.simulate(tmp_path, users=300, kind="velocity")
    # A deep tree on the label itself, which knows nothing of growth.
    run = api.oof(folder, "tree", preset="article", features="age,posting")
    held_out = api.export(folder, f"oof:{run.name}")
    assert not falls(held_out)
    assert not falls(pl.read_csv(api.submit(folder, run=run.name).path))
    both = held_out.join(api.export(folder, "labels"), ["video_id", "days"])
    error = (pl.col("prediction").log1p() - pl.col("views").log1p()) / pl.col("days")
    assert both.select((error**2).mean().sqrt()).item() == pytest.approx(run.score, abs=1e-5)

    many, one = (
        api.predict(folder, folder / "videos.csv", days=days, run=run.name)
        for days in ("1,2,3,5,90", "3")
    )
    assert not any(falls(many, column) for column in ("prediction", "low", "high"))
    assert one["prediction"].to_list() == pytest.approx(many.filter(days=3)["prediction"], 1e-3)
