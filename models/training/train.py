"""Turn a config into a stored run, unless that run exists."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from primetime.competition.folds import TEST
from primetime.competition.task import Task
from primetime.models.training import dispatch, in_parts, own_files, sparing
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import Runner
from primetime.models.training.runs import BLEND, Origin, Run, checked_name
from primetime.models.training.saved import run_inputs
from primetime.models.training.storing import place_for, save_run, versions
from primetime.runtime import machine, progress
from primetime.runtime.cache import changed
from primetime.runtime.errors import JobError, PrimetimeError
from primetime.runtime.jobs.choice import executor
from primetime.runtime.jobs.local import Local
from primetime.runtime.user_code import plugins


def train(
    task: Task,
    config: RunConfig,
    name: str | None = None,
    deadline: float | None = None,
    details: dict[str, Any] | None = None,
) -> Run:
    """Train the config's model on every fold and store the run, unless it is stored already."""
    name = free_name(task, name, config.name)
    if run := finished(task, config, name):
        return run
    inputs = run_inputs(task, config)
    for earlier in versions(task, name, config.settings)[-1:]:
        _check_same_files(earlier, config)
    name, old = place_for(task, name, config.settings, inputs)
    if old:
        reason = (
            "its files are damaged"
            if old.origin.inputs == inputs
            else changed(old.origin.inputs, inputs)
        )
        progress.say(f"Rebuilding {old.name}: {reason}.")
    runner, splits = Runner(task, config, name), config.splits(task)
    try:
        with executor(task.home / "logs" / f"{name}.log", deadline, config.library(task)) as work:
            dispatch.complete(runner, splits, work)
            if plugins.is_file(config.model):
                dispatch.check_saved(runner, work.log)
            dispatch.predict_parts([runner], work)
    except JobError as error:
        raise JobError(f"{plugins.short_name(config.model)} failed. {error}") from None
    if inputs != run_inputs(task, config):
        raise PrimetimeError(f"The code of {name} changed while it ran. Run it again.")
    outcome, details = runner.run(splits), dict(details or {})
    predictions, seconds = outcome.predictions, outcome.seconds
    if task.tests_in_parts:
        predictions[TEST], predicting = in_parts.joined_parts(runner)
        seconds, details["outputs"] = seconds + predicting, sparing.outputs_needed(runner)
        if details["outputs"]:
            progress.say(
                f"{name} ranks only the first {details['outputs']} of each test user's "
                "candidates: on the backtest, the others add next to nothing."
            )
    details |= {
        "recipe": config.as_json(),
        "params": config.params,
        "seed": task.spec.seed,
        "pretrained": bool(runner.pretraining_samples),
        "files": own_files.noted(task, [config.model, *config.features]),
        "ideas": own_files.described([config.model, *config.features]),
    }
    origin = Origin("model", config.settings, inputs, [], seconds, details)
    with own_files.copies(task, [config.model, *config.features]) as code:
        return save_run(task, name, origin, predictions, outcome.folders | code)


def free_name(task: Task, given: str | None, own: str) -> str:
    """Return the name that the user gave, or else `own`. Another run's default name is refused."""
    name = checked_name(own if given is None else given)
    if name != own and (name in task.kind.models or name == BLEND):
        raise PrimetimeError(f'The name "{name}" is kept for its default run. Choose another.')
    return name


def finished(task: Task, config: RunConfig, name: str) -> Run | None:
    """Return the stored run of this config and name, if it is up to date."""
    earlier = versions(task, name, config.settings)
    inputs = run_inputs(task, config) if earlier else None
    return next((r for r in earlier if r.origin.inputs == inputs and r.is_whole(models=True)), None)


def _check_same_files(old: Run, config: RunConfig) -> None:
    """Stop if the old run used another file of the same name.

    Settings hold only a file's name, so that folders can move.
    """
    before = old.origin.details["recipe"]
    for file in {before["model"], *before["features"]} - {config.model, *config.features}:
        if plugins.is_file(file) and not plugins.is_idea(file) and Path(file).exists():
            raise PrimetimeError(
                f'The run "{old.name}" was made with {file}. Choose another --name.'
            )


def fit_side_by_side(task: Task, configs: Sequence[RunConfig], deadline: float | None) -> None:
    """Fit these models at once on this machine's cores, which leaves `train` only the storing."""
    if len(configs) < 2 or machine.lanes() < 2:
        return
    with executor(task.home / "logs" / "run.log", deadline) as work:
        # A cluster does better with one job a fold.
        if isinstance(work, Local):
            runners = [Runner(task, config, config.name) for config in configs]
            dispatch.predict_parts(dispatch.side_by_side(runners, work), work)


def needless(task: Task, costs: Sequence[tuple[RunConfig, float]]) -> list[RunConfig]:
    """Validate these models, each with its cost, and return those that a blend can do without."""
    runners = {Runner(task, config, config.name): cost for config, cost in costs}
    with executor(task.home / "logs" / "run.log") as work:
        fitted = dispatch.side_by_side(list(runners), work, tests=False)
    needed = sparing.models_needed({runner: runners[runner] for runner in fitted})
    return [runner.config for runner in fitted if runner not in needed]
