"""The audit on real histories with known bursts added, and on a million snapshots."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from benchmarks.cuts import SHARED, WORK
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from primetime import api

SOURCE = SHARED / "data" / "videos" / "youtube_charts" / "music_snapshots.csv.gz"
SIZES, SEEDS = (0.25, 0.5, 1.0), range(10)
UNTOUCHED = WORK / "untouched.csv"
MIXED = "Mixed"
PARTS = {
    "all": "**Mixed**",
    "ramps": "Of those, ramps (held out)",
    "others": "Of those, the others",
}
# The flags that add the bursts, and the audit's own. With the untouched histories as its reference,
# the audit learns nothing from the bursts in other videos, as if each were the only one.
CASES: dict[str, tuple[list[str], dict[str, Any]]] = {
    MIXED: (["--mixed"], {}),
    "Mixed, lone": (["--mixed"], {"reference": UNTOUCHED}),
    "Three days": ([], {}),
    "Three days, lone": ([], {"reference": UNTOUCHED}),
    "One day": (["--days", "1"], {}),
    "Six days": (["--days", "6"], {}),
    "Three days, with likes": (["--with-likes"], {}),
    "Mixed, `--preset article`": (["--mixed"], {"preset": "article"}),
}


def audit_rows() -> Iterator[list[str]]:
    """Yield the table of how many bursts are found, and how well they are measured."""
    yield [
        "Bursts",
        *(f"Found, {size:.0%}" for size in SIZES),
        "Untouched flagged",
        "Size error, 100%",
        "Interval holds",
    ]
    for label, (flags, options) in CASES.items():
        cases = [
            measured("audit", f"{label} {s}", partial(_case, s, flags, options)) for s in SIZES
        ]
        flagged = f"{max(case['flagged'] for case in cases):.1%}"
        for part, words in (PARTS if label == MIXED else {"all": label}).items():
            figures = [case[part] for case in cases]
            yield [
                words,
                *(f"{each['found']:.2f}" for each in figures),
                flagged if part == "all" else "",
                f"{figures[-1]['error']:.0%}",
                ", ".join(f"{each['holds']:.0%}" for each in figures),
            ]


def million_rows() -> Iterator[list[str]]:
    found = measured("audit", "million", _million)
    yield ["A million snapshots", "Seconds", "Peak GB"]
    yield ["`audit`, with its report", f"{found['seconds']:.0f}", f"{found['gigabytes']:.2f}"]


def _injected(size: float, seed: int, flags: list[str]) -> pl.DataFrame:
    """Writes snapshots.csv, and returns the truth."""
    WORK.mkdir(parents=True, exist_ok=True)
    files = [WORK / "snapshots.csv", WORK / "truth.csv"]
    command = [
        sys.executable,
        SHARED / "tools" / "inject_views.py",
        SOURCE,
        size,
        seed,
        *files,
        *flags,
    ]
    subprocess.run(list(map(str, command)), check=True)
    return pl.read_csv(files[1])


def _case(size: float, flags: list[str], options: dict[str, Any]) -> dict[str, Any]:
    """Return the share of untouched videos flagged, and the figures for each part of the bursts.

    A burst is found if it scores above 95% of the untouched videos.
    """
    _injected(0, 0, [])
    (WORK / "snapshots.csv").replace(UNTOUCHED)
    audits = []
    score, untouched = pl.col("score").fill_null(-1e9), pl.col("injected") == 0
    for seed in SEEDS:
        truth = _injected(size, seed, flags).join(_ramps(), "video_id")
        rows = truth.join(api.audit(WORK / "snapshots.csv", **options).videos, "video_id")
        audits.append(
            rows.with_columns(found=score > score.filter(untouched).quantile(0.95, "linear"))
        )
    rows = pl.concat(audits)
    bursts = rows.filter(~untouched)
    parts = {
        "all": bursts,
        "ramps": bursts.filter("ramp"),
        "others": bursts.filter(~pl.col("ramp")),
    }
    flagged = rows.filter(untouched)["flagged"].mean()
    return {"flagged": flagged} | {name: _figures(part) for name, part in parts.items()}


def _figures(bursts: pl.DataFrame) -> dict[str, Any]:
    """Return the share found, their median error, and how often a flagged one's interval holds."""
    true = pl.col("injected")
    holds = true.is_between(pl.col("low"), pl.col("high").fill_null(pl.col("views")))
    return bursts.select(
        pl.mean("found"),
        error=(pl.col("non_organic") / true - 1).abs().filter("found").median(),
        holds=holds.filter("flagged").mean(),
        bursts=pl.len(),
    ).row(0, named=True)


def _ramps() -> pl.DataFrame:
    """Return whether each video in snapshots.csv got a ramp: 1, 2, 3... times its first day's."""
    rows, before = pl.read_csv(WORK / "snapshots.csv"), pl.read_csv(UNTOUCHED)["views"]
    days = rows.with_columns(added=pl.col("views") - before).with_columns(
        pl.col("added").diff().over("video_id")
    )
    burst = pl.col("added").filter(pl.col("added") > 0)
    day = pl.int_range(1, burst.len() + 1)
    # Each day's views are rounded down, so they may be one off the line.
    straight = ((burst - burst.last() * day / burst.len()).abs() <= 1).all()
    return days.group_by("video_id").agg(ramp=straight & (burst.len() > 1))


def _million() -> dict[str, float]:
    """The real histories, copied under other ids."""
    _injected(0.5, 0, [])
    rows = pl.read_csv(WORK / "snapshots.csv")
    copies = (
        rows.with_columns(pl.col("video_id") + f"-{n}") for n in range(10**6 // len(rows) + 1)
    )
    pl.concat(copies).write_csv(WORK / "million.csv")
    return timed(PRIMETIME, "audit", WORK / "million.csv", "--out", WORK / "audited.csv")
