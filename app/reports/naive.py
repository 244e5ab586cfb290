"""How far a run leads the naive rule, which is what anyone could do without a model."""

from dataclasses import dataclass
from statistics import mode

from primetime.competition.folds import TEST
from primetime.competition.task import Task
from primetime.models.training.finding import all_runs
from primetime.models.training.runner import IN_WORDS
from primetime.models.training.runs import Run
from primetime.reports.comparison import gain_of
from primetime.runtime.files import read_record


@dataclass(frozen=True)
class Lead:
    """A run's lead over the naive rule, on the same validation rows. Print it for the words.

    `rule` says what the rule does, as a clause. `lead` is positive if the run is better, whatever
    the metric, and `low` and `high` are its paired 95% bootstrap interval.
    """

    run: str
    naive_run: str
    rule: str
    metric: str
    score: float
    naive_score: float
    lead: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        """Return a sentence on whether the run beats the rule."""
        if self.run == self.naive_run:
            return "No model beats it by a margin that matters, so its own predictions are used."
        # As many digits as it takes for a small lead not to read as 0.
        digits = next((n for n in range(4, 8) if round(self.lead, n)), 4)
        lead, low, high = (f"{end:+.{digits}f}" for end in (self.lead, self.low, self.high))
        figures = (
            f"{self.run} scores {self.score:.4f}, a lead of {lead} (95% interval {low} to {high})"
        )
        if self.low > 0:
            return f"{figures}: it is better than the rule, by more than luck."
        if self.high < 0:
            return f"{figures}: it is worse than the rule."
        return f"{figures}: that could be luck, so the rule may serve you as well."

    def __str__(self) -> str:
        rule = f": {self.rule}" if self.rule else ""
        return (
            f"The naive rule ({self.naive_run}) scores {self.metric} {self.naive_score:.4f}{rule}."
            f"\n{self.verdict}"
        )


def naive_run(task: Task) -> Run | None:
    """Return the latest run of the kind's naive rule with its defaults, if one has been fitted."""
    name = task.kind.baseline
    usual: dict[str, object] = {"model": name, "preset": "default", "features": None, "params": {}}
    runs = [run for run in all_runs(task) if usual.items() <= run.origin.settings.items()]
    return max(runs, key=lambda run: (run.created, run.name), default=None)


def rule_in_words(task: Task, naive: Run, output: str) -> str:
    """Return what most of the rule's fits for an output do, as a clause, if that was kept."""
    fits = (split.name for split in task.splits if output in split.predicts)
    files = (naive.folder / "models" / f"seed-{naive.seed}" / name / IN_WORDS for name in fits)
    return mode([str(read_record(file)["words"]) for file in files if file.exists()] or [""])


def lead_over_naive(task: Task, run: Run) -> Lead | None:
    """Return the run's lead over the naive rule, or None if that has not been fitted."""
    if not (naive := naive_run(task)):
        return None
    scores = run.score, naive.score, *gain_of(task, naive, run)
    rule, final = (rule_in_words(task, naive, output) for output in (task.validations[0], TEST))
    if run.name == naive.name and final not in ("", rule):
        rule += f"; fitted again for the submission, {final}"
    return Lead(run.name, naive.name, rule, run.metric, *scores)
