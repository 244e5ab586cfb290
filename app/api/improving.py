"""Spend what is left of a budget on whatever validation says helps."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from primetime.competition.task import Task
from primetime.ensembles.choice import TIE, ranked
from primetime.ensembles.crossfit import combine
from primetime.models.training import parameters
from primetime.models.training.config import RunConfig
from primetime.models.training.runs import Run, all_runs
from primetime.models.training.train import train
from primetime.runtime import progress
from primetime.runtime.errors import FatalError, OutOfTimeError, PrimetimeError

_SEEDS, _TRIALS, _LONGER_AT_MOST = 3, 20, 3


@dataclass
class _Attempts:
    """Tries ideas one by one. An idea helps if the best run, after blending, scores better."""

    task: Task
    deadline: float

    def best(self) -> float:
        """Return the best score, signed so that higher is better."""
        return self.task.metric.sign * ranked(all_runs(self.task), self.task.metric)[0].score

    def helps(self, words: str, seconds: float, make: Callable[[], object]) -> bool:
        """Try one idea, if there are about that many seconds left for it."""
        if time.monotonic() + seconds > self.deadline:
            return False
        before = self.best()
        try:
            with progress.step(f"Trying {words}", quiet=True), progress.muted():
                make()
                combine(self.task, deadline=self.deadline)
        except (FatalError, OutOfTimeError):
            raise
        except PrimetimeError as error:
            progress.say(f"Tried {words}, which failed. {error}")
            return False
        gain = self.best() - before
        progress.say(f"Tried {words}: {f'{gain:.4f} better' if gain > TIE else 'no better'}.")
        return gain > TIE

    def run(self, config: RunConfig) -> Run:
        return train(self.task, config, deadline=self.deadline)


def improve(task: Task, configs: Sequence[RunConfig], deadline: float) -> None:
    """Try longer training, more seeds, a search and the stack. Stop when none of them helps."""
    attempts, models = _Attempts(task, deadline), {config.model: config for config in configs}
    try:
        if len(models) > 1:
            combine(task, deadline=deadline)
        for model in models:
            models[model] = _trained_longer(attempts, models[model])
        for config in sorted(
            models.values(), key=lambda c: -task.metric.sign * attempts.run(c).score
        ):
            seconds = (_SEEDS - 1) * attempts.run(config).origin.seconds
            more = replace(config, seeds=_SEEDS)
            if not attempts.helps(
                f"{_SEEDS} seeds of {config.model}", seconds, partial(attempts.run, more)
            ):
                break
        seconds = _TRIALS * attempts.run(configs[0]).origin.seconds / 2
        attempts.helps(
            f"a search of {configs[0].model}", seconds, partial(_search, attempts, configs[0])
        )
        attempts.helps("the stack", 10, partial(combine, task, "stack", deadline=deadline))
        if (left := deadline - time.monotonic()) > 60:
            progress.say(
                f"Nothing more helps, so {progress.duration(left)} of the budget go unused."
            )
    except OutOfTimeError:
        progress.say("The budget is used up. The same command goes on from here.")


def _trained_longer(attempts: _Attempts, config: RunConfig) -> RunConfig:
    """Train a model longer for as long as that helps, and return the last config that did."""
    for _ in range(_LONGER_AT_MOST):
        if not (more := config.model_class.longer(config.params)):
            break
        longer = replace(
            config, changes=parameters.changes(config.model_class, {**config.changes, **more})
        )
        seconds = 3 * attempts.run(config).origin.seconds
        if not attempts.helps(
            f"longer training of {config.model}", seconds, partial(attempts.run, longer)
        ):
            break
        config = longer
    return config


def _search(attempts: _Attempts, config: RunConfig) -> None:
    from primetime.models.training.tuning import search

    seconds = (attempts.deadline - time.monotonic()) / 2
    attempts.run(search(attempts.task, config, [], _TRIALS, seconds).best)
