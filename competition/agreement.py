"""Check the labels against the events, which catches a wrong cutoff or time zone."""

from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import HOUR, Calendar, instant
from primetime.competition.sources import Sources
from primetime.competition.spec import SPEC_FILE
from primetime.runtime.errors import PrimetimeError

_USERS = 2000
_QUARTER = HOUR // 4
_WEEK = 7 * 96
_REACH = 3 * _WEEK
_CLEARLY_BETTER = 0.1
_GOOD = 0.8


def check_labels(
    sources: Sources, calendar: Calendar, users: NDArray[np.int32], labels: NDArray[np.uint8]
) -> str | None:
    """Say how well they agree, if the label week's events exist. Stop if another week is better.

    Agreement is the share of cells active in either that are active in both. `users` is sorted.
    """
    logs = sources.logs + sources.target_logs
    if not logs:
        return None
    edges = calendar.edges(0, 1)
    chosen = np.unique(np.linspace(0, len(users) - 1, _USERS).astype(int))
    users, truth = users[chosen], labels[chosen] > 0
    near = pl.col("time").is_between(
        edges[0] - _REACH * _QUARTER, edges[-1] + _REACH * _QUARTER, "left"
    )
    theirs = pl.col("user").is_in(pl.Series(users).implode())
    events = pl.concat(
        sources.numbered(log).select("user", "time").filter(near, theirs) for log in logs
    ).collect()
    row, time = np.searchsorted(users, events["user"].to_numpy()), events["time"].to_numpy()

    # before[n, row] counts a user's events before the nth of the moments that a slot can start at.
    shifts = np.arange(-_REACH, _REACH + 1)
    moments = np.unique(edges + shifts[:, None] * _QUARTER)
    before = np.zeros((len(moments) + 1, len(users)), np.int32)
    np.add.at(before, (np.searchsorted(moments, time, side="right"), row), 1)
    before = before.cumsum(axis=0, dtype=np.int32)

    def active(shift: int) -> NDArray[np.bool_]:
        return np.diff(before[np.searchsorted(moments, edges + shift * _QUARTER)], axis=0).T > 0

    def agreement(shift: int) -> float:
        seen = active(shift)
        return int(np.count_nonzero(seen & truth)) / max(int(np.count_nonzero(seen | truth)), 1)

    scores = {shift: agreement(shift) for shift in range(-_REACH, _REACH + 1)}
    best = max(scores, key=lambda shift: (round(scores[shift], 3), shift % 4 == 0, -abs(shift)))
    exists = active(0).sum() > truth.sum() / 20
    better = scores[best] > max(scores[0] + _CLEARLY_BETTER, _GOOD)
    # Regular viewers repeat any week, so a match must also stand out from the week before it.
    if better and (
        exists
        or (scores[best] > scores.get(best - _WEEK, 0) + _CLEARLY_BETTER and scores[best] > 0.98)
    ):
        raise PrimetimeError(
            f"{sources.labels[0].name}: the labels agree {scores[0]:.0%} with the events of the "
            f"week from {calendar.cutoff:%Y-%m-%d %H:%M} {calendar.timezone}, but "
            f"{scores[best]:.0%} {_fix(best, calendar, sources)} in {SPEC_FILE}."
        )
    if not exists:
        return None
    checked = f"{len(users):,} users checked"
    return f"The labels agree {scores[0]:.1%} with the label week's events ({checked})."


def _fix(shift: int, calendar: Calendar, sources: Sources) -> str:
    days = round(shift / 96)
    rest = timedelta(minutes=15 * (shift - 96 * days))
    cutoff = calendar.cutoff + timedelta(days)
    found = f"with those from {cutoff + rest:%Y-%m-%d %H:%M}."
    if not rest:
        return f"{found} Set cutoff = {cutoff.isoformat()}"
    # Times without a zone move with `timezone`, so no zone can mend those.
    if not any(log.local_times for log in sources.logs) and (
        zone := _zone(calendar, rest, sources)
    ):
        return f'{found} Set timezone = "{zone}"' + (
            f" and cutoff = {cutoff.isoformat()}" if days else ""
        )
    starts = ", ".join(f'"{cutoff + rest + offset:%H:%M}"' for offset in calendar.offsets)
    return f"{found} Set cutoff = {(cutoff + rest).isoformat()} and slot_starts = [{starts}]"


def _zone(calendar: Calendar, later: timedelta, sources: Sources) -> str | None:
    """A zone in which the cutoff's reading comes `later` than in the calendar's."""
    wanted = instant(calendar.cutoff, calendar.timezone) + later // timedelta(microseconds=1)
    usual = ["UTC", sources.spec.audience_timezone or "Asia/Taipei", "Asia/Kolkata"]
    zones = usual + [f"Etc/GMT{hours:+}" for hours in range(-14, 13) if hours]
    return next((zone for zone in zones if instant(calendar.cutoff, zone) == wanted), None)
