"""What a kind of competition is: one object that names all its parts.

Every worker process imports its task's kind, so a kind imports its checks, its report and its
simulator only when they are asked for.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import polars as pl

from primetime.competition.answers.base import Scored
from primetime.competition.kind import KindParts
from primetime.competition.predictions import Predictions
from primetime.competition.scoring.metrics import Array
from primetime.competition.task import Data, Task
from primetime.runtime.errors import PrimetimeError

if TYPE_CHECKING:
    from primetime.checks.base import Check
    from primetime.competition.detection.layouts import Files, Layout
    from primetime.models.training.effects import Asked
    from primetime.models.training.runs import Run
    from primetime.reports.html.parts import Section
    from primetime.submissions.schedule import Rules, Schedule

# A function of a task, a run, the rows that are asked about and the run's predictions for them.
Details = Callable[[Any, "Run", "Asked", Predictions], pl.DataFrame]


class Step(NamedTuple):
    """A model that `run` fits, and its rough seconds on two cores.

    Those are a fixed time, and the time for a million cells of pretraining and of training.
    """

    model: str
    fixed: float
    pretraining: float
    training: float


@dataclass(frozen=True)
class Request:
    """The arguments of `predict`: files, or else a live video or a planned one."""

    files: Sequence[Path] = ()
    cutoff: str | datetime | None = None
    days: Sequence[int] = ()
    video: str | None = None
    planned: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Needs:
    """What the run that predicts needs of a history.

    With `everyone`, its features look across users. With `fixed_length`, it is of format 1, whose
    models always got as many weeks as they were trained on.
    """

    everyone: bool
    fixed_length: bool


class Kind(KindParts):
    """A kind of competition. Using a part that a kind does not override gives a clear error.

    The keys of competition.toml, the metric and the submission's format belong to `task_class`.
    """

    task_class: ClassVar[type[Task]]
    # The models of `run`, in order of likely gain for the time.
    plan: ClassVar[tuple[Step, ...]]
    # A model that learns whatever leaks within seconds: its name, parameters and feature sets.
    quick_model: ClassVar[tuple[str, Mapping[str, Any], tuple[str, ...]]]
    # The fields of a `Request` that `predict` takes.
    predict_options: ClassVar[tuple[str, ...]] = ("files",)
    # What `--preset article` builds, and blends with which weights, and stacks on which features.
    article_features: ClassVar[tuple[str, ...]] = ()
    article_weights: ClassVar[Mapping[str, float]] = {}
    article_stack: ClassVar[tuple[str, str] | None] = None
    # What the simulator counts, and the fewest that make a competition.
    simulated: ClassVar[tuple[str, int]] = ("user", 20)

    def load(self, folder: Path) -> Task:
        return self.task_class.load(self, folder)

    def plan_for(self, task: Task) -> list[Step]:
        """Return the steps of `plan` that suit this task."""
        return list(self.plan)

    def recognise(self, files: "Files") -> "Layout | None":
        """Return the keys of competition.toml, if these files are known to be of this kind."""
        return None

    def simulate(self, folder: Path, size: int, layout: str, seed: int) -> None:
        """Fill an empty folder with a simulated competition and its answers.csv."""
        raise self.lacks("simulator")

    def checks(self, task: Any, feature_sets: Sequence[str]) -> list["Check"]:
        """Return the checks of its files and its features. Those of models follow for all kinds."""
        return []

    def warnings(self, task: Any) -> list[str]:
        """Return the doubts about its scores that `run` ends with."""
        return []

    def list_sections(self, task: Any, run: "Run") -> list["Section"]:
        """Return the report's first sections, made beside the others. They draw no chart."""
        return []

    def run_sections(self, task: Any, run: "Run") -> list["Section"]:
        """Return the report's other sections on the run that it describes."""
        from primetime.reports.sections.learning import importance

        return [importance(task, run)]

    def slow_sections(self, task: Any) -> list["Section"]:
        """Return the report's last sections, which are made beside the others and draw no chart."""
        return []

    def data_sections(self, task: Any) -> list["Section"]:
        """Return the report's sections on the data."""
        from primetime.reports.html.parts import Section

        return [Section("The data", task.describe())]

    def explain(self, task: Any, run: "Run", which: str) -> Any:
        """Return an explanation of the predictions for one id, to print."""
        raise self.lacks("explanation")

    def details(self) -> Details:
        """Return the function that makes the list for people, with ranks and reasons."""
        raise PrimetimeError(
            f"A {self.name} competition has no list with reasons, so leave out --details. "
            "`primetime explain` gives the reasons for one prediction."
        )

    def write_inference_data(
        self, task: Any, request: Request, needs: Needs, folder: Path
    ) -> pl.Series:
        """Put the data to predict in `folder`, and return its ids in the order to write them in."""
        raise self.lacks("predictions for new data")

    def read_inference_data(self, task: Any, folder: Path) -> tuple[Data, pl.Series]:
        raise self.lacks("predictions for new data")

    def forecasts(
        self, task: Any, run: "Run", data: Any, ids: pl.Series, values: Array
    ) -> pl.DataFrame:
        """Return the table that `predict` gives for these predictions."""
        table: pl.DataFrame = task.frame(ids, values)
        return table

    def schedule(self, task: Any, run: "Run", rules: "Rules") -> "Schedule":
        raise self.lacks("push schedule")

    def score(self, submission: Path, answers: Path, metric: str | None) -> Scored | None:
        """Return the submission's score, if the answers' columns are of this kind."""
        return self.answer.score(submission, answers, metric)

    def lacks(self, part: str) -> PrimetimeError:
        return PrimetimeError(f"A {self.name} competition has no {part}.")


def kind_of_task(task: Task) -> Kind:
    """Return the task's kind with all its parts, of which the layers below know only some."""
    assert isinstance(task.kind, Kind)
    return task.kind
