"""What each user has watched: their days with each title, and how long ago those were."""

from typing import cast

import numpy as np
import polars as pl

from primetime.competition.calendar import HOUR
from primetime.competition.candidate_settings import CandidateSettings
from primetime.competition.log.history import changes
from primetime.competition.titles_spec import TitlesSpec
from primetime.features.base import Array, History
from primetime.features.rates import ratio, user_sums

# A user's strongest titles stand for their taste.
TASTE = 50


def own_titles(data: History, half_lives: tuple[int, ...]) -> pl.DataFrame:
    """Return a row for each user (`row`) and title (`item`) that they watched, sorted by both.

    `own_30d` counts their days with the title, with a half-life of 30 days, and `own_rank` is 0
    for the title that has most. `half_lives` must include 30.
    """
    events = pl.DataFrame({name: data.column(name) for name in ("row", "item", "time")})
    events = (
        events.with_columns(day=data.column("slot") // data.calendar.slots_a_day)
        .filter(pl.col("item") > 0)
        .sort("row", "item", maintain_order=True)
    )
    # Each user's events came in the order of time, so those of one title and day are neighbours.
    keys = pl.col("row", "item", "day")
    ends_a_day = pl.any_horizontal(keys.ne_missing(keys.shift(-1)))
    days = events.with_row_index("so_far", offset=1).filter(ends_a_day)
    row, item, day, time = (days[name].to_numpy() for name in ("row", "item", "day", "time"))
    counts = days["so_far"].diff().fill_null(days["so_far"]).to_numpy()
    opens, ago = changes(row) | changes(item), _days_ago(data).take(day)
    pair = opens.cumsum() - 1
    first = np.flatnonzero(opens)
    last = np.flatnonzero(np.roll(opens, -1))
    fades = {h: np.exp2(-np.arange(7 * data.weeks + 1) / h) for h in half_lives}
    columns = {
        "row": row[first].astype(np.int32),
        "item": item[first].astype(np.int32),
        **{f"own_{h}d": np.bincount(pair, fade.take(ago)) for h, fade in fades.items()},
        "own_days": last - first + 1,
        "own_events_last_time": counts[last],
        "days_since_last": ago[last],
        "hours_since_last": (data.cutoffs.take(row[last]) - time[last]) / HOUR,
        "days_since_first": ago[first],
        "wait_over_gap": ratio(ago[last] * (last - first), ago[first] - ago[last]),
    }
    return pl.DataFrame(columns).with_columns(own_rank=rank_in_row("own_30d"))


def active_days(data: History, half_life: int) -> Array:
    """Return each user's number of active days, in which older days count less."""
    row, day = data.column("row"), data.column("slot") // data.calendar.slots_a_day
    first = changes(row) | changes(day)
    weight = np.exp2(-_days_ago(data).take(day[first]) / half_life)
    return user_sums(row[first], weight, len(data.users))


def rank_in_row(score: str | pl.Expr) -> pl.Expr:
    """Return each entry's place among its user's, from 0 for the highest. Ties keep their order."""
    # In single precision, sums that differ only by rounding are ties.
    score = pl.col(score) if isinstance(score, str) else score
    # One sort of all rows is three times as fast as a rank within each user.
    order = pl.arg_sort_by("row", -score.cast(pl.Float32), nulls_last=True, maintain_order=True)
    place, first_of_user = order.arg_sort(), pl.col("row").rank("min") - 1
    return (place - first_of_user).cast(pl.Int32)


def _days_ago(data: History) -> Array:
    """Return how long ago each day of the history was: 1 for the last."""
    days, slots_a_day = np.arange(7 * data.weeks), data.calendar.slots_a_day
    if hasattr(data.spec, "candidates") and not settings_of(data).skips_outages:
        return len(days) - days
    return np.asarray(np.ceil(data.slots_ago(days * slots_a_day) / slots_a_day), np.int64)


def settings_of(data: History) -> CandidateSettings:
    """Return how the candidates of this history's competition are chosen."""
    return spec_of(data).candidates


def spec_of(data: History) -> TitlesSpec:
    """Return the keys of this history's competition."""
    return cast(TitlesSpec, data.spec)
