"""Simulated competitions on who leaves, how much they watch, and which titles."""

import tomllib
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

from primetime.competition.simulator.blocks import World, draw_blocks
from primetime.competition.simulator.catalogue import draw_catalogue
from primetime.competition.simulator.editions import DAY, EDITIONS, SECOND, Layout
from primetime.competition.simulator.oddities import choose_odd_users
from primetime.competition.simulator.writing import append_rows, ntu_rows

_TIME = pl.col("time")
# For each target: its horizon in weeks, its value, and its value for a user without events.
_TARGETS: dict[str, tuple[int, pl.Expr, int | str]] = {
    "churn": (4, pl.lit(0), 1),
    "active_days": (4, (_TIME // DAY).n_unique(), 0),
    "titles": (1, pl.col("title_id").drop_nulls().unique().sort().cast(str).str.join(" "), ""),
}


def simulate_horizon(
    folder: Path,
    kind: str,
    target: str,
    users: int,
    layout: Layout,
    seed: int,
    advance: Callable[[int], None],
) -> None:
    """Write events.csv, sample.csv, competition.toml, and the horizon's answers.csv."""
    edition, rng = (
        replace(EDITIONS[layout], all_active_in_label_week=False),
        np.random.default_rng(seed),
    )
    catalogue = draw_catalogue(rng, edition)
    world = World(edition, catalogue, choose_odd_users(rng, edition, users), users, seed)
    weeks, value, absent = _TARGETS[target]
    cutoff = edition.cutoff - (weeks - 1) * 7 * DAY
    for block in draw_blocks(world, range(users), advance):
        past = block.events.filter(cutoff > _TIME)
        ahead = block.events.filter(_TIME.is_between(cutoff, cutoff + weeks * 7 * DAY, "left"))
        found = ahead.group_by("user_id").agg(value.alias(target))
        answers = past.select("user_id").unique().join(found, "user_id", "left").sort("user_id")
        append_rows(folder / "events.csv", ntu_rows(past))
        append_rows(folder / "answers.csv", answers.fill_null(absent))
        append_rows(folder / "sample.csv", answers.with_columns(pl.lit(0).alias(target)))
    keys = {"kind": kind, "events": "events.csv", "sample": "sample.csv", "target": target}
    moment = datetime.fromtimestamp(cutoff / SECOND, UTC).replace(tzinfo=None)
    text = tomli_w.dumps({**keys, "horizon": f"{weeks}w", "cutoff": moment})
    (folder / "competition.toml").write_text(text, encoding="utf-8")


def as_classes(folder: Path) -> None:
    """Turn a simulation of `active_days` into one of classes, with labels for six users in ten."""
    days = pl.col("active_days")
    habit = pl.when(days == 0).then(pl.lit("gone")).when(days < 6).then(pl.lit("casual"))
    users = pl.read_csv(folder / "answers.csv", glob=False).select(
        "user_id", habit=habit.otherwise(pl.lit("regular"))
    )
    # Counting within each class leaves even a small simulation with labels of all three.
    is_test = pl.int_range(pl.len()).over("habit") >= (0.6 * pl.len().over("habit")).clip(5)
    users.filter(~is_test).write_csv(folder / "train.csv")
    (test := users.filter(is_test)).write_csv(folder / "answers.csv")
    test.select("user_id", casual=1 / 3, gone=1 / 3, regular=1 / 3).write_csv(folder / "sample.csv")
    keys = tomllib.loads((spec := folder / "competition.toml").read_text(encoding="utf-8"))
    del keys["target"]
    spec.write_text(tomli_w.dumps(keys | {"labels": "train.csv"}), encoding="utf-8")
