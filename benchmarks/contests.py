"""Nine competitions in the shapes of real ones, and a million rows with their own cutoffs."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.cuts import SHARED, WORK
from benchmarks.environments import PEERS, python_with
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from benchmarks.scale import NTU_USERS
from primetime import api
from primetime.competition.simulator.listed import simulate_rows
from primetime.competition.task import HOME

CONTESTS = {
    **dict.fromkeys(("f1_dnf", "f1_top3"), "auc"),
    "f1_position": "mae",
    **dict.fromkeys(("loans", "newcomers", "rebuy", "children"), "auc"),
    "age": "logloss",
    "value": "rmse",
}
_OWN_CUTOFFS = ("f1_dnf", "loans", "newcomers")
_ROWS_A_USER = -(-1_000_000 // NTU_USERS)


def contest_rows() -> Iterator[list[str]]:
    """Yield each contest's test score after an untuned `run` from cold."""
    yield ["Contest", "Metric", "`run`", "`baseline`", "Seconds", "Peak GB", "GB of disk"]
    for name, metric in CONTESTS.items():
        found = measured("contests", name, partial(_run, name))
        scores = (f"{found[side]:.4f}" for side in ("test", "naive"))
        yield [name, f"`{metric}`", *scores, *_costs(found), f"{found['disk_gigabytes']:.2f}"]


def million_rows() -> Iterator[list[str]]:
    """Yield the costs of `features` and of `run`, each from cold."""
    yield [f"{_ROWS_A_USER * NTU_USERS:,} rows, simulated", "Seconds", "Peak GB"]
    for command in ("features", "run"):
        yield [f"`{command}`", *_costs(measured("million_rows", command, partial(_cold, command)))]


def own_cutoff_rows() -> Iterator[list[str]]:
    """Yield the time to build features for rows with their own cutoffs, beside Featuretools."""
    yield ["Features, from cold", "`features`: s", "GB", "Featuretools: s", "GB", "Ratio"]
    for name in _OWN_CUTOFFS:
        found = measured("own_cutoffs", name, partial(_features, name))
        ours, theirs = found["features"], found["featuretools"]
        yield [
            name,
            *_costs(ours, 1),
            *_costs(theirs, 1),
            f"{ours['seconds'] / theirs['seconds']:.3f}",
        ]


def _costs(found: dict[str, float], digits: int = 0) -> list[str]:
    return [f"{found['seconds']:.{digits}f}", f"{found['gigabytes']:.2f}"]


def _run(name: str) -> dict[str, float]:
    figures = timed(PRIMETIME, "run", folder := cut(name))
    naive = api.submit(folder, run="baseline", out=folder / "naive.csv").path
    files = {"test": folder / "submission.csv", "naive": naive}
    return figures | {side: api.score(f, folder.with_suffix(".csv")) for side, f in files.items()}


def _features(name: str) -> dict[str, dict[str, float]]:
    folder, python = cut(name), python_with("targets")
    return {
        "features": timed(PRIMETIME, "features", folder),
        "featuretools": timed(python, "-Wignore", PEERS / "own_cutoffs.py", folder),
    }


def cut(name: str) -> Path:
    """Write a contest afresh, with its answers in a file of the folder's name beside it."""
    folder, tool = WORK / "contests" / name, SHARED / "tools" / "cut_contests.py"
    if not tool.exists():
        sys.exit(f"{tool} is missing. Set SHARED to the folder with the benchmark data.")
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run([sys.executable, tool, name, folder, folder.with_suffix(".csv")], check=True)
    return folder


def _cold(command: str) -> dict[str, float]:
    shutil.rmtree((folder := _simulated()) / HOME, ignore_errors=True)
    return timed(PRIMETIME, command, folder)


def _simulated() -> Path:
    folder = WORK / "million_rows"
    if not (folder / "competition.toml").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        simulate_rows(folder, "binary", NTU_USERS, 0, lambda users: None, _ROWS_A_USER)
    return folder
