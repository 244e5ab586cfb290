"""The whole job in one call, within a time budget if there is one."""

import time
from collections.abc import Iterator

from primetime.api.folders import Location, opened
from primetime.api.improving import improve
from primetime.api.modelling import seconds
from primetime.api.refreshing import carried_over
from primetime.api.submitting import destination, submit_best
from primetime.competition.task import Task
from primetime.kinds.base import Kind, Step, kind_of_task
from primetime.models.training.config import RunConfig
from primetime.models.training.finding import all_runs
from primetime.models.training.train import finished, fit_side_by_side, needless, train
from primetime.reports.leaderboard import score_line
from primetime.reports.naive import lead_over_naive
from primetime.runtime import progress
from primetime.runtime.errors import FatalError, OutOfTimeError, PrimetimeError
from primetime.submissions.writing import Submission


def run(
    folder: Location,
    *,
    out: Location | None = None,
    budget: str | float | None = None,
    scheduler: str | None = None,
) -> Submission:
    """Fit the default models that are not done yet, blend them and write the submission.

    The naive rule is fitted too, and the submission's lead over it is told. After the log has
    grown, your earlier runs that did well are fitted again. A model that fails is skipped. So is
    one that adds nothing on the backtest, if the test set is very large and there is no budget.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    out : str or path, optional
        The file to write. By default, submission.csv in the folder.
    budget : str or float, optional
        A time limit, such as "10m", or in seconds. When it is spent, the model at work is stopped
        and keeps its finished folds. Reading the data and one naive model are never cut short, so
        there is always a submission. Time that is left goes into longer runs for the blend.
    scheduler : str, optional
        The address of a Dask scheduler to do the work on. By default this machine does it.

    Returns
    -------
    Submission
        The file's `path`, and the `run` that it came from.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> api.run(folder, budget="1s").path.name
    'submission.csv'
    """
    began, limit = time.monotonic(), seconds(budget)
    with opened(folder, scheduler) as task:
        path = destination(task, out)
        lost = _fit_all(task, began, limit)
        submission = submit_best(task, path, None if limit is None else began + 1.1 * limit, lost)
        if lead := lead_over_naive(task, submission.run):
            progress.say(str(lead))
        for warning in kind_of_task(task).warnings(task):
            progress.say(warning)
        for model, reason in lost.items():
            progress.say(f"This submission was made without {model}. {reason}")
        return submission


def _fit_all(task: Task, began: float, limit: float | None) -> dict[str, str]:
    """Fit the default models, and return why each that is missing afterwards is."""
    # Models must leave time for the blend, which may overrun the budget by a tenth.
    deadline = None if limit is None else began + limit - min(_blend_seconds(task), limit / 3)
    kind = kind_of_task(task)
    with progress.without_repeats():
        planned = {step: RunConfig.of(task, step.model) for step in kind.plan_for(task)}
        naive = RunConfig.of(task, kind.baseline)
        own, lost = carried_over(task, [*planned.values(), naive])
    if task.has_costly_test and not deadline:
        planned = _worth_their_time(task, planned, naive)
    configs = planned | {_step_of(kind, name, config): config for name, config in own.items()}
    if deadline:
        lost[naive.name] = _fit(task, naive.name, naive, None)
    elif naive not in planned.values():
        configs[Step(naive.name, 1, 0, 0)] = naive
    pending = {step: r for step, r in configs.items() if not finished(task, r, step.model)}
    lost |= {step.model: "The budget left no time for it." for step in pending}
    estimates = {step: _estimate(task, step, config) for step, config in pending.items()}
    if has_time := deadline is None or sum(estimates.values()) < deadline - time.monotonic():
        # The slowest go first, so that no core waits long for the last.
        slowest = sorted(pending, key=lambda step: -estimates[step])
        try:
            fit_side_by_side(task, [pending[step] for step in slowest], deadline)
        except FatalError:
            raise
        except PrimetimeError:
            has_time = False  # Each model meets the fault again below, and reports it.
    in_turn = list(pending) if has_time or not deadline else _in_time(task, pending, deadline)
    for step in in_turn:
        lost[step.model] = _fit(task, step.model, pending[step], deadline)
    if not all_runs(task):
        train(task, naive)
    if deadline and not any(lost[step.model] for step in pending):
        improve(task, list(planned.values()), deadline)
    return {model: reason for model, reason in lost.items() if reason}


def _worth_their_time(
    task: Task, planned: dict[Step, RunConfig], naive: RunConfig
) -> dict[Step, RunConfig]:
    """Return the planned models without those that add nothing on the backtest."""
    pending = {s: config for s, config in planned.items() if not finished(task, config, s.model)}
    if not pending:
        return planned
    costs = [(config, _estimate(task, step, config)) for step, config in planned.items()]
    try:
        spared = needless(task, [*costs, (naive, 0)])
    except FatalError:
        raise
    except PrimetimeError:
        return planned  # Each model meets the fault again, and reports it.
    if names := [step.model for step, config in pending.items() if config in spared]:
        progress.say(
            f"Left out to save time: {', '.join(names)}, for adding next to nothing on the "
            "backtest. `primetime oof` adds any model."
        )
    return {step: config for step, config in planned.items() if config not in spared}


def _step_of(kind: Kind, name: str, config: RunConfig) -> Step:
    """Return the step that makes a run of this name, at the rough cost of its model in the plan."""
    _, *costs = next((step for step in kind.plan if step.model == config.model), kind.plan[0])
    return Step(name, *(config.seeds * cost for cost in costs))


def _fit(task: Task, name: str, config: RunConfig, deadline: float | None) -> str:
    """Fit one model, and return why it failed, if it did."""
    try:
        progress.say(score_line(train(task, config, name, deadline)))
    except OutOfTimeError:
        progress.say(f"{name}: stopped by the budget. The next run goes on with it.")
        return "The budget stopped it."
    except FatalError:
        raise
    except PrimetimeError as error:
        progress.say(f"{error} The run goes on without {name}.")
        return str(error)
    return ""


def _in_time(task: Task, configs: dict[Step, RunConfig], deadline: float) -> Iterator[Step]:
    """Yield each time the first model that should finish in time, or else the quickest left."""
    estimates = {step: _estimate(task, step, config) for step, config in configs.items()}
    pending, slowness = list(configs), 1.0
    # The first estimate is not checked against this machine yet, so leave it room to be wrong.
    quick = kind_of_task(task).plan[-1]
    if quick in pending and estimates[pending[0]] > (deadline - time.monotonic()) / 2:
        pending.insert(0, pending.pop(pending.index(quick)))
    while pending and (left := deadline - time.monotonic()) > 1:
        fitting = (step for step in pending if estimates[step] * slowness < left)
        step = next(fitting, min(pending, key=estimates.__getitem__))
        pending.remove(step)
        began = time.monotonic()
        yield step
        slowness = max((slowness + (time.monotonic() - began) / estimates[step]) / 2, 0.5)
    if pending:
        progress.say(f"The budget left no time for {', '.join(step.model for step in pending)}.")


def _estimate(task: Task, step: Step, config: RunConfig) -> float:
    samples = task.pretraining_samples(config.params.get("pretrain_rows", 0))
    rows, outputs = len(task.train.rows), task.outputs
    earlier = sum(len(sample.rows) for sample in samples) * outputs
    # Past fit_rows, only the predicting grows, which is about a fifth of the work.
    learned = min(rows, 1.25 * config.params.get("fit_rows", rows))
    cells = (0.8 * learned + 0.2 * rows) * outputs
    return float(step.fixed + (step.pretraining * earlier + step.training * cells) / 1e6)


def _blend_seconds(task: Task) -> float:
    return 3 + 6 * len(task.train.rows) * task.outputs / 1e6
