"""The events that followed a list, stored so that its outcome can be read from them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from primetime.competition.calendar import DAY, WEEK, clock, instant
from primetime.competition.log.event_counts import count_events
from primetime.competition.log.outages import IF_REAL
from primetime.competition.log.timeline import Timeline
from primetime.competition.reading.finding import given_files
from primetime.competition.reading.grids import Grid
from primetime.competition.tasks import inference_data
from primetime.competition.tasks.inference_cutoff import Period
from primetime.competition.tasks.log_task import LogTask
from primetime.runtime import progress
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError

_USUAL_WEEKS = 8


def outcome_of(
    task: LogTask, listed: Grid, cutoff: datetime, files: Sequence[Path], out: Path
) -> tuple[Grid, bool]:
    """Return the true answers of a list's users, and whether the events before it are whole too.

    The events are the files' and the competition's own. `out` is left as `write_inference_data`
    would fill it for these users at the list's cutoff.
    """
    given = inference_data.read_given(task, given_files(files), Cache(out / "cache"))
    given = replace(given, sample=[listed])
    period = replace(Period.at(task, given, cutoff, task.spec.history_weeks), ahead=task.span)
    with progress.muted():
        sources = inference_data.with_earlier(task, given, period, everyone=True)
    times, end = sources.timeline, task.horizon_end(cutoff)
    _check_covered(task, times, cutoff, end)
    users = np.sort(sources.numbering(listed)["user"].to_numpy())
    counted = count_events(sources, period.edges)
    with progress.muted():
        inference_data.write_history(task, given, sources, counted, period, users, out)
    before, ids = inference_data.read_inference_data(task, out)
    after = replace(before, week=period.week + period.ahead)
    truth = Grid("the later events", ids, np.concatenate(list(map(task.outcome, after.blocks()))))
    return truth, not _gap(task, times, task.calendar.cutoff, cutoff)


def _check_covered(task: LogTask, times: Timeline, start: datetime, end: datetime) -> None:
    """Stop unless the events run through the whole horizon, which would otherwise seem silent."""
    zone = task.spec.timezone
    # On the clock, since the last day of a log of dates may have 25 hours.
    last = clock(times.last[-1], zone)
    if (end - last) / timedelta(days=1) > _usual_pause(task, times) / DAY:
        raise PrimetimeError(
            f"The list's horizon is not over: it runs from {start:%Y-%m-%d %H:%M} to "
            f"{end:%Y-%m-%d %H:%M} {zone}, and the events end on "
            f"{last:%Y-%m-%d %H:%M}. Judge it once they reach its end."
        )
    if gap := _gap(task, times, start, end):
        raise PrimetimeError(
            f"There is no event {gap}, so a part of the list's horizon is missing. Name all the "
            f"files since {start:%Y-%m-%d} after --events. {IF_REAL}"
        )


def _usual_pause(task: LogTask, times: Timeline) -> float:
    """Return the longest pause of a usual week, since a log may rest every night or weekend."""
    pauses = times.first[1:] - times.last[:-1]
    week = (times.first[1:] - task.calendar.edges(0, 0)[0]) // WEEK
    longest = [pauses[week == at].max() for at in np.unique(week[week < 0])[-_USUAL_WEEKS:]]
    return float(np.median(longest or [0]))


def _gap(task: LogTask, times: Timeline, start: datetime, end: datetime) -> str | None:
    """Return, in words, a silence between two times that is too long to be real."""
    zone, began, ended = task.spec.timezone, times.last[:-1], times.first[1:]
    inside = np.minimum(ended, instant(end, zone)) - np.maximum(began, instant(start, zone))
    longest = max(2 * _usual_pause(task, times), DAY)
    if task.spec.silent_days == "real" or inside.max(initial=0) <= longest:
        return None
    first, last = (clock(each[inside.argmax()], zone) for each in (began, ended))
    return f"from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}"
