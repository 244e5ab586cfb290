"""The kinds `binary` and `regression`: one answer for each user, such as who leaves."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl

from primetime.competition.answers.base import Answer, Scored
from primetime.competition.answers.one_value import Number, YesOrNo
from primetime.competition.log.history import History
from primetime.competition.scoring.metrics import Array
from primetime.competition.spec import SPEC_FILE, read_keys
from primetime.competition.task import Task
from primetime.competition.tasks.listed import ListedTask
from primetime.competition.tasks.newer_rows import read_newer_rows, write_newer_rows
from primetime.competition.tasks.one_answer import OneAnswerTask
from primetime.features.engine.registry import OWN_DATA, builders_in, lacking
from primetime.kinds.base import Needs, Request, Step
from primetime.kinds.horizon import HorizonKind
from primetime.models.cnn import Cnn
from primetime.models.cnn_lstm import CnnLstm
from primetime.models.glm import Glm
from primetime.models.lgbm import Lgbm
from primetime.models.one_feature import OneFeature
from primetime.models.taste import Taste
from primetime.models.xgb import Xgb
from primetime.runtime import progress

if TYPE_CHECKING:
    from primetime.models.training.runs import Run
    from primetime.reports.html.parts import Section

_SETS = ("activity", "past_target", *OWN_DATA)
_TREE_SETS = (*_SETS, "tastes")
# A fit draws at most this many of a labels file's rows.
_FIT_ROWS = 150_000
_TREES = {
    **{"rounds": 600, "patience": 30, "learning_rate": 0.06, "max_depth": 4, "half_life": 0.6},
    **{"min_child_weight": 20.0, "subsample": 0.6, "colsample": 0.3, "l2": 50.0},
    **{"refit_rows": 20_000, "fit_rows": _FIT_ROWS},
}
_TREE_SPACE = {
    **{name: Lgbm.space[name] for name in _TREES if name in Lgbm.space},
    "learning_rate": (0.02, 0.2, "log"),
    "max_depth": (2, 8),
    "half_life": (0.0, 2.0),
}
_NETWORK = {"steps": 600, "learning_rate": 0.004, "weight_decay": 0.3, "units": 32}
_NETWORK |= {"fit_rows": _FIT_ROWS}
_NETWORK_SPACE = {n: Cnn.space[n] for n in _NETWORK if n in Cnn.space} | {"steps": (200, 3000, 200)}
# Random thresholds make smoother trees, which err differently from XGBoost's.
_EXTRA_TREES = {**_TREES, "learning_rate": 0.07, "extra_trees": True}
_MODELS = {
    "lgbm": Lgbm.variant(features=_TREE_SETS, defaults=_EXTRA_TREES, space=_TREE_SPACE),
    "xgb": Xgb.variant(features=_TREE_SETS, defaults=_TREES, space=_TREE_SPACE),
    **{
        name: model.variant(
            features=("slot_counts", *_SETS), defaults=_NETWORK, space=_NETWORK_SPACE
        )
        for name, model in {"cnn": Cnn, "cnn_lstm": CnnLstm}.items()
    },
    "linear": Glm.variant(features=_SETS, defaults={**Glm.defaults, "fit_rows": _FIT_ROWS}),
    "taste": Taste,
    "walks": Taste.variant(features=("tastes", "deepwalk")),
}


class _OneAnswer(HorizonKind):
    """What the two kinds share."""

    task_class = OneAnswerTask
    builders = {**HorizonKind.builders} | builders_in(
        "features",
        past_target="PastTarget",
        tastes="Tastes",
        memories="running.memories:Memories",
        row_columns="side_tables:RowColumns",
        pairs="running.pairs:Pairs",
        item_history="ItemHistory",
        item_table="side_tables:ItemTable",
    )
    plan: ClassVar[tuple[Step, ...]] = (
        Step("lgbm", 6, 0, 200),
        Step("cnn", 20, 0, 100),
        Step("xgb", 6, 0, 200),
        Step("taste", 4, 0, 50),
        Step("walks", 20, 0, 50),
        Step("linear", 4, 0, 100),
    )
    stacked_features = ("activity",)
    quick_model = (
        "lgbm",
        {"rounds": 40, "learning_rate": 0.2},
        ("activity", "past_target", "memories", "pairs"),
    )

    def plan_for(self, task: Task) -> list[Step]:
        has_tastes = "tastes" not in task.unusual_sets and not lacking(task, "tastes")
        users = task.groups(task.everyone(0).rows)
        # DeepWalk reads a user's whole history again for each of their rows.
        suits = {"taste": has_tastes, "walks": has_tastes and len(np.unique(users)) == len(users)}
        return [step for step in super().plan_for(task) if suits.get(step.model, True)]

    def load(self, folder: Path) -> Task:
        is_listed = OneAnswerTask.read_keys(self, folder).lists_rows
        return (ListedTask if is_listed else OneAnswerTask).load(self, folder)

    def simulate(self, folder: Path, size: int, layout: str, seed: int) -> None:
        from primetime.competition.simulator.listed import simulate_rows

        if layout.lower() == "rows" and self.name in ("binary", "regression"):
            simulate_rows(folder, self.name, size, seed, progress.advance)
        else:
            super().simulate(folder, size, layout, seed)

    def write_inference_data(
        self, task: Any, request: Request, needs: Needs, folder: Path
    ) -> pl.Series:
        if task.spec.lists_rows:
            return write_newer_rows(task, request.files, request.cutoff, folder)
        return super().write_inference_data(task, request, needs, folder)

    def read_inference_data(self, task: Any, folder: Path) -> tuple[History, pl.Series]:
        if task.spec.lists_rows:
            return read_newer_rows(task, folder)
        return super().read_inference_data(task, folder)

    def score(self, submission: Path, answers: Path, metric: str | None) -> Scored | None:
        """Score with the keys, such as `positive`, of a competition.toml beside either file."""
        for folder in (submission.parent, answers.parent):
            if (folder / SPEC_FILE).exists() and read_keys(folder)["kind"] == self.name:
                answer = self.answer.given(self.task_class.read_keys(self, folder))
                return answer.score(submission, answers, metric)
        return super().score(submission, answers, metric)

    def forecasts(
        self, task: OneAnswerTask, run: "Run", data: Any, ids: pl.Series, values: Array
    ) -> pl.DataFrame:
        table = task.submission(ids, values, run.predictions(task.validations[0]))
        return table.with_columns(task.keys(ids))


class Binary(_OneAnswer):
    """The parts of the kind `binary`."""

    name = "binary"
    answer: ClassVar[Answer] = YesOrNo()
    models = {**_MODELS, "baseline": OneFeature}
    ensemble_methods: ClassVar[tuple[str, ...]] = (
        "weighted",
        "rank",
        "greedy",
        "stack",
        "stack_features",
    )

    def list_sections(self, task: OneAnswerTask, run: "Run") -> list["Section"]:
        from primetime.reports.sections.top_list import likeliest

        return [likeliest(task, run)]

    def panels(self, task: OneAnswerTask, run: "Run") -> "Section":
        from primetime.reports.sections.answers import chances

        return chances(task, run)


class Regression(_OneAnswer):
    """The parts of the kind `regression`."""

    name = "regression"
    answer = Number()
    models = {
        **_MODELS,
        "baseline": OneFeature.variant(columns=("past_target.last", "activity.days_0_to_28")),
    }
    ensemble_methods = ("weighted", "greedy", "stack", "stack_features")

    def list_sections(self, task: OneAnswerTask, run: "Run") -> list["Section"]:
        from primetime.reports.sections.top_list import highest

        return [highest(task, run)]

    def panels(self, task: OneAnswerTask, run: "Run") -> "Section":
        from primetime.reports.sections.answers import amounts

        return amounts(task, run)
