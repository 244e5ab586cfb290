"""Find the shifts that a file shows: steps that nearly all its videos take at one time.

Two measures are searched, views and likes per view. A shift is kept only if it is larger than
the file's dates ordinarily differ, and explains the videos better than a campaign in half of them
would. So a file that shows none is judged exactly as if there were no search.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from primetime.audit.curves import FREEDOM
from primetime.audit.departures import Departures
from primetime.audit.shifts import Shift, log_lift
from primetime.audit.windows import SIZES
from primetime.competition.calendar import DAY, HOUR
from primetime.competition.log.history import changes
from primetime.competition.scoring.metrics import Array

# Fewer videos than this can all rise on one day by chance.
FEWEST_ACROSS = 5
# A shift is at least the smallest burst, and one of a quarter is no ordinary date in any file.
_SMALLEST, _ALWAYS_ODD = float(SIZES[0]), float(np.log(1.25))
# Edges this close are fitted as one shift. Those of a longer change are found one by one.
_LONGEST = 5 * DAY
# Log sizes, from a twentieth to twenty-fold.
_GRID = np.linspace(-3, 3, 61)
# The log odds that a shift needs against nothing at all, and against a campaign.
_OVER_NOTHING, _OVER_CAMPAIGN = 10, 2
# More videos than this on a date add time, but hardly any precision.
_MOST_VIDEOS, _JUDGED_VIDEOS = 200, 1000
_VIEWS, _PER_VIEW = 0, 1


@dataclass(frozen=True)
class _Fit:
    """A shift's time, its log `size` in one measure, and the log odds that it gains there."""

    shift: Shift
    size: float
    gain: float


def find_shifts(
    departures: Departures, fewest: Callable[[int], float] = lambda day: FEWEST_ACROSS
) -> list[Shift]:
    """Return the shifts in order of time. `fewest` gives the videos needed on a day since 1970."""
    found: list[Shift] = []
    tried: set[tuple[int, int]] = set()
    smallest, odd = _smallest(departures), _odd_days(departures)
    while waiting := [each for each in odd if each not in tried]:
        measure, day = waiting[0]
        tried.add((measure, day))
        needed = fewest(day)
        fit = _best_fit(departures, measure, day, needed) if np.isfinite(needed) else None
        if not fit or not _is_shared(some := _some_across(departures, fit.shift), measure, fit):
            continue
        shift = _with_sizes(some, fit)
        shift = replace(shift, videos=videos_across(departures, shift, measure))
        if max(abs(shift.views), abs(shift.likes)) >= smallest:
            found.append(shift)
            departures = departures.without([shift])
            odd = _odd_days(departures)
    return sorted(found, key=lambda shift: shift.start)


def videos_across(departures: Departures, shift: Shift, measure: int = _VIEWS) -> int:
    """Return how many videos have counts that would show at least half of the shift."""
    before, after = departures.shares(shift)
    seen = np.abs(after - before) * np.isfinite(departures.spread[measure])
    return int((np.bincount(departures.video, seen) >= 0.5).sum())


def contradicts(departures: Departures, shift: Shift) -> bool:
    """Return whether these videos' views are far likelier without the shift than with it."""
    odds = _log_odds(departures, _VIEWS, shift, np.array([shift.views]))
    return bool(odds.sum() < -_OVER_NOTHING)


def _some_across(departures: Departures, shift: Shift) -> Departures:
    """Return the steps of the videos that the shift touches, or of enough of them to judge it."""
    before, after = departures.shares(shift)
    videos = np.unique(departures.video[before != after])
    return departures.only(np.isin(departures.video, videos[:: len(videos) // _JUDGED_VIDEOS + 1]))


def _smallest(departures: Departures) -> float:
    """Return the least log size of a shift: six times the usual date's departure, within limits."""
    off = _by_day(departures).filter(measure=_VIEWS)["off"].to_numpy()
    # The median size of a normal variable is 0.6745 of its deviation.
    deviation = np.median(off) / 0.6745 if len(off) else 0
    return float(np.clip(6 * deviation, _SMALLEST, _ALWAYS_ODD))


def _odd_days(departures: Departures) -> list[tuple[int, int]]:
    """Return each measure and day on which the median video is off its curve, the oddest first."""
    # A shift that is spread over two spans shows less than half of its size on either day.
    odd = _by_day(departures).filter(pl.col("off") > _SMALLEST / 3, pl.col("errors") > 3)
    return odd.sort("measure", -pl.col("errors"), "day").select("measure", "day").rows()


def _by_day(departures: Departures) -> pl.DataFrame:
    """Return how far `off` each measure's median is on each day, and that in standard `errors`."""
    steps = pl.concat(
        pl.DataFrame({"day": departures.days, "left": left, "spread": spread})
        .filter(pl.col("spread").is_finite())
        .with_columns(measure=measure)
        for measure, (left, spread) in enumerate(
            zip(departures.left, departures.spread, strict=True)
        )
    )
    off = pl.median("left").abs()
    return steps.group_by("measure", "day").agg(
        off=off, errors=off / pl.median("spread") * pl.len().sqrt()
    )


def _best_fit(departures: Departures, measure: int, day: int, needed: float) -> _Fit | None:
    """Return the shift that best explains an odd day, if enough videos are counted across it."""
    that_day = departures.times[:, departures.days == day]
    low, high = int(np.median(that_day[0])), int(that_day[-1].max())
    near = departures.between(low - _LONGEST - 2 * DAY, high + _LONGEST + 2 * DAY)
    if len(videos := np.unique(near.between(low, high).video)) < needed:
        return None
    sample = near.only(np.isin(near.video, videos[:: len(videos) // _MOST_VIDEOS + 1]))
    needed = max(FEWEST_ACROSS, needed * len(np.unique(sample.video)) // len(videos))

    def best(shifts: Iterable[Shift], sizes: Array) -> _Fit | None:
        enough = (each for each in shifts if videos_across(sample, each, measure) >= needed)
        fits = (_fit(sample, measure, shift, sizes) for shift in enough)
        return max(fits, key=lambda fit: fit.gain, default=None)

    def refined(fit: _Fit) -> _Fit:
        for reach in (12 * HOUR, 3 * HOUR, HOUR // 2):
            for move in (_with_start_moved, _with_end_moved):
                shifts = [fit.shift, *move(fit.shift, np.linspace(-reach, reach, 12, dtype=int))]
                fit = best(shifts, fit.size + np.linspace(-0.2, 0.2, 41)) or fit
        return fit

    def promising(fit: _Fit | None) -> list[_Fit]:
        worth = fit and fit.gain > _OVER_NOTHING / 2 and abs(fit.size) > _SMALLEST
        return [refined(fit)] if fit and worth else []

    starts, fits = np.linspace(low, high, 17, dtype=int).tolist(), []
    for whole in (False, True):
        lasting = promising(best((Shift(at, None, whole) for at in starts), _GRID))
        # The two edges of a one-day shift fall into the same steps, so neither shows alone.
        ending = promising(best((Shift(at, at + DAY, whole) for at in starts), _GRID))
        for fit in lasting:
            ending += promising(best(_with_another_edge(fit.shift), _GRID))
        fits += lasting + ending
    fits.sort(key=lambda fit: -fit.gain)
    if fits and fits[0].shift.duration > _LONGEST:
        fits = [fit for fit in fits if fit.shift.end is None]
    return fits[0] if fits else None


def _with_another_edge(shift: Shift) -> Sequence[Shift]:
    """Return the shifts of some days that begin, or end, where this one begins."""
    lengths = range(DAY, _LONGEST + DAY + 1, DAY // 2)
    beginning = [replace(shift, end=shift.start + length) for length in lengths]
    return beginning + [Shift(shift.start - length, shift.start, shift.whole) for length in lengths]


def _with_start_moved(shift: Shift, offsets: Array) -> Sequence[Shift]:
    starts = (shift.start + int(offset) for offset in offsets)
    return [replace(shift, start=at) for at in starts if shift.end is None or at < shift.end]


def _with_end_moved(shift: Shift, offsets: Array) -> Sequence[Shift]:
    ends = [] if shift.end is None else [shift.end + int(offset) for offset in offsets]
    return [replace(shift, end=at) for at in ends if at > shift.start]


def _with_sizes(departures: Departures, fit: _Fit) -> Shift:
    """Return the fitted shift with its sizes. Views or likes that hardly moved are left alone."""
    shift, fine = fit.shift, np.linspace(-3.5, 3.5, 701)
    views = _fit(departures, _VIEWS, shift, fine).size
    likes = _fit(departures.without([replace(shift, views=views)]), _PER_VIEW, shift, fine).size
    if not videos_across(departures, shift, _PER_VIEW):
        likes = 0.0
    elif abs(likes) < min(abs(views), _SMALLEST * 2 / 3):
        # With steady likes, both measures show the step in views, so their mean is taken.
        views, likes = views - likes / 2, 0.0
    elif abs(views) < _SMALLEST * 2 / 3:
        views, likes = 0.0, likes - views
    return replace(shift, views=views, likes=likes)


def _is_shared(departures: Departures, measure: int, fit: _Fit) -> bool:
    """Return whether all videos took the step, rather than none or at most half of them."""
    if fit.gain < _OVER_NOTHING:
        return False
    odds = _log_odds(departures, measure, fit.shift, np.r_[fit.size, np.linspace(-4.5, 4.5, 181)])
    shifted, other = odds[:1], odds[1:]

    def mixed(most: Array | float, share: float) -> float:
        either = np.logaddexp(most + np.log(1 - share), other + np.log(share))
        return float(either.sum(axis=1).max())

    # A campaign may also begin on the very day of a shift.
    everyone = max(float(shifted.sum()), mixed(shifted, 0.25))
    return everyone - max(mixed(0, 0.25), mixed(0, 0.5)) > _OVER_CAMPAIGN


def _fit(departures: Departures, measure: int, shift: Shift, sizes: Array) -> _Fit:
    # A large shift in a sliver of the last span looks like a small one in all of it. Prefer that.
    gains = _log_odds(departures, measure, shift, sizes).sum(axis=1) - sizes**2
    # An end has to be shown too. Without this cost, chance would give most shifts one.
    gains -= _OVER_NOTHING / 2 * (shift.end is not None)
    return _Fit(shift, float(sizes[gains.argmax()]), float(gains.max()))


def _log_odds(departures: Departures, measure: int, shift: Shift, sizes: Array) -> Array:
    """Return (sizes, videos): the log of how much likelier a video is with the shift than not."""
    before, after = departures.shares(shift)
    rows = np.flatnonzero((before != after) & np.isfinite(departures.spread[measure]))
    if not len(rows):
        return np.zeros((len(sizes), 0))
    left, scale = departures.left[measure, rows], FREEDOM * departures.spread[measure, rows] ** 2
    moved = log_lift(after[rows], sizes[:, None]) - log_lift(before[rows], sizes[:, None])
    odds = (FREEDOM + 1) / 2 * np.log((scale + left**2) / (scale + (left - moved) ** 2))
    return np.asarray(np.add.reduceat(odds, np.flatnonzero(changes(departures.video[rows])), 1))
