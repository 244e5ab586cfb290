"""Churn, active days and titles on four real cuts, beside Featuretools and `implicit`."""

import shutil
from collections.abc import Iterator
from functools import partial
from statistics import mean

from benchmarks.cuts import TARGET_CUTS, Cut
from benchmarks.environments import PEERS, python_with
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from primetime import api
from primetime.competition.task import HOME

TARGETS = {
    "churn": ("AUC", "Featuretools and LightGBM"),
    "active_days": ("RMSE", "Featuretools and LightGBM"),
    "titles": ("MAP@12", "ALS, from `implicit`"),
}
_COSTS = {"seconds": "Most seconds", "gigabytes": "Peak GB", "disk_gigabytes": "GB of disk"}


def target_rows() -> Iterator[list[str]]:
    yield ["Test score", *(cut.heading for cut in TARGET_CUTS), "Mean", *_COSTS.values()]
    for target, (metric, peer) in TARGETS.items():
        for label, case in {"**`run`**": _run, "`baseline`": _baseline, peer: _peer}.items():
            cuts = [Cut(cut.log, cut.day, target) for cut in TARGET_CUTS]
            part = f"targets{case.__name__}"
            found = [measured(part, cut.name, partial(case, cut)) for cut in cuts]
            scores = [figures["test"] for figures in found]
            most = [max(f[name] for f in found) for name in _COSTS]
            shown = [f"{score:.4f}" for score in (*scores, mean(scores))]
            yield [f"{target}, {metric}: {label}", *shown, *(f"{cost:.2f}" for cost in most)]


def _run(cut: Cut) -> dict[str, float]:
    shutil.rmtree((folder := cut.folder("run")) / HOME, ignore_errors=True)
    figures = timed(PRIMETIME, "run", folder)
    return figures | {"test": api.score(folder / "submission.csv", cut.answers)}


def _baseline(cut: Cut) -> dict[str, float]:
    out = cut.answers.with_suffix(".baseline.csv")
    figures = timed(PRIMETIME, "submit", cut.folder("run"), "--run", "baseline", "--out", out)
    return figures | {"test": api.score(out, cut.answers)}


def _peer(cut: Cut) -> dict[str, float]:
    out, script = cut.answers.with_suffix(".peer.csv"), PEERS / "other_targets.py"
    figures = timed(python_with("targets"), script, cut.folder("run"), cut.target, cut.day, out)
    return figures | {"test": api.score(out, cut.answers, metric=TARGETS[cut.target][0])}
