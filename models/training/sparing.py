"""Find on the backtest what a costly test set can be spared: models, and outputs."""

from collections.abc import Callable, Mapping
from itertools import combinations
from pathlib import Path

import numpy as np

from primetime.competition.folds import BACKTEST
from primetime.competition.scoring.metrics import Array, Metric
from primetime.models.training.finding import compared
from primetime.models.training.runner import Runner
from primetime.runtime.files import read_record, write_record
from primetime.runtime.user_code import plugins

# The share of the score that leaving out models may cost, and that leaving out outputs may.
_FOR_MODELS, _FOR_OUTPUTS = 0.001, 0.003


def as_good_as(best: Array, truth: Array, metric: Metric, share: float) -> Callable[[Array], bool]:
    """Return a test of whether predictions trail the best by `share` at most, or by mere luck."""
    score, resampled = metric.score(truth, best), metric.resampled(truth, best)

    def is_as_good(values: Array) -> bool:
        loss = metric.sign * (score - metric.score(truth, values))
        if loss <= share * abs(score):
            return True
        losses = metric.sign * (resampled - metric.resampled(truth, values))
        return bool(np.quantile(losses, 0.025) <= 0)

    return is_as_good


def models_needed(costs: Mapping[Runner, float]) -> tuple[Runner, ...]:
    """Return the cheapest set of these models whose mean is as good as that of the best set.

    One that costs nothing, the naive rule, counts only alone, since it joins no blend.
    """
    if len(costs) < 2:
        return tuple(costs)
    values = {}
    for runner in costs:
        truth, values[runner] = _backtest(runner)
    metric = runner.task.metric

    def mean(chosen: tuple[Runner, ...]) -> Array:
        return np.asarray(np.mean([values[each] for each in chosen], axis=0))

    sets = [chosen for size in range(len(costs)) for chosen in combinations(costs, size + 1)]
    sets = [chosen for chosen in sets if len(chosen) == 1 or all(costs[each] for each in chosen)]
    best = max(sets, key=lambda chosen: metric.sign * metric.score(truth, mean(chosen)))
    is_as_good = as_good_as(mean(best), truth, metric, _FOR_MODELS)
    sets.sort(key=lambda chosen: sum(costs[each] for each in chosen))
    return next(chosen for chosen in sets if is_as_good(mean(chosen)))


def outputs_needed(runner: Runner) -> int | None:
    """Return the fewest of `task.fewer_outputs` that are as good as all, or None if none are."""
    task, builders = runner.task, [found.builder for found in runner.sets]
    if not (
        task.fewer_outputs
        and runner.config.model_class.takes_fewer_outputs
        and any(builder.axis == task.objective.axis for builder in builders)
        # A user's builder may compare a row's outputs with each other.
        and not any(map(plugins.is_file, runner.config.features))
    ):
        return None

    def find(out: Path) -> None:
        truth, values = _backtest(runner)
        is_as_good = as_good_as(values, truth, task.metric, _FOR_OUTPUTS)
        place = np.arange(values.shape[1])
        enough = (count for count in task.fewer_outputs if is_as_good(values * (place < count)))
        write_record(out / "outputs.json", {"outputs": next(enough, None)})

    used = {"the labels or folds": task.fingerprint, "the seeds": runner.seeds}
    entry = runner.entry("outputs", used | {"the code": task.cache.digest_code(__file__)})
    outputs: int | None = read_record(runner.built(entry, find) / "outputs.json")["outputs"]
    return outputs


def _backtest(runner: Runner) -> tuple[Array, Array]:
    """Return the truth and the predictions of a model's backtest."""
    splits = [split for split in runner.task.splits if BACKTEST in split.predicts]
    return compared(runner.task, runner.run(splits).predictions[BACKTEST])[1:]
