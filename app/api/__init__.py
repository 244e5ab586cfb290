"""One function a command, for notebooks: `from primetime import api`. See docs/commands.md.

Each is imported when it is first used, so that a quick command does not wait for the others.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from primetime.runtime.errors import PrimetimeError
from primetime.runtime.guards import guarded

if TYPE_CHECKING:
    from primetime.api.auditing import audit
    from primetime.api.bookkeeping import compare, remove, show
    from primetime.api.checking import check
    from primetime.api.collecting import collect
    from primetime.api.exports import export
    from primetime.api.folders import clean, init, simulate
    from primetime.api.judging import judge
    from primetime.api.modelling import add, ensemble, features, leaderboard, oof, tune
    from primetime.api.pipeline import run
    from primetime.api.predicting import explain, predict, schedule
    from primetime.api.reporting import report
    from primetime.api.submitting import download, record, score, scores, submit
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in (import_module(f"{__name__}.{found}") for found in _MODULES):
                if getattr(vars(module).get(name), "__module__", "") == module.__name__:
                    return guarded(getattr(module, name), __name__)
        raise AttributeError(f"module {__name__} has no attribute {name}")

    def __dir__() -> list[str]:
        return __all__


# The quickest to import come first.
_MODULES = (
    "folders",
    "exports",
    "modelling",
    "bookkeeping",
    "submitting",
    "pipeline",
    "predicting",
    "judging",
    "checking",
    "reporting",
    "auditing",
    "collecting",
)

__all__ = [
    "PrimetimeError",
    "add",
    "audit",
    "check",
    "clean",
    "collect",
    "compare",
    "download",
    "ensemble",
    "explain",
    "export",
    "features",
    "init",
    "judge",
    "leaderboard",
    "oof",
    "predict",
    "record",
    "remove",
    "report",
    "run",
    "schedule",
    "score",
    "scores",
    "show",
    "simulate",
    "submit",
    "tune",
]
