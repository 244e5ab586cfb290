"""Bring in predictions that were made elsewhere."""

from pathlib import Path

from primetime.competition.folds import TEST, Sample
from primetime.competition.predictions import Predictions
from primetime.competition.task import Task
from primetime.models.training.runs import Origin, Run
from primetime.models.training.storing import save_run
from primetime.models.training.train import free_name


def add_run(task: Task, name: str, oof: Path, test: Path) -> Run:
    """Store outside predictions as a run.

    Where labels come from events, `oof` is also the backtest.
    """

    def read(file: Path, sample: Sample, whose: str) -> Predictions:
        return task.allowed(sample, task.read_predictions(file, task.ids(sample.rows), whose))

    predictions = dict.fromkeys(task.validations, read(oof, task.train, "the train users"))
    predictions[TEST] = read(test, task.test, "the test users")
    settings = {output: found.digest for output, found in predictions.items()}
    origin = Origin("added", settings, {}, [], 0, {"files": [oof.name, test.name]})
    return save_run(task, free_name(task, name, ""), origin, predictions)
