"""Shifts: times at which all videos' counts change pace together, as when YouTube counts anew."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from primetime.competition.calendar import DAY
from primetime.competition.scoring.metrics import Array


@dataclass(frozen=True)
class Shift:
    """A change of pace that all videos share.

    From `start`, new views are multiplied by exp(`views`), and new likes by exp(`likes`).

    Times are microseconds, and `end` is None for a shift that lasts. A span that holds the start
    takes its share of the shift, or all of it if the shift is `whole`, as when counts are updated
    in batches. `videos` is how many videos showed it.
    """

    start: int
    end: int | None = None
    whole: bool = False
    views: float = 0.0
    likes: float = 0.0
    videos: int = 0

    @property
    def duration(self) -> float:
        """Return how many microseconds the shift lasts, which is infinite if it has no end."""
        return np.inf if self.end is None else self.end - self.start

    def share(self, starts: Array, ends: Array) -> Array:
        """Return the share of each span, from 0 to 1, that the shift applies to."""

        def after(time: int) -> Array:
            return np.asarray(
                1.0 * (ends > time) if self.whole else ((ends - time) / (ends - starts)).clip(0, 1)
            )

        return after(self.start) if self.end is None else after(self.start) - after(self.end)

    def note(self) -> str:
        """Return the sentences that tell the user of this shift."""
        day = datetime.fromtimestamp(self.start / 1e6, UTC).date()
        sizes = {"views": self.views, "likes": self.likes}
        moved = " and ".join(f"{name} x{np.exp(size):.2f}" for name, size in sizes.items() if size)
        lasting = "" if self.end is None else f", for {self.duration / DAY:.1f} days"
        return (
            f"{self.videos:,} videos share a step around {day}: new {moved}{lasting}. "
            "It is taken for a change in how the platform counts or is used, and not for excess."
        )


def log_lift(share: Array, size: Array | float) -> Array:
    """Return the log of how much a span grows when a shift of log `size` covers this share."""
    return np.asarray(np.log1p(share * np.expm1(size)))


def without_shifts(spans: pl.DataFrame, shifts: Sequence[Shift]) -> pl.DataFrame:
    """Return the spans with the views and likes that they would have had without the shifts."""
    for shift in shifts:
        share = shift.share(spans["start"].to_numpy(), spans["end"].to_numpy())
        spans = spans.with_columns(
            pl.col("views") / np.exp(log_lift(share, shift.views)),
            pl.col("likes") / np.exp(log_lift(share, shift.likes)),
        )
    return spans
