"""Why a user or row that exists is not in a report's look-up."""

import numpy as np
import polars as pl

from primetime.competition.tasks.log_task import LogTask
from primetime.features.base import Array


def absent(task: LogTask, shown: Array, which: str) -> pl.DataFrame:
    """Return the `id` and `reason` of each row but the `shown`, which are `which` test rows."""
    span, explain = task.spec.active_within, "`primetime explain DIR ID`"
    unasked = (
        f"has no event in {span.definite} before the cutoff, so `active_within` leaves them out"
        if span and not task.spec.sample
        else f"is not among the {task.unit}s to predict"
    )
    reasons = {
        f"is predicted, but this page has room only for the {len(shown):,} {which}. "
        f"{explain} shows any {task.unit}.": task.test.rows,
        f"{unasked}. {explain} shows their prediction in validation.": task.train.rows,
        f"{unasked}.": task.everyone(0).rows,
    }
    parts = []
    for reason, rows in reasons.items():
        ids = task.ids(np.setdiff1d(rows, shown).astype(np.int32))
        parts.append(ids.to_frame("id").with_columns(reason=pl.lit(f"This {task.unit} {reason}")))
        shown = np.union1d(shown, rows)
    return pl.concat(parts)


def no_match(task: LogTask) -> str:
    """Return the sentence for an id that the competition does not have."""
    example = task.ids(task.test.rows[:1])[0]
    return f'No {task.unit} before the cutoff has this id. Ids look like "{example}".'
