"""The kind `classes`: one of several classes for each row, such as a user's age group."""

from pathlib import Path
from typing import TYPE_CHECKING

from primetime.competition.answers import classes
from primetime.competition.tasks.horizon import HorizonTask
from primetime.competition.tasks.one_answer import OneAnswerTask
from primetime.kinds.base import Details
from primetime.kinds.one_answer import Binary

if TYPE_CHECKING:
    from primetime.models.training.runs import Run
    from primetime.reports.explain.answers import AnswerExplanation
    from primetime.reports.html.parts import Section


class Classes(Binary):
    """The parts of the kind `classes`. Its models are those of `binary`, fitted once a class."""

    name = "classes"
    answer = classes.Classes()
    # A network for each class and fold would take most of the time.
    plan = tuple(step for step in Binary.plan if step.model != "cnn")
    ensemble_methods = ("weighted", "greedy", "stack")

    def simulate(self, folder: Path, size: int, layout: str, seed: int) -> None:
        from primetime.competition.simulator.horizons import as_classes

        super().simulate(folder, size, layout, seed)
        as_classes(folder)

    def list_sections(self, task: OneAnswerTask, run: "Run") -> list["Section"]:
        from primetime.reports.sections.top_list import surest

        return [surest(task, run)]

    def panels(self, task: OneAnswerTask, run: "Run") -> "Section":
        from primetime.reports.sections.answers import each_class

        return each_class(task, run)

    def explain(self, task: HorizonTask, run: "Run", which: str) -> "AnswerExplanation":
        from primetime.reports.explain.answers import explain_class

        return explain_class(task, run, task.user_number(which))

    def details(self) -> Details:
        from primetime.reports.explain.details import class_details

        return class_details
