"""Put the report's sections into one HTML file, which loads nothing from anywhere."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from primetime.competition.task import Task
from primetime.reports.html.packing import packed, packed_absent
from primetime.reports.html.parts import Section
from primetime.runtime.errors import PrimetimeError
from primetime.submissions.destination import output_file

_MARK = ": Primetime report</title>"
_PAGE = Path(__file__).with_name("page")


def check_replaceable(path: Path, flag: str) -> None:
    """Refuse to overwrite a file at the default path, unless it is an earlier report."""
    if path.exists() and not _is_a_report(path):
        raise PrimetimeError(f"{path} is not a report of Primetime's. Name another with {flag}.")


def write_report(task: Task, sections: Sequence[Section], path: Path) -> None:
    """Write the competition's report, made of these sections, to `path`."""
    sections = sorted(sections, key=lambda section: section.modelling)
    summary = [line for section in sections for line in section.headlines] or [
        "There is no run yet, so this report shows only the data. `primetime run DIR` makes them."
    ]
    if task.simulated:
        summary.insert(0, "This data is simulated: its scores say nothing about real viewers.")
    write_page(render(task.folder.resolve().name, summary, sections), path)


def write_page(page: str, path: Path) -> None:
    """Write an HTML page to `path`."""
    with output_file(path, _is_a_report(path)) as draft:
        draft.write_text(page, encoding="utf-8")


def _is_a_report(path: Path) -> bool:
    return path.exists() and _MARK in path.read_text("utf-8", "replace")


def render(
    name: str,
    summary: Sequence[str],
    sections: Sequence[Section],
    modelling: str = "How the predictions were made",
) -> str:
    """Return the HTML page that holds these sections. `modelling` heads those that are about it."""
    templates = Environment(
        loader=FileSystemLoader(_PAGE), autoescape=True, undefined=StrictUndefined
    )
    templates.filters.update(packed=packed, packed_absent=packed_absent)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return templates.get_template("report.html").render(
        name=name, summary=summary, sections=sections, modelling=modelling
    )
