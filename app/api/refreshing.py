"""Choose which of the user's earlier runs `run` makes again after the data has changed."""

from collections.abc import Iterator, Sequence

from primetime.competition.task import Task
from primetime.ensembles.choice import ranked
from primetime.models.training.config import RunConfig
from primetime.models.training.earlier import config_again, earlier_runs
from primetime.models.training.finding import all_runs
from primetime.models.training.runs import Run
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record
from primetime.submissions.records import RECORD, recorded


def carried_over(
    task: Task, defaults: Sequence[RunConfig]
) -> tuple[dict[str, RunConfig], dict[str, str]]:
    """Return by name the configs of the earlier runs to fit again, and why some cannot be."""
    configs, lost = {}, {}
    for run in _worth_having(task, defaults):
        if run.origin.kind == "added":
            lost[run.name] = "It was added on earlier data. `primetime add` takes new predictions."
            continue
        try:
            configs[run.name] = config_again(task, run)
        except PrimetimeError as error:
            lost[run.name] = str(error)
    if configs:
        progress.say(
            f"The data or the folds have changed. Your earlier runs that did well are fitted "
            f"again, with the same settings: {', '.join(configs)}."
        )
    return configs, lost


def _worth_having(task: Task, defaults: Sequence[RunConfig]) -> Iterator[Run]:
    """Yield the runs that today's data lacks, and that did well the last time they were fitted."""
    today = all_runs(task)
    names = {run.name for run in today} | {config.name for config in defaults}
    seen = [config.settings for config in defaults] + [run.origin.settings for run in today]
    for runs in earlier_runs(task):
        good = _did_well(task, runs)
        for run in sorted(runs, key=lambda run: (run.name not in good, run.name)):
            is_new = run.name not in names and run.origin.settings not in seen
            if is_new and run.name in good and run.origin.kind != "ensemble":
                yield run
            names.add(run.name)
            seen.append(run.origin.settings)


def _did_well(task: Task, runs: Sequence[Run]) -> set[str]:
    """Return the names of those in the last submission or ensemble, or too new for that.

    The runs are of one version of the data, the latest first.
    """
    by_name = {run.name: run for run in runs}
    records = (read_record(entry.folder / RECORD) for entry in recorded(task))
    submitted = [r["run"] for r in records if r["fingerprint"] == runs[0].fingerprint]
    ensembles = [run.name for run in runs if run.origin.members]
    good = [*submitted[-1:], *ensembles[:1]]
    # Of the runs that no ensemble has weighed yet, each model's best stands for the others.
    weighed = {name for run in runs for name in run.origin.details.get("digests", ())}
    alone = [run for run in runs if run.metric == task.metric.name and not run.origin.members]
    best = {run.origin.settings.get("model"): run.name for run in ranked(alone, task.metric)[::-1]}
    good += [name for name in best.values() if name not in weighed]
    for name in good:
        good += by_name[name].origin.members if name in by_name else []
    return set(good)
