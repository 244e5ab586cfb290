"""Where a competitor waits: this version beside the released 0.1.0, in turns and from cold."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import scale
from benchmarks.cuts import FROZEN, ROOT, WORK, Cut
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from primetime import api
from primetime.competition.task import HOME

_COMMIT = "cd4b0f4"
# What the commands print of their result: a validation score, a link AUC, or a search's best.
_SCORES = {
    "oof": re.compile(r"cross-validated AUC (0\.\d+)"),
    "features": re.compile(r"links: vectors (0\.\d+)"),
    "tune": re.compile(r"Best of .*: (0\.\d+)"),
}
Figures = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """Commands that run in order on a fresh copy of a folder. With `busy`, a core is taken."""

    name: str
    source: Callable[[], Path]
    commands: Sequence[str]
    answers: Path | None = None
    busy: bool = False


def _on_cut(cut: Cut, *commands: str, busy: bool = False) -> Job:
    name = cut.heading + ", one core busy" * busy
    return Job(name, partial(cut.folder, "release"), commands, cut.answers, busy)


_AFTER_A_RUN = ("run", "explain", "report", "check")
_NTU = partial(scale.simulated, 1)
JOBS = (
    _on_cut(FROZEN[2], *_AFTER_A_RUN),
    _on_cut(FROZEN[5], *_AFTER_A_RUN),
    Job("NTU size", _NTU, ("oof xgb", "oof cnn", "oof cnn_lstm", "tune xgb --trials 1")),
    Job("CJ 11-06, from cold", _on_cut(FROZEN[2]).source, ("features --features deepwalk",)),
    _on_cut(FROZEN[2], "oof lgbm", busy=True),
)


def release_rows() -> Iterator[list[str]]:
    yield ["", "Seconds", "With 0.1.0", "Ratio", "Peak GB", "With 0.1.0", "Score", "With 0.1.0"]
    for job in JOBS:
        now, then = (
            measured("release", f"{job.name} {side}", partial(measure, job, side))
            for side in ("now", "then")
        )
        for command in job.commands:
            both = now[command], then[command]
            yield [
                f"`{command}`, {job.name}",
                *(f"{found['seconds']:.1f}" for found in both),
                f"{both[0]['seconds'] / both[1]['seconds']:.2f}",
                *(f"{found['gigabytes']:.1f}" for found in both),
                *(found["score"] for found in both),
            ]


def measure(job: Job, side: str) -> Figures:
    """Time a job's commands with this version, "now", or with the released one, "then"."""
    program, found = [PRIMETIME] if side == "now" else released(_COMMIT), {}
    shutil.rmtree(folder := WORK / "release" / side, ignore_errors=True)
    shutil.copytree(job.source(), folder, ignore=shutil.ignore_patterns(HOME))
    for command in job.commands:
        verb, *more = command.split()
        if verb == "explain":
            more = [pl.read_csv(folder / "sample.csv", infer_schema=False)[0, 0]]
        with _busy_core() if job.busy else nullcontext():
            found[command] = timed(*program, verb, folder, *more, log=(log := folder / "out.log"))
        scores = _SCORES[verb].findall(log.read_text("utf-8")) if verb in _SCORES else []
        if verb == "run" and job.answers:
            scores = [f"{api.score(folder / 'submission.csv', job.answers):.4f}"]
        found[command] |= {"score": "".join(scores[-1:])}
    return found


def released(commit: str) -> list[object]:
    """Return the command of a released version, which runs on this version's libraries."""
    if not (site := WORK / f"released-{commit}").exists():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", str(site)]
        subprocess.run([*pip, f"git+{ROOT.as_uri()}@{commit}"], check=True)
    return ["env", f"PYTHONPATH={site}", site / "bin" / "primetime"]


@contextmanager
def _busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinning:
        try:
            yield
        finally:
            spinning.kill()
