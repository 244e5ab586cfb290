"""A user's own metric: a Python file with one function."""

import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from primetime.competition.scoring.metrics import Array, Metric
from primetime.runtime.code import digest_code
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.user_code import plugins


def own_metric(
    file: Path,
    arguments: Callable[[Array, Array], tuple[Any, Any]],
    trial: tuple[Array, Array, Array],
    higher_is_better: bool | None,
) -> Metric:
    """Return the file's function as a metric, which is called with what `arguments` returns.

    A `trial` of a truth with good and bad predictions shows whether higher is better.
    """
    module = plugins.load(file)
    own: list[Callable[..., Any]] = [
        found
        for name, found in inspect.getmembers(module, inspect.isfunction)
        if found.__module__ == module.__name__ and not name.startswith("_")
    ]
    if len(own) != 1:
        raise PrimetimeError(
            f"{file.name} defines {len(own)} functions. Expected one, such as "
            "`def score(truth, predicted)`. Begin the names of its helpers with _."
        )

    def score(truth: Array, predicted: Array) -> float:
        both = arguments(truth, predicted)
        try:
            # A score that is not finite is reported once, and not at every round of a fit.
            with np.errstate(all="ignore"):
                return float(own[0](*both))
        except Exception:
            with plugins.running_user_code(str(file)):
                raise

    name, code = own[0].__name__, digest_code([file])
    try:
        better, worse = (score(trial[0], predicted) for predicted in trial[1:])
        tried = None if np.isnan(better - worse) or math.isclose(better, worse) else better > worse
    except PrimetimeError:
        # A function may suit only the real answers, and with the key it needs no trial.
        if higher_is_better is None:
            raise
        tried = None
    higher = tried if higher_is_better is None else higher_is_better
    if higher is None:
        raise PrimetimeError(
            f"{file.name}: a trial of {name} on good and bad predictions does not show which way "
            "is better. Set higher_is_better = true, or false."
        )
    if higher != tried:
        code += " higher" if higher else " lower"
    return Metric.of(name, 1 if higher else -1, score, code)
