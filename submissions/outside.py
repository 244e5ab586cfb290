"""Bring in predictions that were made elsewhere."""

from pathlib import Path

import numpy as np

from primetime.competition.folds import TEST, Sample
from primetime.competition.predictions import Predictions
from primetime.competition.reading.grids import check_slots, positions, read_grid
from primetime.competition.task import Task
from primetime.models.runs import Origin, Run, save_run
from primetime.models.training import free_name
from primetime.runtime.digests import digest_bytes
from primetime.runtime.errors import PrimetimeError


def add_run(task: Task, name: str, oof: Path, test: Path) -> Run:
    """Where labels come from the events, `oof` also stands as the backtest."""
    predictions = dict.fromkeys(task.validations, _read(task, oof, task.train, "the train users"))
    predictions[TEST] = _read(task, test, task.test, "the test users")
    settings = {
        output: digest_bytes(found.values.tobytes()) for output, found in predictions.items()
    }
    origin = Origin("added", settings, {}, [], 0, {"files": [oof.name, test.name]})
    return save_run(task, free_name(name, ""), origin, predictions)


def _read(task: Task, path: Path, sample: Sample, whose: str) -> Predictions:
    grid, ids = read_grid(path, "predictions", task.id_column), task.ids(sample.users)
    check_slots(grid, task.calendar.slots, "a week has")
    values = grid.values[positions(ids, grid, whose)]
    low, high = task.metric.bounds
    if values.min() < low or values.max() > high:
        raise PrimetimeError(
            f"{grid.name} holds values from {values.min():g} to {values.max():g}. "
            f"Expected probabilities from {low:g} to {high:g}."
        )
    return Predictions(ids, values.astype(np.float32))
