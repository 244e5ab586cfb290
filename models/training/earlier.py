"""Find the runs that were made before the data changed, so that their settings can serve again."""

from collections.abc import Iterator, Sequence

from primetime.competition.task import Task
from primetime.models.training.config import RunConfig
from primetime.models.training.finding import other_records
from primetime.models.training.runs import Run, checked_name, read_run
from primetime.models.training.saved import config_of


def earlier_runs(task: Task) -> Iterator[list[Run]]:
    """Yield the runs on each other version of the data or the folds, the latest version first."""
    versions: dict[str, list[Run]] = {}
    runs = [read_run(file.parent) for file in other_records(task)]
    for run in sorted(runs, key=_when, reverse=True):
        versions.setdefault(run.folder.parent.name, []).append(run)
    yield from (runs for runs in versions.values() if _are_of_kind(runs, task))


def earlier_run(task: Task, name: str) -> Run | None:
    """Return the latest run of this name that was made on other data or other folds."""
    runs = (run for version in earlier_runs(task) for run in version)
    return next((run for run in runs if run.name == checked_name(name)), None)


def config_again(task: Task, run: Run) -> RunConfig:
    """Return the config that makes an earlier run on today's data, whose columns may differ."""
    then = config_of(task, run)
    return RunConfig.of(
        task,
        then.model,
        preset=then.preset,
        features=None if then.default_features else then.features,
        params=then.changes,
        seeds=then.seeds,
        refit=then.refit,
    )


def _when(run: Run) -> tuple[str, float]:
    return run.created, run.folder.stat().st_mtime


def _are_of_kind(runs: Sequence[Run], task: Task) -> bool:
    recipes = filter(None, (run.origin.details.get("recipe") for run in runs))
    return all(recipe.get("kind", task.kind.name) == task.kind.name for recipe in recipes)
