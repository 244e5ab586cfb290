"""What the kinds about the days after the cutoff share: binary, regression and titles."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from primetime.competition.tasks.horizon import HorizonTask
from primetime.features.engine.registry import builders_in
from primetime.kinds.base import Details
from primetime.kinds.log import LogKind
from primetime.runtime import progress
from primetime.runtime.errors import unknown

if TYPE_CHECKING:
    from primetime.models.training.runs import Run
    from primetime.reports.explain.answers import AnswerExplanation
    from primetime.reports.html.parts import Section


class HorizonKind(LogKind):
    """The base of the kinds whose models learn from many earlier horizons at once."""

    builders = {**builders_in("features", activity="Activity"), **LogKind.builders}
    built_on_request = (
        *("slot_counts", "duration_split", "duration_start", "light", "habits", "hours"),
        *("platform", "connection", "simulcast", "deepwalk", "node2vec"),
    )
    baseline = "baseline"
    simulated = ("user", 50)

    def simulate(self, folder: Path, size: int, layout: str, seed: int) -> None:
        from primetime.competition.simulator import EDITIONS
        from primetime.competition.simulator.horizons import simulate_horizon

        if layout.lower() not in EDITIONS:
            raise unknown("layout", layout, EDITIONS)
        edition: Any = layout.lower()
        simulate_horizon(
            folder,
            self.name,
            str(self.answer.default_target),
            size,
            edition,
            seed,
            progress.advance,
        )

    def run_sections(self, task: HorizonTask, run: "Run") -> list["Section"]:
        from primetime.reports.sections.answers import strengths

        return [strengths(task, run, self.panels(task, run)), *super().run_sections(task, run)]

    def panels(self, task: Any, run: "Run") -> "Section":
        """Return the kind's own charts and headlines on where a run is strong and weak."""
        raise NotImplementedError

    def explain(self, task: HorizonTask, run: "Run", which: str) -> "AnswerExplanation":
        from primetime.reports.explain.answers import explain_answer

        return explain_answer(task, run, task.user_number(which))

    def details(self) -> Details:
        from primetime.reports.explain.details import answer_details

        return answer_details
