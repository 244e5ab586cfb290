"""Spend what is left of a budget on whatever validation says helps."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from primetime.competition.task import Task
from primetime.ensembles.choice import TIE, best
from primetime.ensembles.crossfit import combine
from primetime.models.training import parameters
from primetime.models.training.config import RunConfig
from primetime.models.training.runs import Run, all_runs, remove_runs
from primetime.models.training.train import fit_side_by_side, train
from primetime.runtime import machine, progress
from primetime.runtime.errors import FatalError, OutOfTimeError, PrimetimeError

_SEEDS, _TRIALS, _LONGER_AT_MOST = 3, 20, 3
# Another seed alone moves a blend's score by this much, so a smaller gain is no reason to go on.
_WORTH_GOING_ON = 4 * TIE


@dataclass
class _Attempts:
    """Tries ideas one by one, and keeps the runs of those that improve the best score."""

    task: Task
    deadline: float
    models: dict[str, RunConfig]

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def helps(self, words: str, seconds: float, make: Callable[[], object]) -> bool:
        """Try one idea, if there are about that many seconds left for it."""
        if seconds > self.seconds_left:
            return False
        before, failure = all_runs(self.task), None
        with progress.step(f"Trying {words}", quiet=True), progress.muted():
            try:
                make()
            except FatalError:
                raise
            except PrimetimeError as error:
                failure = error
            gain = self._kept_gain(before)
        if isinstance(failure, OutOfTimeError):
            raise failure
        result = f"{gain:.4f} better" if gain else "no better"
        progress.say(
            f"Tried {words}" + (f", which failed. {failure}" if failure else f": {result}.")
        )
        return gain > _WORTH_GOING_ON

    def _kept_gain(self, before: Sequence[Run]) -> float:
        """Return what the runs made since `before` gain. If that may be luck, delete them."""
        self.blend()
        after, metric = all_runs(self.task), self.task.metric
        old, new = best(before, metric), best(after, metric)
        gain = metric.sign * (new.score - old.score)
        # Among many single runs one tops the blend by chance, and then does worse on the test.
        luck = 0 if new.origin.members else 2 * np.std(np.subtract(new.resampled, old.resampled))
        if gain > max(luck, TIE):
            return gain
        remove_runs(self.task, [run.name for run in after if run not in before])
        self.blend()
        return 0

    def blend(self) -> None:
        # If it fails, the submission meets the same fault, and says so.
        with suppress(PrimetimeError):
            combine(self.task)

    def run(self, config: RunConfig) -> Run:
        return train(self.task, config, deadline=self.deadline)

    def change_helps(self, words: str, cost: float, changed: Mapping[str, RunConfig]) -> bool:
        """Try a change of several models side by side, the best first, as far as the time goes.

        It takes `cost` times as long as the models did. If it helps, they keep it.
        """
        runs = {model: self.run(self.models[model]) for model in changed}
        lanes, chosen = [0.0] * min(machine.lanes(), len(runs)), []
        for model in sorted(runs, key=lambda model: -self.task.metric.sign * runs[model].score):
            if (ends := min(lanes) + cost * runs[model].origin.seconds) < self.seconds_left:
                lanes[lanes.index(min(lanes))] = ends
                chosen.append(changed[model])
        kept: list[RunConfig] = []

        def fit() -> None:
            # Whatever stops this, each model meets it again below, and the finished are stored.
            with suppress(PrimetimeError):
                fit_side_by_side(self.task, chosen, self.deadline)
            errors = []
            for config in chosen:
                try:
                    self.run(config)
                    kept.append(config)
                except PrimetimeError as error:
                    errors.append(error)
            for failure in errors:
                if not kept or isinstance(failure, FatalError | OutOfTimeError):
                    raise failure

        names = ", ".join(config.model for config in chosen)
        if helped := bool(chosen) and self.helps(f"{words} of {names}", 0, fit):
            self.models |= {config.model: config for config in kept}
        return helped


def improve(task: Task, configs: Sequence[RunConfig], deadline: float) -> None:
    """Try longer training, more seeds, a search and the stack. Stop when none of them helps."""
    attempts = _Attempts(task, deadline, {config.model: config for config in configs})
    try:
        attempts.blend()
        for _ in range(_LONGER_AT_MOST):
            if not attempts.change_helps("longer training", 3, _trained_longer(attempts.models)):
                break
        seeded = {model: replace(c, seeds=_SEEDS) for model, c in attempts.models.items()}
        attempts.change_helps(f"{_SEEDS} seeds", _SEEDS - 1, seeded)
        seconds = _TRIALS * attempts.run(configs[0]).origin.seconds / 2
        attempts.helps(
            f"a search of {configs[0].model}", seconds, partial(_search, attempts, configs[0])
        )
        attempts.helps("the stack", 10, partial(combine, task, "stack", deadline=deadline))
        if (left := attempts.seconds_left) > 60:
            progress.say(
                f"Nothing more helps, so {progress.duration(left)} of the budget go unused."
            )
    except OutOfTimeError:
        progress.say("The budget is used up. The same command goes on from here.")


def _trained_longer(models: Mapping[str, RunConfig]) -> dict[str, RunConfig]:
    """Return the configs that train these models longer, for those that can be."""
    return {
        model: replace(c, changes=parameters.changes(c.model_class, {**c.changes, **more}))
        for model, c in models.items()
        if (more := c.model_class.longer(c.params))
    }


def _search(attempts: _Attempts, config: RunConfig) -> None:
    from primetime.models.training.tuning import search

    seconds = attempts.seconds_left / 2
    attempts.run(search(attempts.task, config, [], _TRIALS, seconds).best)
