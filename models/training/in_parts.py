"""Predict a test set whose features are too large to keep: build a part, score it, and drop it.

Only each part's predictions are cached, so a run resumes with the part at which it stopped.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from primetime.competition.folds import Sample
from primetime.competition.predictions import Predictions
from primetime.competition.task import Task
from primetime.features.base import Features
from primetime.features.engine.store import Entry, FeatureSet, joined
from primetime.models.base import Model
from primetime.models.training.runner import CHUNK_ROWS, Runner
from primetime.models.training.sparing import outputs_needed
from primetime.runtime.files import read_record

_FILE = "test.parquet"


def missing(runner: Runner) -> list[int]:
    """Return the numbers of the parts that the cache lacks."""
    entries = enumerate(_entries(runner))
    return [part for part, entry in entries if not runner.task.cache.has(entry.name, entry.inputs)]


def joined_parts(runner: Runner) -> tuple[Predictions, float]:
    """Return the whole test set's predictions, and the seconds that they took."""
    folders = [predict([runner], part)[0] for part in range(len(_parts(runner.task)))]
    first, *others = (Predictions.load(folder / _FILE) for folder in folders)
    seconds = sum(read_record(folder / "time.json")["seconds"] for folder in folders)
    return first.followed_by(others), seconds


def predict(runners: Sequence[Runner], part: int) -> list[Path]:
    """Return the folder with each model's predictions of one part. They share its features."""
    task = runners[0].task
    sample, fitted = _parts(task)[part], task.splits[-1].train.period
    outputs = {runner: outputs_needed(runner) for runner in runners}
    most = max(outputs.values(), key=lambda count: count or np.inf)
    blocks = cache(lambda: list(task.with_outputs(most).history(sample).blocks()))

    @cache
    def features(at: int, reference: str) -> Features:
        found = FeatureSet(task, reference)
        return found.transform(blocks()[at], found.state_period(sample.period, fitted))

    def work(runner: Runner, out: Path) -> None:
        def built(at: int, reference: str) -> Features:
            return _first(features(at, reference), task.objective.axis, outputs[runner])

        models, found = _models(runner), []
        width = outputs[runner] or task.outputs
        for at, block in enumerate(blocks()):
            sets = {each.name: built(at, each.reference) for each in runner.sets}
            rows = runner.config.model_class.encoded(joined(sets))
            each = [runner.predicted(model, rows, width) for model in models]
            mean = np.asarray(np.mean(each, axis=0, dtype=np.float64), np.float32)
            found.append(task.block_predictions(block, mean, partial(built, at)))
        replace(found[0].followed_by(found[1:]), ids=task.ids(sample.rows)).save(out / _FILE)

    return [runner.built(_entries(runner)[part], partial(work, runner)) for runner in runners]


def _parts(task: Task) -> list[Sample]:
    starts = range(0, len(task.test.rows), CHUNK_ROWS) if task.tests_in_parts else ()
    return [Sample(task.test.period, task.test.rows[at : at + CHUNK_ROWS]) for at in starts]


def _entries(runner: Runner) -> list[Entry]:
    if not (parts := _parts(runner.task)):
        return []
    used = {
        "the labels or folds": runner.task.fingerprint,
        "the fits": [runner.seeds, runner.config.refit],
        "the code": runner.task.cache.digest_code(__file__),
    }
    return [runner.entry(f"test-{part}", used) for part in range(len(parts))]


def _models(runner: Runner) -> list[Model]:
    """Return the saved models of the fits that predict the test set."""
    models = []
    for seed in runner.seeds:
        for split in runner.config.test_splits(runner.task):
            models.append(runner.model(seed))
            models[-1].load(runner.fitted(seed, split) / "model")
    return models


def _first(features: Features, axis: str | None, outputs: int | None) -> Features:
    """Return the features of each row's first outputs."""
    along = {n: v for n, v in features.with_axes(2).items() if features.axis(n) == axis}
    return features.with_columns(
        {**features.columns, **{n: v[:, :outputs] for n, v in along.items()}}
    )
