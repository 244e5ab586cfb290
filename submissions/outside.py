"""Bring in predictions that were made elsewhere."""

from pathlib import Path

import numpy as np

from primetime.competition.folds import OOF, TEST, Sample
from primetime.competition.predictions import Predictions
from primetime.competition.task import Task
from primetime.models.training.runs import Origin, Run
from primetime.models.training.storing import save_run
from primetime.models.training.train import free_name
from primetime.runtime.digests import digest_bytes


def add_run(task: Task, name: str, oof: Path, test: Path) -> Run:
    """Store outside predictions as a run.

    Where labels come from events, `oof` is also the backtest.
    """
    predictions = dict.fromkeys(
        task.validations, _read(task.for_output(OOF), oof, task.train, "the train users")
    )
    predictions[TEST] = _read(task, test, task.test, "the test users")
    settings = {
        output: digest_bytes(found.values.tobytes()) for output, found in predictions.items()
    }
    origin = Origin("added", settings, {}, [], 0, {"files": [oof.name, test.name]})
    return save_run(task, free_name(task, name, ""), origin, predictions)


def _read(task: Task, path: Path, sample: Sample, whose: str) -> Predictions:
    ids = task.ids(sample.rows)
    return Predictions(ids, task.read_table(path, ids, whose).astype(np.float32))
