"""Which run to submit."""

from collections.abc import Sequence

from primetime.competition.metrics import Metric
from primetime.models.training.runs import Run

TIE = 0.00005


def ranked(runs: Sequence[Run], metric: Metric) -> list[Run]:
    """Return the runs sorted by score, best first."""
    return sorted(runs, key=lambda run: (-metric.sign * run.score, _complexity(run), run.name))


def best(runs: Sequence[Run], metric: Metric) -> Run:
    """Return the best run.

    Among runs within `TIE` of the best, the one with the fewest models wins.
    """
    order = ranked(runs, metric)
    return min((run for run in order if abs(run.score - order[0].score) <= TIE), key=_complexity)


def _complexity(run: Run) -> int:
    # Ties do not go by time taken, which would let the same runs give different submissions.
    return len(run.origin.members) + int(run.origin.settings.get("seeds", 1))
