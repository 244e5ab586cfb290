"""Test AUC on the real cuts: of `run`, and of each model, feature set, ensemble and peer."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import autogluon
from benchmarks.cuts import Cut
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from primetime import api
from primetime.features.engine.store import FeatureSet, joined
from primetime.kinds import load_task
from primetime.kinds.slots import Slots
from primetime.models import layout
from primetime.models.training.runs import BLEND, Run

Figures = dict[str, float]
Case = Callable[[Cut], Figures]

# Feature sets are compared on LightGBM with fewer earlier rows, which keeps the table affordable.
COMPARED = {"pretrain_rows": 30_000}


def run_with_budget(cut: Cut) -> Figures:
    return _whole(cut, "budget", "--budget", "30m")


def run(cut: Cut) -> Figures:
    figures = _whole(cut, "run")
    singles = [api.oof(cut.folder("run"), step.model) for step in Slots.plan]
    best_single = max(_scored(cut, "run", single)["test"] for single in singles)
    return figures | {"best_single": best_single}


def model(name: str, preset: str | None = None) -> Case:
    def case(cut: Cut) -> Figures:
        return _scored(cut, "run", api.oof(_after_run(cut), name, preset=preset))

    return case


def ensemble(method: str, runs: tuple[str, ...] = (), weights: Figures | None = None) -> Case:
    def case(cut: Cut) -> Figures:
        folder, members = _after_run(cut), runs or [step.model for step in Slots.plan]
        if "per_slot" in members:
            api.oof(folder, "per_slot")
        found = api.ensemble(folder, method, runs=None if weights else members, weights=weights)
        return _scored(cut, "run", found)

    return case


def features(sets: str) -> Case:
    def case(cut: Cut) -> Figures:
        found = api.oof(cut.folder("features"), "lgbm", features=sets, params=COMPARED)
        return _scored(cut, "features", found)

    return case


def autogluon_on_lags(cut: Cut) -> Figures:
    return autogluon.fit(cut, autogluon.raw_lags(cut.folder("autogluon")))


def autogluon_on_features(cut: Cut) -> Figures:
    task = load_task(cut.folder("features"))
    built = joined({name: FeatureSet(task, name).at(0, 0) for name in ("habits", "hours")})
    matrix = layout.long(built, np.ones((len(built), task.labels.shape[1]), bool))
    rows = pl.from_numpy(matrix, ["slot", *built.columns], orient="row").cast({"slot": pl.Int64})
    ids = task.ids(built.users).cast(pl.Int64).to_numpy()
    return autogluon.fit(cut, rows.with_columns(user_id=np.repeat(ids, task.labels.shape[1])))


def schedule(cut: Cut) -> Figures:
    """The default schedule from the blend of `run`: its reach and its out-of-fold hit rates."""
    found = api.schedule(_after_run(cut), run=BLEND)
    return {"users reached": found.reached / found.users, **found.hit_rates}


def _after_run(cut: Cut) -> Path:
    """`run` blends whatever runs it finds, so it is measured before any other is made."""
    measured("run", cut.name, lambda: run(cut))
    return cut.folder("run")


def _whole(cut: Cut, purpose: str, *flags: str) -> Figures:
    folder = cut.folder(purpose)
    figures = timed(PRIMETIME, "run", folder, *flags)
    chosen = next(entry for entry in api.leaderboard(folder) if entry.chosen)
    return figures | {"cv": chosen.score, "test": api.score(folder / "submission.csv", cut.answers)}


def _scored(cut: Cut, purpose: str, found: Run) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        written = api.submit(cut.folder(purpose), out=f"{scratch}/scored.csv", run=found.name)
        test = api.score(written.path, cut.answers)
    return {"cv": found.score, "test": test}
