"""What the kinds of competition on a log of events share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from primetime.competition.log.history import History
from primetime.competition.tasks import inference_data
from primetime.competition.tasks.log_task import LogTask
from primetime.features.engine.registry import builders_in
from primetime.features.glossary import meaning
from primetime.kinds.base import Kind, Needs, Request

if TYPE_CHECKING:
    from primetime.checks.base import Check
    from primetime.reports.html.parts import Section


class LogKind(Kind):
    """The base of the kinds whose data is a log of users' events."""

    builders = builders_in(
        "features",
        slot_counts="SlotCounts",
        duration_split="DurationSplit",
        duration_start="DurationStart",
        light="Light",
        habits="Habits",
        hours="Hours",
        totals="Totals",
        sessions="Sessions",
        titles="Titles",
        platform="shares:Platform",
        connection="shares:Connection",
        simulcast="Simulcast",
        columns="Columns",
        user_table="side_tables:UserTable",
        title_table="side_tables:TitleTable",
        logs="running.memories:FurtherLogs",
        deepwalk="DeepWalk",
        node2vec="Node2Vec",
    )
    built_on_request: ClassVar[tuple[str, ...]] = ("node2vec",)
    slow_builders = ("deepwalk",)
    quick_model: ClassVar[tuple[str, Mapping[str, Any], tuple[str, ...]]] = (
        "lgbm",
        {"pretrain_rows": 0, "rounds": 40, "learning_rate": 0.2, "min_child_weight": 1.0},
        ("habits", "hours"),
    )
    predict_options = ("files", "cutoff")

    def describe_feature(self, column: str) -> str:
        return meaning(column)

    def checks(self, task: LogTask, feature_sets: Sequence[str]) -> list["Check"]:
        from primetime.checks.files import check_files
        from primetime.checks.leaks import check_leaks

        columns = self.check_columns(task)
        checks = [check_files(task), check_leaks(task, feature_sets)]
        return [*checks, columns] if columns.ran else checks

    def check_columns(self, task: LogTask) -> "Check":
        from primetime.checks.too_good import check_columns

        return check_columns(task, self.quick_model[2])

    def warnings(self, task: LogTask) -> list[str]:
        return [f"{found.what} {found.fix}" for found in self.check_columns(task).findings]

    def data_sections(self, task: LogTask) -> list["Section"]:
        from primetime.reports.sections.viewing import viewing

        return [viewing(task)]

    def slow_sections(self, task: LogTask) -> list["Section"]:
        from primetime.reports.sections.title_map import title_map

        return [title_map(task)]

    def write_inference_data(
        self, task: LogTask, request: Request, needs: Needs, folder: Path
    ) -> pl.Series:
        most_weeks = task.weeks if needs.fixed_length else None
        return inference_data.write_inference_data(
            task, request.files, request.cutoff, folder, needs.everyone, most_weeks
        )

    def read_inference_data(self, task: LogTask, folder: Path) -> tuple[History, pl.Series]:
        return inference_data.read_inference_data(task, folder)
