"""Turn a recipe into a stored run, unless that run exists."""

from pathlib import Path
from typing import Any

from primetime.competition.task import Task
from primetime.models import dispatch, own_files
from primetime.models.recipe import Recipe
from primetime.models.registry import models_of
from primetime.models.runner import Runner
from primetime.models.runs import BLEND, Origin, Run, checked_name, claim, save_run
from primetime.models.saved import run_inputs
from primetime.runtime import plugins, progress
from primetime.runtime.cache import changed
from primetime.runtime.errors import JobError, PrimetimeError
from primetime.runtime.executor import executor


def train(
    task: Task,
    recipe: Recipe,
    name: str | None = None,
    deadline: float | None = None,
    details: dict[str, Any] | None = None,
) -> Run:
    name = free_name(task, name, recipe.name)
    if run := finished(task, recipe, name):
        return run
    inputs = run_inputs(task, recipe)
    if old := claim(task, name, recipe.settings):
        _check_same_files(old, recipe)
        reason = (
            "its files are damaged"
            if old.origin.inputs == inputs
            else changed(old.origin.inputs, inputs)
        )
        progress.say(f"Rebuilding {old.name}: {reason}.")
    runner = Runner(task, recipe, name)
    try:
        with executor(task.home / "logs" / f"{name}.log", deadline) as work:
            dispatch.complete(runner, task.splits, work)
        if plugins.is_file(recipe.model):
            dispatch.check_saved(runner, work.log)
    except JobError as error:
        raise JobError(f"{plugins.short_name(recipe.model)} failed. {error}") from None
    if inputs != run_inputs(task, recipe):
        raise PrimetimeError(f"The code of {name} changed while it ran. Run it again.")
    outcome = runner.run(task.splits)
    details = {
        **(details or {}),
        "recipe": recipe.as_json(),
        "params": recipe.params,
        "seed": task.spec.seed,
        "pretrained": bool(runner.earlier),
        "files": own_files.noted(task, [recipe.model, *recipe.features]),
    }
    origin = Origin("model", recipe.settings, inputs, [], outcome.seconds, details)
    return save_run(task, name, origin, outcome.predictions, outcome.folders)


def free_name(task: Task, given: str | None, own: str) -> str:
    """The name that the user gave, unless it means another run by default, or else `own`."""
    name = checked_name(own if given is None else given)
    if name != own and (name in models_of(task.spec.kind) or name == BLEND):
        raise PrimetimeError(f'The name "{name}" is kept for its default run. Choose another.')
    return name


def finished(task: Task, recipe: Recipe, name: str) -> Run | None:
    run = claim(task, name, recipe.settings)
    return (
        run
        if run and run.origin.inputs == run_inputs(task, recipe) and run.is_whole(models=True)
        else None
    )


def _check_same_files(old: Run, recipe: Recipe) -> None:
    """Settings hold only a file's name, so that folders can move. Two files may share a name."""
    before = old.origin.details["recipe"]
    for file in {before["model"], *before["features"]} - {recipe.model, *recipe.features}:
        if plugins.is_file(file) and Path(file).exists():
            raise PrimetimeError(
                f'The run "{old.name}" was made with {file}. Choose another --name.'
            )
