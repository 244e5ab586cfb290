"""Which run to submit."""

from collections.abc import Sequence

import numpy as np

from primetime.competition.scoring.metrics import Metric
from primetime.models.training.runs import Run

TIE = 0.00005


def ranked(runs: Sequence[Run], metric: Metric) -> list[Run]:
    """Return the runs sorted by score, best first."""
    return sorted(runs, key=lambda run: (-metric.sign * run.score, _complexity(run), run.name))


def best(runs: Sequence[Run], metric: Metric) -> Run:
    """Return the blend, unless another run leads it by more than noise.

    Among many runs one tops the blend by luck, and then does worse on the test. Of the runs that
    do lead it, or of all where there is no blend, the best wins, and in a tie the simplest.
    """
    if blend := _latest_blend(runs):
        runs = [run for run in runs if _surely_leads(run, blend, metric)] or [blend]
    order = ranked(runs, metric)
    tied = (run for run in order[1:] if abs(run.score - order[0].score) <= TIE)
    return min([order[0], *tied], key=_complexity)


def paired_interval(run: Run, other: Run) -> tuple[float, float]:
    """Return a 95% interval for a run's score minus another's, on the same resampled rows."""
    low, high = np.quantile(np.subtract(run.resampled, other.resampled), [0.025, 0.975])
    return float(low), float(high)


def _surely_leads(run: Run, other: Run, metric: Metric) -> bool:
    least = min(metric.sign * end for end in paired_interval(run, other))
    return least > 0 and metric.sign * (run.score - other.score) > TIE


def _latest_blend(runs: Sequence[Run]) -> Run | None:
    """Return the default blend. Submitted ones are kept, so take the one that knows most runs."""

    def how_recent(blend: Run) -> tuple[int, int]:
        fitted_on = blend.origin.details["digests"]
        return sum(fitted_on.get(run.name) == run.digests for run in runs), -len(fitted_on)

    blends = (
        run
        for run in runs
        if run.origin.settings.get("method") == "weighted" and not run.origin.settings["runs"]
    )
    return max(blends, key=lambda run: (how_recent(run), run.created), default=None)


def _complexity(run: Run) -> int:
    # Ties do not go by time taken, which would let the same runs give different submissions.
    return len(run.origin.members) + int(run.origin.settings.get("seeds", 1))
