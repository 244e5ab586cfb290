"""Spend what is left of a budget on more runs for the blend."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from primetime.competition.task import Task
from primetime.ensembles.crossfit import combine
from primetime.models.training import parameters
from primetime.models.training.config import RunConfig
from primetime.models.training.train import fit_side_by_side, train
from primetime.reports.leaderboard import score_line
from primetime.runtime import progress
from primetime.runtime.errors import FatalError, OutOfTimeError, PrimetimeError

_SEEDS, _TRIALS = 3, 20


def improve(task: Task, configs: Sequence[RunConfig], deadline: float) -> None:
    """Try longer training, more seeds and a search, in that order, until the time is up."""
    attempts: dict[str, Callable[[], list[RunConfig]]] = {
        "longer training": partial(_trained_longer, configs),
        f"{_SEEDS} seeds": lambda: [replace(config, seeds=_SEEDS) for config in configs],
        f"a search of {configs[0].model}": partial(_searched, task, configs[0], deadline),
    }
    for words, configs_of_attempt in attempts.items():
        # The time may run out before the last blend, so there is one to fall back on.
        with suppress(PrimetimeError), progress.muted():
            combine(task, deadline=deadline)
        if time.monotonic() >= deadline:
            break
        progress.say(f"Trying {words}.")
        try:
            _fit(task, configs_of_attempt(), deadline)
        except FatalError:
            raise
        except PrimetimeError as error:
            progress.say(f"That failed. {error}")
    if (left := deadline - time.monotonic()) <= 0:
        progress.say("The budget is used up. The same command goes on from here.")
    elif left > 60:
        progress.say(f"The list is done, so {progress.duration(left)} of the budget go unused.")


def _fit(task: Task, configs: Sequence[RunConfig], deadline: float) -> None:
    """Store a run of each config that finishes in time."""
    # Whatever stops this, each model meets it again below.
    with suppress(PrimetimeError):
        fit_side_by_side(task, configs, deadline)
    for config in configs:
        try:
            progress.say(score_line(train(task, config, deadline=deadline)))
        except OutOfTimeError:
            continue  # A later one may have finished side by side.
        except FatalError:
            raise
        except PrimetimeError as error:
            progress.say(f"{error} The run goes on without {config.name}.")


def _trained_longer(configs: Sequence[RunConfig]) -> list[RunConfig]:
    """Return the configs that train these models longer, for those that can be."""
    return [
        replace(config, changes=parameters.changes(config.model_class, config.changes | more))
        for config in configs
        if (more := dict(config.model_class.longer(config.params)))
    ]


def _searched(task: Task, config: RunConfig, deadline: float) -> list[RunConfig]:
    """Return the winner of a search that takes half of the time left, if that is enough for one."""
    from primetime.models.training.tuning import search

    seconds = (deadline - time.monotonic()) / 2
    # A search's first trial is never cut short, and a few trials find nothing.
    if seconds < _TRIALS / 4 * train(task, config).origin.seconds:
        progress.say("There is too little time left for that.")
        return []
    with progress.muted():
        return [search(task, config, [], _TRIALS, seconds).best]
