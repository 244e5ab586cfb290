"""The HTML report."""

from pathlib import Path

from primetime.api.folders import Location, as_path, opened
from primetime.api.submitting import best_run
from primetime.models.runs import all_runs
from primetime.reports.html import check_replaceable, write_report
from primetime.submissions.destination import check_destination


def report(folder: Location, *, out: Location | None = None) -> Path:
    """Write one HTML file that works offline, by default report.html in `folder`."""
    with opened(folder) as task:
        path = as_path(out) if out else task.folder / "report.html"
        check_destination(task, path, (".html", ".htm"))
        if not out:
            check_replaceable(path, "--out")
        write_report(task, best_run(task) if all_runs(task) else None, path)
        return path.absolute()
