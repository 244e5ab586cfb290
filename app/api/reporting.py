"""The HTML report."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from primetime.api.folders import Location, as_path, opened
from primetime.api.submitting import best_run
from primetime.competition.task import Task
from primetime.kinds.base import kind_of_task
from primetime.models.training.finding import all_runs
from primetime.models.training.runs import Run
from primetime.reports.html.document import check_replaceable, write_report
from primetime.reports.html.parts import Section
from primetime.reports.opening import files, gain
from primetime.reports.sections.learning import learning_curves, tuning
from primetime.reports.sections.standings import blending, standings
from primetime.reports.submitted import submitted_run
from primetime.runtime import progress
from primetime.runtime.jobs.choice import meanwhile
from primetime.submissions.destination import check_destination


def report(folder: Location, *, out: Location | None = None) -> Path:
    """Write a report on the data and the runs, as one HTML file that works offline.

    It describes the run in submission.csv, or without one the run that `submit` takes.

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
        kind = kind_of_task(task)
        slow = meanwhile(partial(kind.slow_sections, task))
        best = best_run(task) if all_runs(task) else None
        with progress.step("Drawing the report"):
            sections = _with_runs(task, best) if best else kind.data_sections(task)
            write_report(task, [*sections, *slow()], path)
        return path.absolute()


def _with_runs(task: Task, best: Run) -> list[Section]:
    """Return the sections on the runs and the data. They describe the submitted run, if any."""
    kind, runs, submitted = kind_of_task(task), all_runs(task), submitted_run(task)
    run = submitted or best
    own = kind.run_sections(task, run)
    # Only now, so that it gets the processes that have the trees' libraries loaded.
    lists = meanwhile(partial(kind.list_sections, task, run))
    leaders, data = standings(task, runs, best), kind.data_sections(task)
    leaders = replace(leaders, text=[*leaders.headlines, *leaders.text], headlines=())
    fits = blending(task, runs, run), learning_curves(task, runs), tuning(task)
    first, *others = sorted([*lists(), leaders, *own, *fits, *data], key=lambda s: s.modelling)
    answer, rest = first.headlines[:1], first.headlines[1:]
    opening = [*answer, gain(task, run), files(task, run, submitted, best), *rest]
    return [replace(first, headlines=opening), *others]
