"""The one fold runner. It follows a task's splits, and knows no model and no kind of task."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from primetime.competition.folds import Sample, Split
from primetime.competition.predictions import Predictions
from primetime.competition.task import Task
from primetime.features.store import FeatureSet, joined
from primetime.models.base import Array, Batch, Features, Model
from primetime.models.recipe import Recipe
from primetime.runtime import plugins, progress
from primetime.runtime.digests import digest_code
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record


@dataclass(frozen=True)
class Outcome:
    """Predictions by output, the folders of the models and states behind them, and fitting time."""

    predictions: dict[str, Predictions]
    folders: dict[str, Path]
    seconds: float


class Runner:
    """Every pretraining and every fit is cached by itself, so a run resumes where it stopped."""

    def __init__(self, task: Task, recipe: Recipe, label: str) -> None:
        self.task, self.recipe, self.label = task, recipe, label
        self.sets = [FeatureSet(task, reference) for reference in recipe.features]
        self._features: dict[tuple[int, int], Features] = {}

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """All that the result depends on, apart from the labels and the folds."""
        return {
            "the data": self.task.events_key,
            "the seed": self.task.spec.seed,
            "the parameters": self.recipe.params,
            "the features": [(found.name, found.code) for found in self.sets],
            "the model's code": digest_code(__file__, plugins.source_file(self.recipe.model_class)),
        }

    def run(self, splits: Sequence[Split]) -> Outcome:
        seeds = [self.task.spec.seed + number for number in range(self.recipe.seeds)]
        for split in splits:
            for sample in (split.train, *split.predicts.values()):
                self._everyone(sample.week, split.train.week)
        self._model(seeds[0]).announce(self._batch(splits[0]), len(seeds) * len(splits))
        pretrained = {seed: self._pretrained(seed) for seed in seeds}
        jobs = [(seed, split) for seed in seeds for split in splits]
        with progress.step(f"{self.label}: {progress.count(len(jobs), 'fit')}", len(jobs)):
            fits = [
                (seed, split, self._fitted(seed, split, pretrained[seed])) for seed, split in jobs
            ]

        folders = {f"models/seed-{seed}/{split.name}": out / "model" for seed, split, out in fits}
        weeks = {split.train.week for split in splits}
        folders |= {f"states/{s.name}/week{w}": s.state_folder(w) for s in self.sets for w in weeks}
        timed = [*filter(None, pretrained.values()), *(out for *_, out in fits)]
        seconds = sum(read_record(folder / "time.json")["seconds"] for folder in timed)
        outputs = dict.fromkeys(output for split in splits for output in split.predicts)
        return Outcome({output: self._merged(output, fits) for output in outputs}, folders, seconds)

    def _model(self, seed: int) -> Model:
        return self.recipe.model_class(self.recipe.params, seed)

    def _everyone(self, week: int, fitted: int) -> Features:
        if (week, fitted) not in self._features:
            self._features[week, fitted] = joined({s.name: s.at(week, fitted) for s in self.sets})
        return self._features[week, fitted]

    def _rows(self, sample: Sample, split: Split) -> Features:
        return self._everyone(sample.week, split.train.week).of(sample.users)

    def _batch(self, split: Split) -> Batch:
        train = split.train
        forecast = any(sample.week > train.week for sample in split.predicts.values())
        period = np.full(len(train.users), train.week)
        return Batch(self._rows(train, split), self.task.targets(train), period, forecast)

    def _pretrained(self, seed: int) -> Path | None:
        sets = [found for found in self.sets if found.builder.pretrains]
        samples = self.task.earlier(self.recipe.params.get("pretrain_rows", 0))
        if not sets or not samples:
            return None

        def load() -> Batch:
            return Batch(
                joined({found.name: found.earlier(samples) for found in sets}),
                np.concatenate([self.task.targets(sample) for sample in samples]),
                np.concatenate([np.full(len(sample.users), sample.week) for sample in samples]),
                hindsight=np.concatenate([self.task.hindsight(sample) for sample in samples]),
            )

        def work(data: Batch, out: Path) -> None:
            with progress.step(
                f"{self.label}: pretraining on {progress.count(len(samples), 'week')}", 1
            ):
                model = self._model(seed)
                model.pretrain(data)
                model.save(out / "model")

        weeks = [(sample.week, len(sample.users)) for sample in samples]
        used = {"the features": [(found.name, found.code) for found in sets], "the weeks": weeks}
        return self._entry(f"pretrained-{seed}", used, load, work)

    def _fitted(self, seed: int, split: Split, pretrained: Path | None) -> Path:
        def work(data: Batch, out: Path) -> None:
            model = self._model(seed)
            if pretrained:
                model.load(pretrained / "model")
            model.fit(data)
            for output, sample in split.predicts.items():
                predicted = np.asarray(model.predict(self._rows(sample, split)), np.float32)
                self._check(predicted, (len(sample.users), *data.targets.shape[1:]))
                np.save(out / f"{output}.npy", predicted)
            model.save(out / "model")

        with progress.unit():
            used = {"the labels or folds": self.task.fingerprint}
            return self._entry(f"{split.name}-{seed}", used, lambda: self._batch(split), work)

    def _entry(
        self,
        part: str,
        used: dict[str, Any],
        load: Callable[[], Batch],
        work: Callable[[Batch, Path], None],
    ) -> Path:
        def build(out: Path) -> None:
            data = load()
            (out / "model").mkdir()
            began = time.monotonic()
            work(data, out)
            write_record(out / "time.json", {"seconds": time.monotonic() - began})

        name = f"models/{plugins.short_name(self.recipe.model)}/{part}"
        with plugins.blamed(self.recipe.model):
            return self.task.cache.entry(name, self.inputs | used, build, explain=False)

    def _check(self, predicted: Array, shape: tuple[int, ...]) -> None:
        if predicted.shape != shape:
            raise PrimetimeError(
                f"{self.label} predicted the shape {predicted.shape}. Expected {shape}."
            )
        if not np.isfinite(predicted).all():
            raise PrimetimeError(
                f"{self.label} diverged: predictions are not finite. Try a lower learning rate."
            )
        low, high = self.task.metric.bounds
        if predicted.min() < low or predicted.max() > high:
            raise PrimetimeError(
                f"{self.label} predicted from {predicted.min():g} to {predicted.max():g}. "
                f"Expected values from {low:g} to {high:g}."
            )

    def _merged(self, output: str, fits: list[tuple[int, Split, Path]]) -> Predictions:
        """Each user's mean over the fits that predicted them."""
        parts = [
            (s.predicts[output].users, np.load(out / f"{output}.npy"))
            for _, s, out in fits
            if output in s.predicts
        ]
        users = np.unique(np.concatenate([users for users, _ in parts]))
        sums, times = np.zeros((len(users), parts[0][1].shape[1])), np.zeros((len(users), 1))
        for some, values in parts:
            rows = np.searchsorted(users, some)
            sums[rows] += values
            times[rows] += 1
        return Predictions(self.task.ids(users), (sums / times).astype(np.float32))
