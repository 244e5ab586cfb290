"""Every run beside the best, with an interval for the difference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from primetime.competition.folds import BACKTEST, OOF
from primetime.competition.scoring.metrics import Metric
from primetime.ensembles.choice import best, paired_interval, ranked
from primetime.models.training.runs import Run
from primetime.reports.html.numbers import number
from primetime.runtime import display
from primetime.runtime.progress import duration

SCORE_NAMES = {BACKTEST: "forward backtest", OOF: "cross-validated"}
_EMPTY = "There is no run yet. `primetime oof DIR xgb` makes one."


@dataclass(frozen=True)
class Entry:
    """One run's line on the leaderboard.

    Attributes
    ----------
    name : str
        The run's name.
    score : float
        Its validation score.
    metric : str
        The metric's name.
    difference : float
        Its score minus that of the best run.
    low, high : float
        A paired 95% bootstrap interval for `difference`.
    seconds : float
        How long the run took.
    kind : str
        "model", "added" or "ensemble".
    members : list of str
        The runs in an ensemble.
    scores : dict of str to float
        Each validation score, such as "oof" and "backtest".
    also : dict of str to float
        Further figures, beside the metric.
    chosen : bool
        Whether `submit` takes this run.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> api.leaderboard(folder)[0].difference
    0.0
    """

    name: str
    score: float
    metric: str
    difference: float
    low: float
    high: float
    seconds: float
    kind: str
    members: list[str]
    scores: dict[str, float]
    also: dict[str, float]
    chosen: bool


class Leaderboard(list[Entry]):
    """A list of entries, best first, that shows as a table and gives a frame."""

    def frame(self) -> pl.DataFrame:
        """Return a row for each run, with a column for each of its scores and further figures."""
        rows = [
            {n: v for n, v in vars(row).items() if n not in ("scores", "also")}
            | row.scores
            | row.also
            for row in self
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def __repr__(self) -> str:
        return display.as_text(cells(self)) if self else _EMPTY

    def _repr_html_(self) -> str:
        return display.as_html(cells(self)) if self else _EMPTY


def entries(runs: Sequence[Run], metric: Metric) -> Leaderboard:
    """Return the leaderboard's entries for these runs, best first."""
    order, rows = ranked(runs, metric), Leaderboard()
    chosen = best(runs, metric) if runs else None
    for run in order:
        low, high = paired_interval(run, order[0])
        origin, difference = run.origin, run.score - order[0].score
        metadata = (
            origin.seconds,
            origin.kind,
            origin.members,
            run.scores,
            run.also,
            run is chosen,
        )
        rows.append(Entry(run.name, run.score, run.metric, difference, low, high, *metadata))
    return rows


def cells(rows: Sequence[Entry]) -> list[list[str]]:
    """Return the leaderboard as text cells: the header, and then one row per run."""
    scores = [
        f"{SCORE_NAMES[output].removeprefix('forward ')} {rows[0].metric}"
        for output in rows[0].scores
    ]
    # A run that an earlier version stored may lack some of these figures.
    also = list(dict.fromkeys(name for row in rows for name in row.also))
    table = [["  run", *scores, *also, "vs best", "95% interval", "time"]]
    for row in rows:
        apart = [signed(row.difference), f"{signed(row.low)} to {signed(row.high)}"]
        table.append(
            [
                f"{'*' if row.chosen else ' '} {row.name}",
                *(f"{score:.4f}" for score in row.scores.values()),
                *(figure(row.also[name]) if name in row.also else "" for name in also),
                *(["", ""] if row is rows[0] else apart),
                "" if row.kind == "added" else duration(row.seconds),
            ]
        )
    return table


def score_line(run: Run) -> str:
    """Return a line such as "xgb: forward backtest AUC 0.8312, cross-validated AUC 0.8340"."""
    scores = (
        f"{SCORE_NAMES[output]} {run.metric} {score:.4f}" for output, score in run.scores.items()
    )
    return f"{run.name}: {', '.join(scores)}{f' ({beside(run.also)})' if run.also else ''}"


def beside(scores: Mapping[str, float]) -> str:
    """Format the additional figures that are shown beside a score."""
    return ", ".join(f"{name} {figure(value)}" for name, value in scores.items())


def figure(value: float) -> str:
    """Format a score for printing."""
    return number(value, ",.0f" if abs(value) >= 100 else ".3f")


def signed(difference: float) -> str:
    """Format a difference between scores, with a sign unless it rounds to zero."""
    return number(difference, "+.4f")
