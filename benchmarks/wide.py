"""`run` for a million users, beside ALS. The log is random."""

import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cuts import WORK
from benchmarks.environments import PEERS, python_with
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from primetime import api

_CUTOFF = datetime(2021, 8, 23, tzinfo=UTC)
_USERS, _EVENTS, _TITLES, _WEEKS, _WEEK = 1_000_000, 5_500_000, 15_000, 23, 604_800
# For each target: its kind, its metric, and the weeks of its horizon.
_TARGETS = {"titles": ("titles", "map@10", 1), "churn": ("binary", "auc", 4)}
RUN, ALS = "`run`", "ALS, from `implicit`"


def wide_rows() -> Iterator[list[str]]:
    yield ["The wide log, random", "Seconds", "Peak GB", "GB of disk", "Held-out score"]
    for target, (_, metric, _) in _TARGETS.items():
        for side in (RUN, ALS) if target == "titles" else (RUN,):
            found = measured("wide", f"{target} {side}", partial(measure, target, side))
            sizes = (f"{found[name]:.1f}" for name in ("gigabytes", "disk_gigabytes"))
            label = f"{target}, {metric}: {side}"
            yield [label, f"{found['seconds']:.0f}", *sizes, f"{found['test']:.4f}"]


def measure(target: str, side: str) -> dict[str, float]:
    """Time one side from cold, and score it on the weeks after the cutoff."""
    shutil.rmtree(folder := WORK / "wide", ignore_errors=True)
    answers, out = write_competition(folder, target), folder / "submission.csv"
    if side == ALS:
        answers.select("user_id").write_csv(folder / "sample.csv")
        figures = timed(python_with("targets"), PEERS / "other_targets.py", folder, target, "", out)
    else:
        figures = timed(PRIMETIME, "run", folder)
    test = api.score(out, answers, metric=_TARGETS[target][1])
    shutil.rmtree(folder)
    return figures | {"test": test}


def write_competition(folder: Path, target: str, share: float = 1) -> pl.DataFrame:
    """Write the log and competition.toml, and return the answers. `share` makes a smaller log."""
    kind, metric, weeks = _TARGETS[target]
    random, cutoff = np.random.default_rng(0), int(_CUTOFF.timestamp())

    def events(since: int, until: int) -> pl.DataFrame:
        rows = int(share * _EVENTS * (until - since) / _WEEKS)
        user = (share * _USERS * random.random(rows) ** 2).astype(np.int64)
        title = (random.zipf(1.15, rows) % _TITLES + user % 20 * 3) % _TITLES
        time = cutoff + random.integers(since * _WEEK, until * _WEEK, rows)
        return pl.DataFrame({"user_id": user, "title_id": title, "event_time": time})

    folder.mkdir(parents=True)
    (log := events(-_WEEKS, 0)).write_csv(folder / "events.csv")
    (folder / "competition.toml").write_text(
        f'kind = "{kind}"\ntarget = "{target}"\nmetric = "{metric}"\nhorizon = "{weeks}w"\n'
        f'events = "events.csv"\ncutoff = {_CUTOFF:%Y-%m-%dT%H:%M:%S}\n',
        "utf-8",
    )
    titles = pl.col("title_id").unique().sort().cast(pl.String).str.join(" ")
    later = events(0, weeks).group_by("user_id").agg(titles=titles)
    users = log.select(pl.col("user_id").unique()).join(later, "user_id", "left").sort("user_id")
    return users.with_columns(churn=pl.col("titles").is_null().cast(int)).select("user_id", target)
