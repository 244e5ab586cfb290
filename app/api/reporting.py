"""The HTML report."""

from functools import partial
from pathlib import Path

from primetime.api.folders import Location, as_path, opened
from primetime.api.submitting import best_run
from primetime.kinds.base import kind_of_task
from primetime.models.training.finding import all_runs
from primetime.reports.html.document import check_replaceable, write_report
from primetime.reports.sections.learning import learning_curves, tuning
from primetime.reports.sections.standings import blending, standings
from primetime.runtime import progress
from primetime.runtime.jobs.choice import meanwhile
from primetime.submissions.destination import check_destination


def report(folder: Location, *, out: Location | None = None) -> Path:
    """Write a report on the data and the runs, as one HTML file that works offline.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    out : str or path, optional
        The file to write. By default, report.html in the folder.

    Returns
    -------
    Path
        The report's file.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> api.report(folder).name
    'report.html'
    """
    with opened(folder, fits=False) as task:
        path = as_path(out) if out else task.folder / "report.html"
        check_destination(task, path, (".html", ".htm"))
        if not out:
            check_replaceable(path, "--out")
        kind, sections = kind_of_task(task), []
        slow = meanwhile(partial(kind.slow_sections, task))
        chosen = best_run(task) if all_runs(task) else None
        with progress.step("Drawing the report"):
            if chosen:
                runs = all_runs(task)
                sections = [standings(task, runs, chosen), *kind.run_sections(task, chosen)]
                sections += [
                    blending(task, runs, chosen),
                    learning_curves(task, runs),
                    tuning(task),
                ]
            write_report(task, [*sections, *kind.data_sections(task), *slow()], path)
        return path.absolute()
