"""One run in detail, and two runs side by side."""

from dataclasses import dataclass
from html import escape

import numpy as np
import polars as pl

from primetime.competition.task import Task
from primetime.ensembles.choice import TIE, paired_interval
from primetime.models.training.finding import compared
from primetime.models.training.runs import Run
from primetime.models.training.storing import needed_by
from primetime.models.training.summary import settings_of, shown
from primetime.reports.html.numbers import number
from primetime.reports.leaderboard import score_line, signed
from primetime.runtime import display
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.user_code import plugins


@dataclass(frozen=True, repr=False)
class Overview:
    """A run's settings and its scores by fold. Print it, or let Jupyter show it.

    Attributes
    ----------
    run : Run
        The run itself.
    settings : dict of str to str
        What was chosen for it. Parameters at their defaults are left out.
    params : dict
        All of its model's parameters.
    folds : polars.DataFrame
        The `score` of each `fold`, which has `rows` rows. It is null where it is not defined.
    needed_by : list of str
        The submissions and ensembles that keep it from being replaced or removed.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> api.show(folder, api.oof(folder, "decay")).folds.columns
    ['fold', 'rows', 'score']
    """

    run: Run
    settings: dict[str, str]
    params: dict[str, object]
    folds: pl.DataFrame
    needed_by: list[str]

    def __repr__(self) -> str:
        return _text(score_line(self.run), *self._tables())

    def _repr_html_(self) -> str:
        return _html(score_line(self.run), *self._tables())

    def _tables(self) -> tuple[display.Cells, display.Cells]:
        facts = self.settings | {"made": self.run.created, "kept for": ", ".join(self.needed_by)}
        folds = [[str(fold), f"{rows:,}", _cell(score)] for fold, rows, score in self.folds.rows()]
        return (
            [["setting", "value"], *([name, value] for name, value in facts.items() if value)],
            [["fold", "rows", self.run.metric], *folds],
        )


@dataclass(frozen=True, repr=False)
class Comparison:
    """What two runs differ in, and how much the second gains. Print it, or let Jupyter show it.

    Attributes
    ----------
    first, second : Run
        The two runs.
    gain : float
        How much better `second` scores. It is positive if it is better, whatever the metric.
    low, high : float
        A paired 95% bootstrap interval for `gain`.
    verdict : str
        The same in a sentence.
    differences : dict of str to tuple of str
        Each setting that differs, with its value in `first` and in `second`.
    folds : polars.DataFrame
        For each `fold`, the scores `first` and `second`, and the `gain`.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> runs = [api.oof(folder, model) for model in ("last_week", "decay")]
    >>> api.compare(folder, *runs).differences["model"]
    ('last_week', 'decay')
    """

    first: Run
    second: Run
    gain: float
    low: float
    high: float
    verdict: str
    differences: dict[str, tuple[str, str]]
    folds: pl.DataFrame

    def __repr__(self) -> str:
        return _text(self.verdict, *self._tables())

    def _repr_html_(self) -> str:
        return _html(self.verdict, *self._tables())

    def _tables(self) -> tuple[display.Cells, display.Cells]:
        names = [self.first.name, self.second.name]
        folds = [[str(n), _cell(a), _cell(b), _cell(g, "+")] for n, a, b, g in self.folds.rows()]
        return (
            [["differs in", *names], *([key, *pair] for key, pair in self.differences.items())],
            [["fold", *names, "gain"], *folds],
        )


def overview(task: Task, run: Run) -> Overview:
    """Return a run's settings and its scores by fold."""
    settings = settings_of(run.origin.settings, run.origin.details)
    params = dict(run.origin.details.get("params", {}))
    return Overview(run, settings, params, fold_scores(task, run), needed_by(task, run))


def comparison(task: Task, first: Run, second: Run) -> Comparison:
    """Return what two runs differ in, and the second one's gain."""
    before, after = (fold_scores(task, run) for run in (first, second))
    folds = before.select("fold", first="score", second=after["score"]).with_columns(
        gain=task.metric.sign * (pl.col("second") - pl.col("first"))
    )
    told = verdict(task, first, second), _differences(first, second)
    return Comparison(first, second, *gain_of(task, first, second), *told, folds)


def verdict(task: Task, first: Run, second: Run) -> str:
    """Return a sentence on whether the second run is better than the first."""
    gain, low, high = gain_of(task, first, second)
    outcome = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
    if abs(gain) <= TIE:
        outcome = "no clear difference"
    return (
        f"{second.name} against {first.name}: {outcome}. {second.metric} {second.score:.4f} "
        f"against {first.score:.4f}, a gain of {signed(gain)} "
        f"(95% interval {signed(low)} to {signed(high)})."
    )


def fold_scores(task: Task, run: Run) -> pl.DataFrame:
    """Return the score that ranks the run, on each fold's rows alone."""
    _, truth, values = compared(task, run.predictions(task.validations[0]))

    def score(rows: np.ndarray) -> float | None:
        try:
            return task.metric.score(truth[rows], values[rows])
        except PrimetimeError:  # An AUC needs both answers.
            return None

    folds = {int(fold): task.folds == fold for fold in np.unique(task.folds)}
    rows = [(fold, int(own.sum()), score(own)) for fold, own in folds.items()]
    return pl.DataFrame(rows, {"fold": int, "rows": int, "score": float}, orient="row")


def gain_of(task: Task, first: Run, second: Run) -> tuple[float, float, float]:
    """Return how much better the second run scores, and a paired 95% interval for that."""
    sign = task.metric.sign
    low, high = sorted(sign * end + 0.0 for end in paired_interval(second, first))
    return sign * (second.score - first.score) + 0.0, low, high


def _differences(first: Run, second: Run) -> dict[str, tuple[str, str]]:
    runs = first, second
    own = [settings_of(run.origin.settings, run.origin.details) for run in runs]
    for settings, run, other in zip(own, runs, runs[::-1], strict=True):
        theirs = other.origin.details.get("recipe", {})
        # A parameter that only one of them changed has its default in the other.
        params = run.origin.details.get("params", {})
        settings |= {n: shown(params[n]) for n in theirs.get("changes", ()) if n in params}
        if theirs and (recipe := run.origin.details.get("recipe")):
            sets, shared = ([*map(plugins.short_name, r["features"])] for r in (recipe, theirs))
            settings["features"] = ", ".join(name for name in sets if name not in shared)
    keys = (key for key in own[0] | own[1] if key not in ("started from", "study"))
    pairs = {key: (own[0].get(key) or "-", own[1].get(key) or "-") for key in keys}
    found = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    if first.origin.settings == second.origin.settings:
        before, after = first.origin.inputs, second.origin.inputs
        found |= {p: ("as it was", "changed") for p in after if before.get(p) != after[p]}
    return found


def _cell(score: float | None, sign: str = "") -> str:
    return "" if score is None else number(score, f"{sign}.4f")


def _text(headline: str, words: display.Cells, numbers: display.Cells) -> str:
    return "\n\n".join([headline, display.as_text(words, numbers=False), display.as_text(numbers)])


def _html(headline: str, words: display.Cells, numbers: display.Cells) -> str:
    tables = display.as_html(words, numbers=False) + display.as_html(numbers)
    return f"<p>{escape(headline)}</p>{tables}"
