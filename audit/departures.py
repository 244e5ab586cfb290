"""How far each step's views, and its likes per view, are from what is usual, and when it was."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from primetime.audit.curves import Curve, Steps
from primetime.audit.shifts import Shift, log_lift
from primetime.audit.snapshots import SPAN_DAYS
from primetime.competition.calendar import DAY
from primetime.competition.scoring.metrics import Array

_FEWEST_STEPS = 15


@dataclass(frozen=True)
class Departures:
    """The steps' residuals. Each array's last axis is the steps, in order of video and time.

    `times` is (4, steps): the start and end of the span before the step, then of the span after.
    `left` and its usual size, `spread`, are (2, steps): in views, then in likes per view. The
    spread is infinite where nothing is known.
    """

    video: Array
    times: Array
    left: Array
    spread: Array

    @classmethod
    def of(cls, spans: pl.DataFrame, views: Array | None = None) -> "Departures":
        """Measure the steps between usable `spans`.

        `views` is (2, steps): their departures from a reference's curve, and the usual size of
        those. Without it, a simple curve is fitted to the spans themselves.
        """
        gained, liked = pl.col("views"), pl.when(pl.col("likes") > 0).then("likes")
        steps = spans.select(
            "video",
            earlier_start=pl.col("start").shift(),
            earlier_end=pl.col("end").shift(),
            start="start",
            end="end",
            ageing=pl.col("age").log().diff().clip(1e-3),
            views=(gained / SPAN_DAYS).log().diff(),
            views_noise=1 / gained + 1 / gained.shift(),
            per_view=(liked / gained).log().diff(),
            per_view_noise=1 / liked + 1 / liked.shift(),
        ).filter(spans["video"] == spans["video"].shift())
        measures = [_own(steps, "views") if views is None else views, _own(steps, "per_view")]
        times = steps.select("earlier_start", "earlier_end", "start", "end").to_numpy().T
        return cls(steps["video"].to_numpy(), times, *np.stack(measures, axis=1))

    @property
    def days(self) -> Array:
        """Return the UTC day, counted from 1970, of the count that ends each step."""
        return np.asarray(self.times[-1] // DAY)

    def shares(self, shift: Shift) -> tuple[Array, Array]:
        """Return the share that the shift covers of the span before each step, and after it."""
        return shift.share(*self.times[:2]), shift.share(*self.times[2:])

    def only(self, rows: Array) -> "Departures":
        """Return the steps for which `rows` is true."""
        arrays = (self.video, self.times, self.left, self.spread)
        return Departures(*(array[..., rows] for array in arrays))

    def between(self, start: int, end: int) -> "Departures":
        """Return the steps whose spans reach into this time."""
        return self.only((self.times[-1] > start) & (self.times[0] < end))

    def without(self, shifts: Sequence[Shift]) -> "Departures":
        """Return the departures that the shifts leave unexplained."""
        left = self.left
        for shift in shifts:
            before, after = self.shares(shift)
            sizes = np.array([[shift.views], [shift.likes]])
            views, likes = log_lift(after, sizes) - log_lift(before, sizes)
            left = left - np.stack([views, likes - views])
        return replace(self, left=left)


def _own(steps: pl.DataFrame, name: str) -> Array:
    """Return (2, steps): a measure's departures from a curve of age and weekday, and their size."""
    known = steps[name].is_finite().fill_null(False).to_numpy()
    found = np.stack([np.zeros(len(steps)), np.full(len(steps), np.inf)])
    if known.sum() < _FEWEST_STEPS:
        return found
    columns = ("video", name, "ageing", f"{name}_noise", "end")
    video, change, ageing, noise, end = (steps[each].to_numpy()[known] for each in columns)
    ones, rows = np.ones(len(video)), np.arange(len(video))
    terms = np.c_[ones, ageing, ageing**2]
    spreads = np.c_[ones, np.log(ageing.clip(0.05)), np.log(noise + 1e-3)]
    simple = Steps(video, change, terms, spreads)
    left, _ = Curve.fit(simple, rows).residuals(simple, rows)
    simple = replace(simple, change=change - _weekly(end // DAY, left))
    found[:, known] = Curve.fit(simple, rows).residuals(simple, rows)
    return found


def _weekly(days: Array, left: Array) -> Array:
    """Return for each step what its weekday adds in most weeks.

    In a file of a few weeks, a regression on the weekday would take up part of a shift and put
    its opposite on the other weeks. So each date has one vote, and no effect at all has one too.
    """
    dates = pl.DataFrame({"day": days, "left": left}).group_by("day").agg(pl.median("left"))
    usual = np.zeros(7)
    for weekday in range(7):
        votes = np.sort(np.r_[0, dates.filter(pl.col("day") % 7 == weekday)["left"]])
        usual[weekday] = min(votes[(len(votes) - 1) // 2], votes[len(votes) // 2], key=abs)
    return np.asarray(usual[days % 7])
