"""A simulated competition whose rows have their own cutoffs, a column, and a further log."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.simulator.blocks import World, draw_blocks
from primetime.competition.simulator.catalogue import draw_catalogue
from primetime.competition.simulator.editions import DAY, EDITIONS
from primetime.competition.simulator.oddities import choose_odd_users
from primetime.competition.simulator.writing import append_rows, ntu_rows

_HORIZON, _TIME, _CUTOFF = 14 * DAY, pl.col("time"), pl.col("cutoff")
_KEYS = """events = "events.csv"
labels = "train.csv"
test = "test.csv"
sample = "sample.csv"
horizon = "2w"

[rows]
id = "row_id"
cutoff = "cutoff"

[logs.payments]
events = "payments.csv"
columns = { time = "paid_at" }
"""


def simulate_rows(
    folder: Path, kind: str, users: int, seed: int, advance: Callable[[int], None], each: int = 5
) -> None:
    """Write `each` rows a user, which ask about the next two weeks, and the test's answers.csv.

    The test rows are the latest. The logs go on to the end, so they hold all the answers.
    """
    edition = replace(EDITIONS["ntu"], all_active_in_label_week=False)
    rng = np.random.default_rng(seed)
    catalogue = draw_catalogue(rng, edition)
    world = World(edition, catalogue, choose_odd_users(rng, edition, users), users, seed)
    days = (_TIME // DAY).filter(_TIME.is_between(_CUTOFF, _CUTOFF + _HORIZON, "left")).n_unique()
    churn = (days == 0).cast(int).alias("churn")
    answer = {"binary": churn, "regression": days.alias("active_days")}[kind]
    is_test = edition.cutoff - 3 * _HORIZON <= _CUTOFF
    dated = pl.col("^(cutoff|paid_at)$").cast(pl.Datetime("ms"))
    for block in draw_blocks(world, range(users), advance):
        events, user = block.events.select("user_id", "time"), np.repeat(block.ids, each)
        rows = pl.DataFrame(
            {
                "row_id": block.ids[0] * each + np.arange(len(user)),
                "user_id": user,
                "cutoff": edition.cutoff - _HORIZON - rng.integers(140 * DAY, size=len(user)),
                "plan": np.where(user % 3, "monthly", "yearly"),
            }
        )
        answers = rows.join(events, "user_id", "left").group_by("row_id").agg(answer)
        rows = rows.join(answers, "row_id", maintain_order="left")
        # A user pays at their first play of each 30 days.
        paid = events.group_by("user_id", month=_TIME // (30 * DAY)).agg(paid_at=_TIME.min())
        paid = paid.select("user_id", "paid_at", amount=99 + 50 * (pl.col("user_id") % 3))
        test = rows.filter(is_test)
        for name, table in {
            "train": rows.filter(~is_test),
            "test": test[:, :-1],
            "answers": test[:, [0, -1]],
            "sample": test.select("row_id", pl.lit(0).alias(test.columns[-1])),
            "payments": paid.sort("user_id", "paid_at"),
            "events": ntu_rows(block.events),
        }.items():
            append_rows(folder / f"{name}.csv", table.with_columns(dated))
    (folder / "competition.toml").write_text(f'kind = "{kind}"\n{_KEYS}', encoding="utf-8")
