"""The report's first lines: the gain over the naive rule, and which predictions it describes."""

from primetime.competition.folds import BACKTEST, OOF
from primetime.competition.task import Task
from primetime.models.training.runs import Run
from primetime.reports.html.numbers import gap
from primetime.reports.naive import lead_over_naive
from primetime.reports.submitted import whose_predictions

VALIDATIONS = {BACKTEST: "the backtest", OOF: "cross-validation"}
_ERROR = "so lower is better"
# {of} is what errors are measured in, and {most} the length of a list.
_MEANINGS = {
    "AUC": "how often a case that came true is ranked above one that did not: 0.5 is a guess, "
    "and 1 is perfect",
    "log loss": f"how surprising the true answers were, given the chances, {_ERROR}",
    "average precision": "the share that came true near the top of the list: 1 is perfect",
    "accuracy": "the share of the answers that are right",
    "F1": "a balance of how many true cases are found and how many of those named are true: 1 is "
    "perfect",
    "macro F1": "a balance of how many of a class are found and how many of those named are "
    "right, with each class counting the same: 1 is perfect",
    "MSE": f"the mean squared error{{of}}, {_ERROR}",
    "RMSE": f"the typical error{{of}}, with large ones counting most, {_ERROR}",
    "RMSLE": f"the typical error as a ratio, where 0.7 is a factor of two, {_ERROR}",
    "MAE": f"the average error, {_ERROR}",
    "MAP": "how many of the titles that a user watched are among their {most}, and how near the "
    "top: 1 is perfect",
    "NDCG": "how many of the titles that a user watched are among their {most}, with later places "
    "counting less: 1 is perfect",
    "recall": "the share of the titles that a user watched that are among their {most}",
}


def gain(task: Task, run: Run) -> str:
    """Return the run's score beside the naive rule's, and what the metric measures."""
    score = f"{run.name} scores {task.metric.name} {run.score:.4f}"
    start = f"In {VALIDATIONS[task.validations[0]]}, {score}"
    if not (found := lead_over_naive(task, run)):
        return (
            f"{start}. {_meaning(task)} The naive rule (a rule of thumb) has not been fitted: "
            f"`primetime oof DIR {task.kind.baseline}` adds it for comparison."
        )
    terms = f"The rule is a simple one{f': {found.rule}' if found.rule else ''}. {_meaning(task)}"
    if found.naive_run == run.name:
        return f"{start}. It is the naive rule itself. {terms}"
    lead, low, high = found.lead, found.low, found.high
    size = f"{gap(lead)} {'better' if lead > 0 else 'worse'}" if lead else "level"
    is_sure = low > 0 or high < 0
    luck = "is more than luck" if is_sure else "could be luck, so the rule may serve you as well"
    against = f"against {found.naive_score:.4f} for the naive rule"
    return f"{start}, {against}: {size}, which {luck}. {terms}"


def _meaning(task: Task) -> str:
    metric = task.metric
    name, _, most = metric.name.partition("@")
    if metric.code or name not in _MEANINGS:
        better = "higher" if metric.sign > 0 else "lower"
        return f"{metric.name} is your own metric, in which {better} is better."
    of = "" if task.objective.any_scale else " of the logarithm of the count"
    of += " over its age in days" if task.objective.per else ""
    return (
        f"{metric.name[0].upper()}{metric.name[1:]} is {_MEANINGS[name].format(of=of, most=most)}."
    )


def files(task: Task, run: Run, submitted: Run | None, best: Run) -> str:
    """Return which file holds the run's predictions, and whether `submit` would change that."""
    line = whose_predictions(task, run, submitted)
    if best.digests != run.digests:
        line += (
            f" `primetime submit DIR` would replace them with those of {best.name}, which scores "
            f"{best.score:.4f}."
        )
    return line


def whole_list(run: Run) -> str:
    """Return a sentence with the command that writes all the run's predictions with reasons."""
    return f"`primetime submit DIR --run {run.name} --details list.csv` writes all, with reasons."
