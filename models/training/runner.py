"""The one fold runner. It follows a task's splits, and knows no model and no kind of task."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from primetime.competition.folds import TEST, Sample, Split
from primetime.competition.predictions import Predictions
from primetime.competition.task import Task
from primetime.features.engine.calls import stacked
from primetime.features.engine.store import Entry, FeatureSet, joined
from primetime.models.base import Array, Batch, Features, Model
from primetime.models.fitting import curves, devices
from primetime.models.training.config import REFIT, RunConfig
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record
from primetime.runtime.user_code import plugins

CHUNK_ROWS = 20_000
# What a naive rule does is kept beside it, since loading a model to ask takes seconds.
IN_WORDS = "in_words.json"
_PROBED_ROWS = 200
# Predictions may differ this much from one processor or library version to the next.
ROUNDING = 1e-3


def largest_difference(values: Array, expected: Array) -> float:
    """Return the largest difference from the expected predictions, relative for those above 1."""
    if values.shape != expected.shape:
        return np.inf
    return float(
        np.nan_to_num(np.abs(values - expected) / np.abs(expected).clip(1), nan=np.inf).max()
    )


@dataclass(frozen=True)
class Outcome:
    """A run's predictions by output, the folders of its models and states, and its fitting time."""

    predictions: dict[str, Predictions]
    folders: dict[str, Path]
    seconds: float


class Runner:
    """The fold runner. It caches each pretraining and fit, so a run resumes where it stopped.

    What is missing is fitted in this process. `dispatch` has an executor do that beforehand.
    """

    def __init__(self, task: Task, config: RunConfig, label: str) -> None:
        self.task, self.config, self.label = task, config, label
        self.sets = [FeatureSet(task, reference) for reference in config.features]
        self.seeds = [task.spec.seed + number for number in range(config.seeds)]
        self.pretraining_sets = [found for found in self.sets if found.builder.pretrains]

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """Return everything that the result depends on, apart from the labels and the folds."""
        return {
            "the data": self.task.data_key,
            "the task's code": self.task.code,
            "the device": self.task.spec.device,
            "the seed": self.task.spec.seed,
            "the parameters": self.config.params,
            "the features": [(found.name, found.code) for found in self.sets],
            **{name: value for found in self.sets for name, value in found.side_inputs.items()},
            **({"the metric": self.task.metric.key} if self.task.objective.stopping else {}),
            "the model's code": self.task.cache.digest_code(
                __file__, plugins.source_file(self.config.model_class)
            ),
        }

    @cached_property
    def pretraining_samples(self) -> list[Sample]:
        """Return the samples that the model pretrains on, if it pretrains."""
        rows = self.config.params.get("pretrain_rows", 0)
        return self.task.pretraining_samples(rows) if rows and self.pretraining_sets else []

    def run(self, splits: Sequence[Split]) -> Outcome:
        fits = [(seed, split, self.fitted(seed, split)) for seed in self.seeds for split in splits]
        folders = {f"models/seed-{seed}/{split.name}": out / "model" for seed, split, out in fits}
        periods = {split.train.period for split in splits}
        folders |= {
            f"states/{s.name}/week{w}": s.state_folder(w) for s in self.sets for w in periods
        }
        timed = [*filter(None, map(self.pretrained, self.seeds)), *(out for *_, out in fits)]
        seconds = sum(read_record(folder / "time.json")["seconds"] for folder in timed)
        outputs = dict.fromkeys(output for split in splits for output in split.predicts)
        if self.task.tests_in_parts:
            outputs.pop(TEST, None)
        return Outcome({output: self._merged(output, fits) for output in outputs}, folders, seconds)

    def model(self, seed: int) -> Model:
        devices.choose(self.task.spec.device)
        return self.config.model_class(self.config.params, seed, self.task.objective)

    def predicts(self, split: Split) -> dict[str, Sample]:
        """Return what a fit predicts by itself.

        Of a test set that is left to `in_parts`, that is a few rows, to check the saved model on.
        """
        found = dict(split.predicts)
        if self.task.tests_in_parts and TEST in found:
            found[TEST] = Sample(found[TEST].period, found[TEST].rows[:_PROBED_ROWS]).apart()
        return found

    def predicted(self, model: Model, rows: Features, outputs: int) -> Array:
        """Return a model's (rows, outputs) predictions, after checking them."""
        values = np.asarray(model.predict(rows), np.float32)
        self._check(values, (len(rows), outputs))
        return values

    def learned_from(self, seed: int, split: Split) -> Sample:
        """Return the split's training rows, or a random `fit_rows` of them for each split."""
        users, most = split.train.rows, self.config.params.get("fit_rows", 0)
        if not 0 < most < len(users):
            return split.train
        random = np.random.default_rng([seed, *split.name.encode()])
        return replace(split.train, rows=np.sort(random.permutation(users)[:most]))

    def rows(self, sample: Sample, fitted: int) -> Features:
        return self._joined({found.name: found.of(sample, fitted) for found in self.sets})

    def batch(self, train: Sample, split: Split) -> Batch:
        """Return what a fit learns from: the split's pooled samples, and then `train`."""
        forecast = any(sample.period > train.period for sample in split.predicts.values())
        rows = self.rows(train, train.period)
        if not split.pooled:
            period, groups = self.task.times(train), self.task.groups(train.rows)
            return Batch(rows, self.task.targets(train), period, forecast, groups=groups)
        parts = chain(self._at_cutoffs(split.pooled, self.sets, train.period), [rows])
        return self._pooled(parts, [*split.pooled, train], forecast)

    def _at_cutoffs(
        self, samples: Sequence[Sample], sets: Sequence[FeatureSet], fitted: int = 0
    ) -> Iterator[Features]:
        """Yield each earlier sample's features, as they were at its own cutoff."""
        for sample in samples:
            yield self._joined(
                {found.name: found.features_at_cutoffs([sample], fitted) for found in sets}
            )

    def _pooled(
        self, parts: Iterable[Features], samples: Sequence[Sample], forecast: bool = False
    ) -> Batch:
        """Return one batch of several periods' samples, given the features of each."""
        rows = np.concatenate([sample.rows for sample in samples])
        return Batch(
            stacked(parts, rows),
            np.concatenate([self.task.targets(sample) for sample in samples]),
            np.concatenate([self.task.times(sample) for sample in samples]),
            forecast,
            np.concatenate([self.task.selection_bias(sample) for sample in samples]),
            self.task.groups(rows),
        )

    def _joined(self, sets: dict[str, Features]) -> Features:
        return self.config.model_class.encoded(joined(sets))

    def pretrained_entry(self, seed: int) -> Entry:
        used = {
            "the features": [(found.name, found.code) for found in self.pretraining_sets],
            "the weeks": [(sample.period, len(sample.rows)) for sample in self.pretraining_samples],
        }
        # A set that serves the label week only must not make the pretraining run again.
        late = {name for found in self.sets for name in found.side_inputs}
        used |= dict.fromkeys(late) | {
            name: value
            for found in self.pretraining_sets
            for name, value in found.side_inputs.items()
        }
        return self.entry(f"pretrained-{seed}", used)

    def fitted_entry(self, seed: int, split: Split) -> Entry:
        return self.entry(f"{split.name}-{seed}", {"the labels or folds": self.task.fingerprint})

    def pretrained(self, seed: int) -> Path | None:
        samples = self.pretraining_samples

        def work(out: Path) -> None:
            model = self.model(seed)
            weeks = self._at_cutoffs(samples, self.pretraining_sets)
            with curves.recorded("earlier weeks", out / "model"):
                # No name is kept for the batch, so the model can free what it is done with.
                model.pretrain(self._pooled(weeks, samples))
            model.save(out / "model")

        return self.built(self.pretrained_entry(seed), work) if samples else None

    def fitted(self, seed: int, split: Split) -> Path:
        def work(out: Path) -> None:
            model, fitted = self._loaded(seed), split.train.period
            train = self.learned_from(seed, split)
            data = self.batch(train, split)
            outputs = data.targets.shape[1]
            pretrained = self.pretrained(seed)
            with curves.recorded(
                self.task.stage, out / "model", pretrained and pretrained / "model"
            ):
                model.fit(data)
            del data
            for output, sample in self.predicts(split).items():
                parts = [self.predicted(model, r, outputs) for r in self._chunks(sample, fitted)]
                np.save(out / f"{output}.npy", np.concatenate(parts))
            model.save(out / "model")
            if words := model.in_words():
                write_record(out / "model" / IN_WORDS, {"words": words})

        entry = self.fitted_entry(seed, split)
        if not self.task.cache.has(entry.name, entry.inputs):
            self.pretrained(seed)  # Beforehand, so that its time is not counted twice.
        return self.built(entry, work)

    def check_saved(self, seed: int, split: Split) -> None:
        """Stop unless the model, once loaded, predicts what it did when it had just been fitted."""
        folder, (output, sample) = self.fitted(seed, split), [*self.predicts(split).items()][-1]
        rows = next(self._chunks(sample, split.train.period))
        advice = (
            "Keep all that it learns in attributes of `self`, and draw no chance in `predict`. For "
            "an attribute that cannot be saved, such as a function, define `save` and `load`."
        )
        try:
            with self.task.cache.running(self.config.model):
                model = self.model(seed)
                model.load(folder / "model")
                again = np.asarray(model.predict(rows), np.float32)
        except PrimetimeError as error:
            raise PrimetimeError(
                f"{self.label} fails once it is saved and loaded: {error}. {advice}"
            ) from None
        if (
            drift := largest_difference(again, np.load(folder / f"{output}.npy")[: len(rows)])
        ) > ROUNDING:
            raise PrimetimeError(
                f"{self.label} predicts something else once it is saved and loaded, by up to "
                f"{drift:.3g}. {advice}"
            )

    def _loaded(self, seed: int) -> Model:
        model = self.model(seed)
        if pretrained := self.pretrained(seed):
            model.load(pretrained / "model")
        return model

    def _chunks(self, sample: Sample, fitted: int) -> Iterator[Features]:
        for at in range(0, len(sample.rows), CHUNK_ROWS):
            yield self.rows(replace(sample, rows=sample.rows[at : at + CHUNK_ROWS]), fitted)

    def entry(self, part: str, used: dict[str, Any]) -> Entry:
        """Return the cache entry of a part of this run, which also depends on what it `used`."""
        return Entry(f"models/{plugins.short_name(self.config.model)}/{part}", self.inputs | used)

    def built(self, entry: Entry, work: Callable[[Path], None]) -> Path:
        """Return the folder of an entry. If it is missing, `work` fills it, and is timed."""

        def build(out: Path) -> None:
            (out / "model").mkdir()
            began = time.monotonic()
            work(out)
            write_record(out / "time.json", {"seconds": time.monotonic() - began})

        with self.task.cache.running(self.config.model):
            return self.task.cache.entry(entry.name, entry.inputs, build, explain=False)

    def _check(self, predicted: Array, shape: tuple[int, ...]) -> None:
        if predicted.shape != shape:
            raise PrimetimeError(
                f"{self.label} predicted the shape {predicted.shape}. Expected {shape}."
            )
        if not np.isfinite(predicted).all():
            raise PrimetimeError(
                f"{self.label} diverged: predictions are not finite. Try a lower learning rate."
            )
        low, high = self.task.objective.bounds
        if predicted.min() < low or predicted.max() > high:
            raise PrimetimeError(
                f"{self.label} predicted from {predicted.min():g} to {predicted.max():g}. "
                f"Expected values from {low:g} to {high:g}."
            )

    def _merged(self, output: str, fits: list[tuple[int, Split, Path]]) -> Predictions:
        """Return each user's mean over the fits that predicted them."""
        if output == TEST and self.config.refit:
            fits = [fit for fit in fits if fit[1].name == REFIT] or fits
        parts = [
            (s.predicts[output].rows, np.load(out / f"{output}.npy"))
            for _, s, out in fits
            if output in s.predicts
        ]
        users = np.unique(np.concatenate([users for users, _ in parts]))
        sums, times = np.zeros((len(users), parts[0][1].shape[1])), np.zeros((len(users), 1))
        for some, values in parts:
            rows = np.searchsorted(users, some)
            sums[rows] += values
            times[rows] += 1
        sample = next(s.predicts[output] for _, s, _ in fits if output in s.predicts)
        return self.task.predictions(replace(sample, rows=users), (sums / times).astype(np.float32))
