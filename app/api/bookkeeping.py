"""Look at runs, compare them and remove them."""

from collections.abc import Sequence

from primetime.api.folders import Location, opened
from primetime.api.modelling import names
from primetime.models.training.finding import named_run
from primetime.models.training.runs import Run
from primetime.models.training.storing import remove_runs
from primetime.reports.comparison import Comparison, Overview, comparison, overview


def show(folder: Location, run: str | Run) -> Overview:
    """Return a run's settings and its scores by fold.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    run : str or Run
        The run, or its name.

    Returns
    -------
    Overview
        The `settings`, all `params`, and the frame `folds`.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> api.show(folder, "decay").settings["model"]
    'decay'
    """
    with opened(folder, fits=False) as task:
        return overview(task, named_run(task, run))


def compare(folder: Location, first: str | Run, second: str | Run) -> Comparison:
    """Say what two runs differ in, and how much better the second one is.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    first, second : str or Run
        The runs, or their names.

    Returns
    -------
    Comparison
        The `gain` with its interval from `low` to `high`, the `differences`, and the frame `folds`.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> runs = [api.oof(folder, model) for model in ("last_week", "decay")]
    >>> api.compare(folder, "last_week", "decay").gain > 0
    True
    """
    with opened(folder, fits=False) as task:
        return comparison(task, named_run(task, first), named_run(task, second))


def remove(folder: Location, runs: str | Run | Sequence[str | Run]) -> list[str]:
    """Delete runs. If a submission or another ensemble needs one of them, none is deleted.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    runs : str, Run or list of them
        The runs, or their names. An ensemble and its members can go together.

    Returns
    -------
    list of str
        The names of the deleted runs.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> api.remove(folder, api.oof(folder, "decay", name="spare"))
    ['spare']
    """
    with opened(folder, fits=False) as task:
        return remove_runs(task, names(runs))
