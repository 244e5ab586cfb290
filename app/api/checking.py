"""Check a competition's own files, features and models."""

from contextlib import ExitStack, suppress

from primetime.api.folders import Location, as_path, opened
from primetime.api.modelling import Names, names
from primetime.checks.base import Check, Finding
from primetime.checks.drift import check_drift
from primetime.checks.shuffled import check_shuffled
from primetime.competition.detection.layouts import check_folder
from primetime.competition.task import Task
from primetime.features.engine import building, registry
from primetime.features.engine.store import FeatureSet
from primetime.kinds.base import kind_of_task
from primetime.models.training import own_files
from primetime.models.training.config import RunConfig
from primetime.models.training.finding import all_runs
from primetime.models.training.saved import config_of
from primetime.runtime.errors import FatalError, PrimetimeError
from primetime.runtime.jobs.choice import executor, meanwhile
from primetime.runtime.user_code import plugins


def check(folder: Location, *, features: Names = None, models: Names = None) -> list[Check]:
    """Check the competition's files, labels, features and models for leaks and other faults.

    The built-in feature sets are checked, and so are your own builders and models that any run
    was made with. The slow sets, `deepwalk` and `keywords`, are checked once a run uses them.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    features : str or list of str, optional
        More builders to check, such as "own.py".
    models : str or list of str, optional
        More models to check.

    Returns
    -------
    list of Check
        One result for each check. Each of its `findings` says what to do.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> checks = api.check(folder)
    >>> checks[0].name
    'Files'
    """
    check_folder(as_path(folder))
    with ExitStack() as held:
        try:
            task = held.enter_context(opened(folder))
        except FatalError:
            raise
        except PrimetimeError as error:
            finding = Finding(str(error), "Mend that first; the other checks need the data.")
            return [Check("Files", "they cannot be used as they are.", [finding])]
        made = _configs(task)
        own = [name for config in made for name in config.features if plugins.is_file(name)]
        for run in (run for run in all_runs(task) if run.origin.members):
            with suppress(PrimetimeError):
                own += own_files.located(task, run, run.origin.details["features"], False)
        # An idea that was edited is checked as it is in the latest run.
        latest = {plugins.short_name(name): name for name in own if plugins.is_idea(name)}
        own = [*(name for name in own if not plugins.is_idea(name)), *latest.values()]
        kind = kind_of_task(task)
        # A set that no run uses can spoil no score, so the slow ones wait until one does.
        unused = {*kind.slow_builders}.difference(*(config.features for config in made))
        usual = [name for name in registry.usual_for(task) if name not in unused]
        wanted = registry.checked(kind, [*usual, *own, *names(features)])
        sets = registry.possible(task, wanted, tell=False)
        with executor(task.home / "logs" / "features.log") as work:
            building.build_train_and_test([FeatureSet(task, name) for name in sets], work, task)

        quick, params, plain = kind.quick_model
        plain = tuple(name for name in sets if plugins.is_file(name) or name in plain)
        configs = {r.model: r for r in made if plugins.is_file(r.model)}
        configs |= {plugins.canonical(name): RunConfig.of(task, name) for name in names(models)}
        configs.setdefault(quick, RunConfig.of(task, quick, features=plain, params=params))
        of_models = meanwhile(
            lambda: [check_shuffled(task, list(configs.values())), check_drift(task, sets)]
        )
        return [*kind.checks(task, sets), *of_models()]


def _configs(task: Task) -> list[RunConfig]:
    """Return the configurations of the runs whose files are still there."""
    found = []
    runs = sorted(all_runs(task), key=lambda run: run.created)
    for run in (run for run in runs if run.origin.kind == "model"):
        with suppress(PrimetimeError):
            found.append(config_of(task, run))
    return found
