"""Time `export labels` on a log in one file, and on the same rows in a file for each day."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import speed
from benchmarks.cuts import WORK
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from primetime.competition.spec import SPEC_FILE
from primetime.competition.task import HOME

EVENTS, USERS, TITLES, DAYS = 490_000, 5_000, 2_000, 365
_FIRST = 1_672_531_200
_SPEC = 'kind = "slots"\nevents = "events-*.csv"\n'


def daily_rows() -> Iterator[list[str]]:
    """Yield the seconds for one file and for many, from cold and once more."""
    found = measured("daily_files", str(EVENTS), _measure)
    yield [f"`export labels`, {EVENTS:,} events", "One file: s", f"{DAYS} files: s", "GB", "Ratio"]
    for start in ("cold", "warm"):
        one, many = f"one file, {start}", f"daily, {start}"
        seconds, size, ratio = speed.cells(found, many, [one])
        yield [start.capitalize(), speed.cells(found, one)[0], seconds, size, ratio.split()[0]]


def _measure() -> speed.Figures:
    folders = {"one file": _written("one", False), "daily": _written("many", True)}
    turns = defaultdict(list)
    for name, folder in [*folders.items()] * speed.TURNS:
        shutil.rmtree(folder / HOME, ignore_errors=True)
        (out := folder.with_suffix(".csv")).unlink(missing_ok=True)
        for start in ("cold", "warm"):
            turns[f"{name}, {start}"].append(
                timed(PRIMETIME, "export", folder, "labels", "--out", out)
            )
    if len({folder.with_suffix(".csv").read_bytes() for folder in folders.values()}) > 1:
        sys.exit("The daily files give other labels than the one file.")
    return turns


def _written(name: str, by_day: bool) -> Path:
    """Return a competition on a year of random events."""
    folder, random = WORK / "daily_files" / name, np.random.default_rng(0)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    seconds = np.sort(random.integers(DAYS * 86400, size=EVENTS)) + _FIRST
    events = pl.DataFrame(
        {
            "user_id": random.integers(USERS, size=EVENTS),
            "title_id": random.integers(TITLES, size=EVENTS),
            "event_time": pl.from_epoch(pl.Series(seconds)),
            "played_duration": random.integers(1, 4000, EVENTS),
        }
    )
    day = pl.col("event_time").dt.date() if by_day else pl.lit("all")
    for (label,), rows in events.group_by(day):
        rows.write_csv(folder / f"events-{label}.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    (folder / SPEC_FILE).write_text(_SPEC, "utf-8")
    return folder
