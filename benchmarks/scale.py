"""Time and memory on simulated data of real size. None of it measures accuracy."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cuts import WORK
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import RESULTS, measured
from primetime import api
from primetime.competition.task import HOME

NTU_USERS = 38_076
TITLES = 100_000
STEPS = {
    "features": ["features"],
    "features, repeated": ["features"],
    "oof xgb": ["oof", "xgb"],
    "oof xgb, repeated": ["oof", "xgb"],
    "oof cnn": ["oof", "cnn"],
    "oof cnn_lstm": ["oof", "cnn_lstm"],
    "run, the rest": ["run"],
    "run, repeated": ["run"],
    "report": ["report"],
    "check": ["check"],
    "explain": ["explain", str(NTU_USERS - 1)],
    "schedule": ["schedule", "--out", str(WORK / "pushes.csv")],
    "predict, the test users": [
        "predict",
        str(WORK / "ntu" / "test_source_events.csv"),
        "--out",
        str(WORK / "predicted.csv"),
    ],
}


def ntu_size() -> Iterator[tuple[str, dict[str, float]]]:
    """One folder goes through the steps in order, so each finds what those before it built."""
    for name, words in STEPS.items():
        yield name, measured("scale", name, partial(_step, *words))


def tenfold_rows() -> Iterator[list[str]]:
    """Yield `run` from cold at NTU size and at ten times that."""
    yield ["`run`, simulated", "Seconds", "Peak GB"]
    for label, times in (("NTU size", 1), ("Ten times that", 10)):
        found = measured("tenfold", label, partial(_cold_run, times))
        yield [label, f"{found['seconds']:.0f}", f"{found['gigabytes']:.1f}"]


def _cold_run(times: int) -> dict[str, float]:
    shutil.rmtree(simulated(times) / HOME, ignore_errors=True)
    return timed(PRIMETIME, "run", simulated(times))


def many_titles() -> dict[str, float]:
    """Each of 50,000 users watches 60 titles of a taste group, which fills the graph."""
    folder, users, each = WORK / "titles", 50_000, 60
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    random, user = np.random.default_rng(0), np.repeat(np.arange(users), each)
    title = (user * TITLES // users + random.integers(400, size=len(user))) % TITLES
    time = 1.66e9 + random.integers(10 * 7 * 86400, size=len(user))
    pl.DataFrame({"user_id": user, "title_id": title, "event_time": time}).write_parquet(
        folder / "log.parquet"
    )
    return timed(PRIMETIME, "features", folder, "--features", "deepwalk")


def _step(command: str, *more: str) -> dict[str, float]:
    if command == "features" and not (RESULTS / "scale").exists():
        shutil.rmtree(simulated(1) / HOME, ignore_errors=True)
    return timed(PRIMETIME, command, simulated(1), *more)


def simulated(times: int) -> Path:
    return api.simulate(WORK / ("ntu" if times == 1 else "tenfold"), users=times * NTU_USERS)
