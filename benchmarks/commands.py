"""Time the commands of each kind on a log: a small one, one with many titles, and NTU size."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import scale
from benchmarks.cuts import FROZEN, WORK, Cut
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from primetime import api
from primetime.competition.task import HOME

_KINDS = {"slots": "", "binary": "churn", "regression": "active_days", "titles": "titles"}
# The film ratings are a small log, and the purchases have over 50,000 titles.
_INPUTS = {"MT": FROZEN[5], "CJ": FROZEN[2], "NTU": None}
_COMMANDS = ("run", "leaderboard", "submit", "report", "check", "explain", "predict")
Figures = dict[str, Any]


def command_rows() -> Iterator[list[str]]:
    """Yield the seconds of each command. They run in this order in one folder, from cold."""
    yield ["Seconds", *(f"`{c}`" for c in _COMMANDS), "An idea, by the API", "Peak GB"]
    for kind in _KINDS:
        for name in _INPUTS:
            found = measured("commands", f"{kind}-{name}", partial(measure, kind, name))
            yield [f"`{kind}`, {name}", *_cells(found), f"{found['idea']:.1f}", _peak(found)]


def measure(kind: str, name: str) -> Figures:
    """Time each command on one input, and then one added expression's verdict from `lgbm`."""
    folder = _folder(kind, name)
    shutil.rmtree(folder / HOME, ignore_errors=True)
    [events] = [*folder.glob("test_source_events.csv"), *folder.glob("events.csv")]
    user = pl.read_csv(events, n_rows=1)[0, "user_id"]
    more = {"explain": [user], "predict": [events, "--out", WORK / "predicted.csv"]}
    found: Figures = {c: timed(PRIMETIME, c, folder, *more.get(c, ())) for c in _COMMANDS}
    began, idea = time.monotonic(), (pl.col("days_ago") < 3).mean().alias("lately")
    api.oof(folder, "lgbm", add=idea)
    return found | {"idea": time.monotonic() - began}


def _folder(kind: str, name: str) -> Path:
    if cut := _INPUTS[name]:
        return Cut(cut.log, cut.day, _KINDS[kind]).folder("commands")
    if kind == "slots":
        return scale.simulated(1)
    folder = WORK / f"ntu-{kind}"
    is_new = not folder.exists()
    api.simulate(folder, users=scale.NTU_USERS, kind=kind)
    if is_new and kind == "titles":
        # Each simulated drama becomes 100 episodes, one a day, which makes over 100,000 titles.
        episode = (pl.col("event_time") // 86400 + pl.col("user_id")).cast(pl.Int64) % 100
        events = pl.read_csv(folder / "events.csv")
        events.with_columns(pl.col("title_id") * 100 + episode).write_csv(folder / "events.csv")
    return folder


def _cells(found: Figures) -> list[str]:
    return [f"{found[command]['seconds']:.1f}" for command in _COMMANDS]


def _peak(found: Figures) -> str:
    return f"{max(found[command]['gigabytes'] for command in _COMMANDS):.2f}"
