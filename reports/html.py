"""Put the report's sections into one HTML file, which loads nothing from anywhere."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from primetime.competition.slots import SlotTask
from primetime.competition.task import Task
from primetime.competition.videos.task import VideoTask
from primetime.features import building, registry
from primetime.features.store import FeatureSet
from primetime.models.runs import Run, all_runs
from primetime.reports import videos
from primetime.reports.learning import importance, learning_curves, tuning
from primetime.reports.parts import Section
from primetime.reports.standings import blending, standings
from primetime.reports.title_map import title_map
from primetime.reports.viewing import viewing
from primetime.reports.weaknesses import weaknesses
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.executor import executor
from primetime.submissions.destination import output_file

_MARK = ": Primetime report</title>"
_PAGE = Path(__file__).with_name("page")


def check_replaceable(path: Path, flag: str) -> None:
    """Where the user named no file, only an earlier report may be written over."""
    if path.exists() and not _is_a_report(path):
        raise PrimetimeError(f"{path} is not a report of Primetime's. Name another with {flag}.")


def write_report(task: Task, chosen: Run | None, path: Path) -> None:
    assert isinstance(task, SlotTask | VideoTask)
    sections = _of_videos(task, chosen) if isinstance(task, VideoTask) else _of_slots(task, chosen)
    summary = [line for section in sections for line in section.headlines] or [
        "There is no run yet, so this report shows only the data. `primetime run DIR` makes them."
    ]
    if task.simulated:
        summary.insert(0, "This data is simulated: its scores say nothing about real viewers.")
    write_page(render(task.folder.resolve().name, summary, sections), path)


def write_page(page: str, path: Path) -> None:
    with output_file(path, _is_a_report(path)) as draft:
        draft.write_text(page, encoding="utf-8")


def _is_a_report(path: Path) -> bool:
    return path.exists() and _MARK in path.read_text("utf-8", "replace")


def _of_slots(task: SlotTask, chosen: Run | None) -> list[Section]:
    sets = registry.possible(["titles", "deepwalk"], task.has, tell=False)
    with executor(task.home / "logs" / "features.log") as work:
        weeks = [(task.train.week, task.train.week)]
        building.build([FeatureSet(task, name) for name in sets], work, weeks)
    with progress.step("Drawing the report"):
        own = [weaknesses(task, chosen), importance(task, chosen)] if chosen else []
        return [*_of_runs(task, chosen, own), viewing(task), title_map(task)]


def _of_videos(task: VideoTask, chosen: Run | None) -> list[Section]:
    with progress.step("Drawing the report"):
        parts = (videos.accuracy, videos.influences, videos.search)
        own = [part(task, chosen) for part in parts] if chosen else []
        return [*_of_runs(task, chosen, own), videos.catalogue(task)]


def _of_runs(task: Task, chosen: Run | None, own: list[Section]) -> list[Section]:
    if not chosen:
        return []
    runs = all_runs(task)
    shared = [blending(task, runs, chosen), learning_curves(task, runs), tuning(task)]
    return [standings(task, runs, chosen), *own, *shared]


def render(name: str, summary: Sequence[str], sections: Sequence[Section]) -> str:
    templates = Environment(
        loader=FileSystemLoader(_PAGE), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return templates.get_template("report.html").render(
        name=name, summary=summary, sections=sections
    )
