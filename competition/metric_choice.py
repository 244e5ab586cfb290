"""The key `metric`: one of a kind's own, or a Python file with one function."""

import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from primetime.competition import metrics, ranking
from primetime.competition.horizon_spec import MOST_LISTED
from primetime.competition.metrics import Array, Metric
from primetime.runtime import plugins
from primetime.runtime.code import digest_code
from primetime.runtime.errors import PrimetimeError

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
        return found
    choices = ", ".join(_NAMED[answers]) or f"map@K, recall@K, ndcg@K for a K up to {MOST_LISTED}"
    raise PrimetimeError(
        f'metric is "{name}", which does not suit this kind of competition. Choose from: '
        f"{choices}, or a .py file with one function."
    )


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
            return float(own[0](*both))
        except Exception:
            with plugins.blamed(str(file)):
                raise

    if higher_is_better is not None:
        return Metric.of(own[0].__name__, 1 if higher_is_better else -1, score, digest_code([file]))
    # Good and bad predictions of a small, made-up truth.
    flags = (np.arange(1200).reshape(40, 30) % 7 < 2).astype(np.uint8)
    good = 0.05 + 0.9 * flags[:, : -1 if answers == "titles" else None]
    shift = answers == "number"
    better, worse = (score(flags + shift, values + shift) for values in (good, 1 - good))
    if not abs(better - worse) > 0:
        raise PrimetimeError(
            f"{file.name}: {own[0].__name__} gives {better:g} for good predictions and {worse:g} "
            "for bad ones, so it is unclear whether higher is better."
        )
    return Metric.of(own[0].__name__, 1 if better > worse else -1, score, digest_code([file]))
