"""The key `metric`: one of a kind's own, or a Python file with one function."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from primetime.competition.horizon_spec import MOST_LISTED
from primetime.competition.scoring import metrics, ranking
from primetime.competition.scoring.metrics import Array, Metric
from primetime.runtime.code import digest_code
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.user_code import plugins

_CHANCES = {
    "auc": metrics.AUC,
    "logloss": metrics.LOG_LOSS,
    "average_precision": metrics.AVERAGE_PRECISION,
}
# For each sort of answer, the default comes first.
_NAMED: Mapping[str, Mapping[str, Metric]] = {
    "slots": _CHANCES,
    "chance": _CHANCES,
    "number": {"rmse": metrics.RMSE, "mae": metrics.MAE, "rmsle": metrics.RMSLE},
    "titles": {},
}
_SPELLINGS = {"roc_auc": "auc", "log_loss": "logloss", "ap": "average_precision"}


def suits(name: str | None, answers: str) -> bool:
    """Return whether a metric can score this sort of answer."""
    return not name or plugins.is_file(name) or _named(name, answers) is not None


def choose_metric(
    name: str | None, answers: str, folder: Path, higher_is_better: bool | None = None
) -> Metric:
    """Return the metric of this name, or without one the default for this sort of answer."""
    if name and plugins.is_file(name.strip()):
        file = (folder / Path(name.strip()).expanduser()).resolve()
        return _from_file(file, answers, higher_is_better)
    if found := _named(name or next(iter(_NAMED[answers]), "map@12"), answers):
        if higher_is_better not in (None, found.sign > 0):
            raise PrimetimeError(
                f"higher_is_better is {str(higher_is_better).lower()}, but a "
                f"{'higher' if found.sign > 0 else 'lower'} {found.name} is better. Remove the "
                "key, which is for a metric of your own."
            )
        return found
    choices = ", ".join(_NAMED[answers]) or f"map@K, recall@K, ndcg@K for a K up to {MOST_LISTED}"
    raise PrimetimeError(
        f'metric is "{name}", which does not suit this kind of competition. Choose from: '
        f"{choices}, or a .py file with one function."
    )


def metric_for_scoring(name: str | None, answers: str) -> Metric:
    """Return the metric for scoring one file, where it does not matter which way is better."""
    is_own = name and plugins.is_file(name.strip())
    return choose_metric(name, answers, Path(), True if is_own else None)


def _named(name: str, answers: str) -> Metric | None:
    name = re.sub(r"[\s-]+", "_", name.strip().lower())
    if answers != "titles":
        return _NAMED[answers].get(_SPELLINGS.get(name, name))
    found = re.fullmatch(r"(map|recall|ndcg)_?@_?(\d+)", name)
    if not found or not 1 <= int(found[2]) <= MOST_LISTED:
        return None
    return ranking.ranking_metric(found[1], int(found[2]))


def _from_file(file: Path, answers: str, higher_is_better: bool | None) -> Metric:
    """Return the file's function as a metric. Trying it shows whether higher is better."""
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
        if answers == "titles":
            both: Any = ranking.as_lists(truth, predicted, 12)
        else:
            both = truth.ravel().astype(float if answers == "number" else int), predicted.ravel()
        try:
            # A score that is not finite is reported once, and not at every round of a fit.
            with np.errstate(all="ignore"):
                return float(own[0](*both))
        except Exception:
            with plugins.blamed(str(file)):
                raise

    name, code = own[0].__name__, digest_code([file])
    try:
        tried = _is_higher_better(score, answers)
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


def _is_higher_better(score: Callable[[Array, Array], float], answers: str) -> bool | None:
    """Score good and bad predictions of a made-up truth. Return None if that does not tell."""
    flags = (np.arange(1200).reshape(40, 30) % 7 < 2).astype(np.uint8)
    good = 0.05 + 0.9 * flags[:, : -1 if answers == "titles" else None]
    shift = answers == "number"
    better, worse = (score(flags + shift, values + shift) for values in (good, 1 - good))
    return None if np.isnan(better - worse) or math.isclose(better, worse) else better > worse
