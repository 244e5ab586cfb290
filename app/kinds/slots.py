"""The kind `slots`: in which of next week's time slots will each user watch?"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from primetime.competition.answers import slots
from primetime.competition.tasks.slots import SlotTask
from primetime.kinds.base import Step
from primetime.kinds.log import LogKind
from primetime.runtime import progress
from primetime.runtime.errors import unknown

if TYPE_CHECKING:
    from primetime.checks.base import Check
    from primetime.competition.detection.layouts import Files, Layout
    from primetime.models.training.runs import Run
    from primetime.reports.explain.slots import Explanation
    from primetime.reports.html.parts import Section
    from primetime.submissions.schedule import Rules, Schedule


class Slots(LogKind):
    """The parts of the kind `slots`."""

    name = "slots"
    task_class = SlotTask
    answer = slots.Slots()
    models = {
        "xgb": "primetime.models.xgb:Xgb",
        "lgbm": "primetime.models.lgbm:Lgbm",
        "cnn": "primetime.models.cnn:Cnn",
        "cnn_lstm": "primetime.models.cnn_lstm:CnnLstm",
        "logistic": "primetime.models.logistic:Logistic",
        "per_slot": "primetime.models.per_slot:PerSlot",
        "last_week": "primetime.models.last_week:LastWeek",
        "decay": "primetime.models.decay:Decay",
        "baseline": "primetime.models.usual_slots:UsualSlots",
    }
    plan = (
        Step("lgbm", 8, 2, 8),
        Step("cnn_lstm", 13, 1, 10),
        Step("xgb", 7, 2.5, 10),
        Step("cnn", 10, 1.5, 10),
        Step("logistic", 4, 2, 5),
    )
    baseline = "baseline"
    stacked_features = ("habits", "hours")
    ensemble_methods = ("weighted", "rank", "greedy", "stack", "stack_features")

    article_models = {
        "xgb": "primetime.models.xgb_article:ArticleXgb",
        "cnn": "primetime.models.network_article:ArticleCnn",
        "cnn_lstm": "primetime.models.network_article:ArticleCnnLstm",
        "per_slot": "primetime.models.per_slot:ArticlePerSlot",
    }
    article_features = (
        *("slot_counts", "duration_split", "duration_start", "light"),
        *("totals", "titles", "node2vec"),
    )
    article_weights = {"xgb": 0.4, "cnn": 0.3, "cnn_lstm": 0.3}
    article_stack = ("per_slot", "slot_counts")

    def recognise(self, files: "Files") -> "Layout | None":
        from primetime.competition.detection.kktv import recognise_kktv

        return recognise_kktv(files)

    def simulate(self, folder: Path, size: int, layout: str, seed: int) -> None:
        from primetime.competition.simulator import EDITIONS, simulate

        if (edition := layout.lower()) not in EDITIONS:
            raise unknown("layout", layout, EDITIONS)
        options: dict[str, Any] = {"users": size, "layout": edition, "seed": seed}
        simulate(folder, **options, advance=progress.advance)

    def checks(self, task: Any, feature_sets: Sequence[str]) -> list["Check"]:
        from primetime.checks.labels import check_labels

        files, *others = super().checks(task, feature_sets)
        return [files, check_labels(task), *others]

    def run_sections(self, task: SlotTask, run: "Run") -> list["Section"]:
        from primetime.reports.sections.next_week import next_week
        from primetime.reports.sections.weaknesses import weaknesses

        return [next_week(task, run), weaknesses(task, run), *super().run_sections(task, run)]

    def explain(self, task: SlotTask, run: "Run", which: str) -> "Explanation":
        from primetime.reports.explain.slots import explain_user

        return explain_user(task, run, task.user_number(which))

    def schedule(self, task: SlotTask, run: "Run", rules: "Rules") -> "Schedule":
        from primetime.submissions.schedule import make_schedule

        return make_schedule(task, run, rules)
