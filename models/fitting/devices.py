"""Where models are fitted: the `device` key of competition.toml, in each library's terms."""

import json
import os
import warnings
from functools import cache

from primetime.competition.spec import SPEC_FILE
from primetime.runtime.errors import PrimetimeError

_chosen = ["auto"]


def choose(device: str) -> None:
    """Set the device of this worker process, before a model library is imported."""
    _chosen[0] = device
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"


def require_if_chosen(has_gpu: bool, library: str) -> None:
    """Stop if the user asked for a GPU and this library has none."""
    if _chosen[0] == "gpu" and not has_gpu:
        raise PrimetimeError(
            f'{SPEC_FILE}: device is "gpu", but {library} finds none. Install its GPU build, or '
            'set device = "auto".'
        )


def for_xgboost() -> str:
    """Return the value of XGBoost's `device` parameter."""
    has_gpu = _chosen[0] != "cpu" and _xgboost_has_gpu()
    require_if_chosen(has_gpu, "XGBoost")
    return "cuda" if has_gpu else "cpu"


def for_lightgbm() -> str:
    """Return LightGBM's device.

    It uses a GPU only on request, since few machines have the drivers.
    """
    return "gpu" if _chosen[0] == "gpu" else "cpu"


@cache
def _xgboost_has_gpu() -> bool:
    """Return whether XGBoost can use a GPU. It cannot list them, so see where a booster ends up."""
    import xgboost

    if not xgboost.build_info()["USE_CUDA"]:
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            trial = xgboost.train({"device": "cuda"}, xgboost.DMatrix([[0.0]], [0.0]), 1)
    except xgboost.core.XGBoostError:
        return False
    return bool(json.loads(trial.save_config())["learner"]["generic_param"]["device"] != "cpu")
