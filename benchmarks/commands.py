"""Time every command of every kind, on small real data, on many titles and at NTU size."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import contests, scale, videos
from benchmarks.cuts import UNSEEN, WORK, Cut
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from primetime import api
from primetime.competition.task import HOME

WAYS = ("command line", "API")
_TARGETS = {"slots": "", "binary": "churn", "regression": "active_days", "titles": "titles"}
# No default was chosen on these cuts. MT is a small log, and CJ has over 50,000 titles.
_LOGS = {"MT": UNSEEN[1], "CJ": Cut("completejourney", "2017-11-20"), "NTU": None}
_VIDEOS = {"views": "Bilibili", "velocity": "KR", "dislikes": "Dislikes"}
_SHAPES = {"rows": "f1_dnf", "pairs": "rebuy", "classes": "age"}
_CASES = [*((kind, log) for log in _LOGS for kind in _TARGETS), *_SHAPES.items(), *_VIDEOS.items()]
# These get a column each. The others only look up what is stored, and share one.
_SHOWN = ("run", "report", "check", "explain", "predict", "features", "oof", "tune")
Figures = dict[str, Any]
# A command's arguments after the folder, and its options.
Call = tuple[tuple[Any, ...], dict[str, Any]]


def command_rows(way: str) -> Iterator[list[str]]:
    """Yield the seconds of each command, by the command line or by the API."""
    cases = {case: measured("commands", " ".join(case), partial(measure, *case)) for case in _CASES}
    shown = [c for c in _SHOWN if any(c in found[way] for found in cases.values())]
    more = {"Peak GB": "gigabytes", "GB of disk": "disk_gigabytes"} if way == WAYS[0] else {}
    yield [f"Seconds, by the {way}", *(f"`{c}`" for c in shown), "Slowest other", *more]
    for (kind, data), found in cases.items():
        seconds = {command: figures["seconds"] for command, figures in found[way].items()}
        other = max(seconds.keys() - shown, key=seconds.__getitem__)
        yield [
            f"`{kind}`, {data}",
            *(f"{seconds[command]:.1f}" if command in seconds else "" for command in shown),
            f"{seconds[other]:.1f} `{other}`",
            *(f"{max(each[size] for each in found[way].values()):.1f}" for size in more.values()),
        ]


def measure(kind: str, data: str) -> Figures:
    """Time the commands in one folder, from cold, and then the same again as calls of the API.

    The API's calls find the cache warm, as a notebook's do. Its `oof` is that of a new idea.
    """
    folder = _folder(kind, data)
    shutil.rmtree(folder / HOME, ignore_errors=True)
    typed = {"run": _typed("run", folder, ((), {}))}
    calls = _calls(kind, data, folder)
    typed |= {command: _typed(command, folder, call) for command, call in calls.items()}
    if kind not in _VIDEOS:
        calls["oof"] = ("lgbm",), {"add": (pl.col("days_ago") < 3).mean().alias("lately")}
    called = {}
    for command, (arguments, options) in {**calls, "run": ((), {}), "clean": ((), {})}.items():
        began = time.monotonic()
        getattr(api, command)(folder, *arguments, **options)
        called[command] = {"seconds": time.monotonic() - began}
    return dict(zip(WAYS, (typed, called), strict=True))


def _calls(kind: str, data: str, folder: Path) -> dict[str, Call]:
    files = (folder / name for name in ("test.csv", "test_source_events.csv", "events.csv"))
    newer = videos.TESTS[data][1] if kind in _VIDEOS else next(filter(Path.exists, files))
    which = pl.read_csv(folder / "submission.csv", n_rows=1, infer_schema=False)[0, 0]
    out = {"out": WORK / "table.csv"}
    calls: dict[str, Call] = {
        **dict.fromkeys(("leaderboard", "submit", "report", "check"), ((), {})),
        "show": (("lgbm",), {}),
        "compare": (("lgbm", "xgb"), {}),
        "explain": ((which,), {}),
        "predict": ((newer,), out),
        "export": (("oof:lgbm",), out),
        **({"schedule": ((), out)} if kind == "slots" else {}),
        "features": ((), {}),
        "ensemble": ((), {}),
        "tune": (("lgbm",), {"trials": 1}),
    }
    return calls


def _typed(command: str, folder: Path, call: Call) -> Figures:
    arguments, options = call
    flags = (word for name, value in options.items() for word in (f"--{name}", value))
    # `check` exits with 1 when it finds something, as it does in a log with an outage.
    return timed(PRIMETIME, command, folder, *arguments, *flags, may_fail=command == "check")


def _folder(kind: str, name: str) -> Path:
    if kind in _VIDEOS:
        return videos.folder_of(name)
    if kind in _SHAPES:
        return contests.cut(name)
    if cut := _LOGS[name]:
        return Cut(cut.log, cut.day, _TARGETS[kind]).folder("commands")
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
