"""Whether the default horizon suits the log, or is shorter than the gap between two payments."""

from math import ceil

import numpy as np
import polars as pl

from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.horizon import HorizonTask
from primetime.runtime.errors import PrimetimeError

# The horizon is too short if this share of the returning users comes back like clockwork after
# it, or if that share of all returns comes after it.
_LIKE_CLOCKWORK, _LATE = 0.2, 0.75
_FEWEST_USERS, _EVENTS, _ONE_VISIT_DAYS = 10, 200_000, 5


def check_horizon(task: HorizonTask) -> None:
    """Stop if no horizon is given, and users who stay would pass for leavers in the default one."""
    if "horizon" in task.spec.model_fields_set or not task.spec.target:
        return
    blocks = task.history(task.known(0)).thinned(_EVENTS).blocks()
    day, gap = pl.col("slot") // task.calendar.slots_a_day, pl.col("gap")
    gaps = (
        pl.concat(block.events("user", "slot") for block in blocks)
        .select("user", gap=day.diff().over("user"))
        .filter(gap > 0)
    )
    # An invoice and its payment a few days later are one visit.
    between = (
        gap.cum_sum()
        .filter(gap > _ONE_VISIT_DAYS)
        .diff()
        .fill_null(gap.filter(gap > _ONE_VISIT_DAYS))
    )
    users = gaps.group_by("user").agg(
        usual=between.median(),
        spread=(between - between.median()).abs().median(),
        gaps=between.len(),
    )
    usual, horizon = pl.col("usual"), task.spec.horizon
    steady = users.filter(usual > horizon, pl.col("spread") <= usual / 20, pl.col("gaps") > 1)
    late = gaps.filter(gap > horizon)
    if len(steady) >= max(_LIKE_CLOCKWORK * len(users), _FEWEST_USERS):
        days = np.median(steady["usual"])
    elif len(late) >= max(_LATE * len(gaps), _FEWEST_USERS):
        days = np.median(late["gap"])
    else:
        return
    raise PrimetimeError(
        f"Many users come back every {days:.0f} days or so, and the default horizon of {horizon} "
        "days would take those who stay for leavers. Say how far ahead the question looks in "
        f'{SPEC_FILE}, as in horizon = "{ceil((days + 1) / 7)}w".'
    )
