"""Check the labels against the events, which catches a wrong cutoff, week or time zone."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from primetime.competition.calendar import DAY, HOUR, WEEK, Calendar, instant, slot_of
from primetime.competition.log.sources import Sources
from primetime.competition.log.timeline import UnsureCutoffError
from primetime.competition.scoring.metrics import Array
from primetime.competition.spec import SPEC_FILE
from primetime.runtime.errors import PrimetimeError

_USERS, _USERS_SEARCHED = 2000, 500
_QUARTER, _COARSE_STEP = HOUR // 4, 2 * HOUR
_SHIFTS_AT_ONCE = 500
_CLEARLY_BETTER, _GOOD = 0.1, 0.8
# A match on a few cells may be chance, so each comparison adds this many disagreeing cells.
_DOUBT_CELLS = 10


@dataclass(frozen=True)
class _Comparison:
    """The labels of some users, and their events. An event's `row` is its user's row in `truth`.

    `edges` are those of the label week. The log covers the time from `start` to `end`.
    """

    truth: NDArray[np.bool_]
    row: Array
    time: Array
    edges: NDArray[np.int64]
    start: int
    end: int

    def thinned(self, users: int) -> "_Comparison":
        step = -(-len(self.truth) // users)
        kept = self.row % step == 0
        row, time = self.row[kept] // step, self.time[kept]
        return _Comparison(self.truth[::step], row, time, self.edges, self.start, self.end)

    def cells(self, shifts: Array) -> tuple[Array, Array]:
        """Compare the labels with the week that is later by each of the `shifts`.

        Return two (shifts, slots) counts: the users who are active in both, and in either. A slot
        that the log does not cover has none.
        """
        moments, place = np.unique(self.edges + shifts[:, None], return_inverse=True)
        row, time = self._in_order
        near = slice(*np.searchsorted(time, moments[[0, -1]]))
        # before[n, row] counts a user's events before the nth of the moments.
        before = np.zeros((len(moments), len(self.truth)), np.int32)
        np.add.at(before, (np.searchsorted(moments, time[near], side="right"), row[near]), 1)
        active = np.diff(before.cumsum(axis=0, dtype=np.int32)[place], axis=1) > 0
        covered = (moments[place[:, 1:]] > self.start) & (moments[place[:, :-1]] <= self.end)
        both = np.count_nonzero(active & self.truth.T, axis=2)
        either = np.count_nonzero(active, axis=2) + self.truth.sum(axis=0) - both
        return both * covered, either * covered

    def best_shift(self) -> int:
        """Return the shift at which the labels fit the events best, anywhere in the log."""
        first = (self.start - self.edges[-1]) // DAY * DAY
        coarse = np.arange(first, self.end - self.edges[0] + DAY, _COARSE_STEP)
        near = coarse[np.argsort(-self._fit(coarse))[:3], None] + np.arange(-8, 9) * _QUARTER
        shifts = np.unique(near)
        order = [-np.abs(shifts), shifts % HOUR == 0, shifts % DAY == 0, self._fit(shifts).round(3)]
        return int(shifts[np.lexsort(order)[-1]])

    def _fit(self, shifts: Array) -> Array:
        parts = map(self.cells, np.array_split(shifts, len(shifts) // _SHIFTS_AT_ONCE + 1))
        return np.concatenate([b.sum(axis=1) / (e.sum(axis=1) + _DOUBT_CELLS) for b, e in parts])

    @cached_property
    def _in_order(self) -> tuple[Array, Array]:
        order = self.time.argsort()
        return self.row[order], self.time[order]


def check_labels(sources: Sources, calendar: Calendar) -> str | None:
    """Stop if the labels are of another week, or cannot confirm a cutoff that was guessed.

    Return a note on how well they agree with the label week's events, if the log has those.
    Agreement is the share of the cells active in either that are active in both.
    """
    if not sources.labels:
        return None
    found = _comparison(sources, calendar)
    both, either = (int(cells.sum()) for cells in found.cells(np.array([0])))
    agreement = both / max(either, 1)
    in_week = np.count_nonzero((found.time >= found.edges[0]) & (found.time < found.edges[-1]))
    exists = in_week > found.truth.sum() / 20
    if not exists or agreement < 1 - _CLEARLY_BETTER:
        _refuse_another_week(found.thinned(_USERS_SEARCHED), agreement, exists, calendar, sources)
    if sources.logs and not sources.spec.cutoff and not (exists and agreement > _GOOD):
        _confirm_weekday(found, calendar)
    checked = f"{len(found.truth):,} users checked"
    note = f"The labels agree {agreement:.1%} with the label week's events ({checked})."
    return note if exists else None


def _comparison(sources: Sources, calendar: Calendar) -> _Comparison:
    users, labels = sources.stacked(sources.labels)
    chosen = users.argsort()[np.unique(np.linspace(0, len(users) - 1, _USERS).astype(int))]
    place = np.full(len(sources.users), -1, np.int32)
    place[users[chosen]] = np.arange(len(chosen))
    if sources.logs:
        parts = (
            part for log in sources.logs + sources.target_logs for part in sources.numbered(log)
        )
        start, end = sources.timeline.first[0], sources.timeline.last[-1]
        end = max(end, calendar.edges(0, 1)[-1]) if sources.target_logs else end
    else:
        edges = calendar.edges(-max(sources.light[0].values.shape[1] // calendar.slots, 1), 0)
        parts, start, end = (part for part in sources.light_events(edges)), edges[0], edges[-1] - 1
    rows, times = [], []
    for part in parts:
        row = place.take(part["user"])
        rows.append(row[row >= 0].astype(np.int64))
        times.append(part["time"][row >= 0])
    row, time = np.concatenate(rows), np.concatenate(times)
    return _Comparison(labels[chosen] > 0, row, time, calendar.edges(0, 1), start, end)


def _refuse_another_week(
    found: _Comparison, agreement: float, exists: bool, calendar: Calendar, sources: Sources
) -> None:
    shift = found.best_shift()
    both, either = found.cells(shift + np.array([0, -WEEK, WEEK]))
    best = both[0].sum() / max(either[0].sum(), 1)
    # Regular viewers repeat any week, so a match must also stand out from the weeks beside it.
    slots = either[0] > 0
    usual = (both[1:, slots].sum(axis=1) / either[1:, slots].sum(axis=1).clip(1)).max()
    if exists:
        wrong = best > max(agreement + _CLEARLY_BETTER, _GOOD)
    else:
        copied = best > max(0.98, usual + _CLEARLY_BETTER) and both[0].sum() >= _DOUBT_CELLS
        wrong = copied or (best > usual + 0.35 and both[0].sum() >= 10 * _DOUBT_CELLS)
    if not wrong or not shift:
        return
    if not sources.logs:
        raise PrimetimeError(
            f"{sources.labels[0].name}: the labels agree {best:.0%} with the slots of "
            f"{sources.light[0].name} from {round(-shift / DAY)} days before the cutoff on, so the "
            "features would see the answers. Remove those columns, and all later ones."
        )
    raise UnsureCutoffError(
        f"{sources.labels[0].name}: the labels agree {agreement:.0%} with the events of the week "
        f"from {calendar.cutoff:%Y-%m-%d %H:%M} {calendar.timezone}, but {best:.0%} "
        f"{_fix(shift, calendar, sources)} in {SPEC_FILE}."
    )


def _confirm_weekday(found: _Comparison, calendar: Calendar) -> None:
    """Stop unless the users' weekly habits, or the log's length, confirm the guessed cutoff."""
    # The last week is left out: a binge runs on into the next day, whatever the weekday.
    edges = calendar.edges(min(-int((found.edges[0] - found.start) // WEEK), -2), -1)
    inside = (found.time >= edges[0]) & (found.time < edges[-1])
    visits = np.unique(found.row[inside] * len(edges) + slot_of(found.time[inside], edges))
    habits = np.zeros(found.truth.shape)
    np.add.at(habits, (visits // len(edges), visits % len(edges) % calendar.slots), 1)
    habits += calendar.slots * habits.sum(axis=0) / max(habits.sum(), 1) + 1e-3
    later = (np.roll(np.log(habits), -day * calendar.slots_a_day, axis=1) for day in range(7))
    fits = np.array([(found.truth * rolled).sum(axis=1) for rolled in later])
    gains = fits[1:] - fits[0]
    # In standard errors: how much better the labels fit if their week begins 1 to 6 days later.
    better = gains.mean(axis=1) / (gains.std(axis=1) / np.sqrt(gains.shape[1]) + 1e-9)
    whole_weeks = (found.start - found.edges[0]) % WEEK < DAY
    if better.max() < (3 if whole_weeks else -2):
        return
    rival = calendar.day_start(int(gains.mean(axis=1).argmax()) + 1)
    finding = (
        f"they fit the users' habits better as a week that begins on a {rival:%A}"
        if better.max() > 2
        else "the users' habits are too weak to tell"
    )
    raise UnsureCutoffError(
        f"The log ends at {calendar.cutoff:%a %Y-%m-%d %H:%M} {calendar.timezone}, but the labels "
        f"do not confirm that as the cutoff: {finding}. Say when their week begins in {SPEC_FILE}, "
        f"as in cutoff = {(rival if better.max() > 2 else calendar.cutoff).isoformat()}."
    )


def _fix(shift: int, calendar: Calendar, sources: Sources) -> str:
    days = round(shift / DAY)
    rest = timedelta(microseconds=shift - days * DAY)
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
    """Return a time zone in which the cutoff's clock time falls `later` than in the calendar's."""
    wanted = instant(calendar.cutoff, calendar.timezone) + later // timedelta(microseconds=1)
    usual = ["UTC", sources.spec.audience_timezone or "Asia/Taipei", "Asia/Kolkata"]
    zones = usual + [f"Etc/GMT{hours:+}" for hours in range(-14, 13) if hours]
    return next((zone for zone in zones if instant(calendar.cutoff, zone) == wanted), None)
