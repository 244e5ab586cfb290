"""The kind `titles`: which titles will each user watch next?"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from primetime.competition.answers.titles import RankedTitles
from primetime.competition.folds import Sample
from primetime.competition.log.offer import all_titles
from primetime.competition.predictions import TitleScores
from primetime.competition.scoring.metrics import Array
from primetime.competition.tasks.titles import TitlesTask
from primetime.features.base import Features
from primetime.features.candidates.builder import TITLE
from primetime.features.engine.registry import OWN_DATA, builders_in
from primetime.features.engine.store import FeatureSet
from primetime.kinds.base import Details, Step
from primetime.kinds.horizon import HorizonKind
from primetime.models.cnn import Cnn
from primetime.models.cnn_lstm import CnnLstm
from primetime.models.lgbm import Lgbm
from primetime.models.repeat_or_popular import RepeatOrPopular
from primetime.models.training.unnamed_scores import adopt_unnamed_scores
from primetime.models.xgb import Xgb

if TYPE_CHECKING:
    from primetime.models.training.runs import Run
    from primetime.reports.explain.answers import AnswerExplanation
    from primetime.reports.html.parts import Section

_CANDIDATES = "candidates"
_SETS = (_CANDIDATES, "totals", *OWN_DATA)
_TREES = {
    **{"rounds": 200, "patience": 20, "learning_rate": 0.08, "max_depth": 4, "negatives": 3.0},
    **{"min_child_weight": 10.0, "subsample": 0.8, "colsample": 0.5, "l2": 50.0},
}
# Random splits keep trees from learning one week's hits by heart.
_EXTRA_TREES = {"extra_trees": True, "max_depth": 5, "learning_rate": 0.12, "rounds": 130}
_NETWORK = {"steps": 400, "learning_rate": 0.006, "weight_decay": 0.1, "units": 32}


def _set_up(model: Any, defaults: dict[str, Any], *more_sets: str) -> Any:
    space = {name: choices for name, choices in model.space.items() if name in defaults}
    return model.variant(features=(*more_sets, *_SETS), defaults=defaults, space=space)


class RankedCandidates(TitlesTask):
    """The titles task, with its candidates from the feature set of that name."""

    def candidates(self, sample: Sample) -> Array:
        if not len(sample.rows):
            return np.zeros((0, self.spec.candidates.count), np.int32)
        return FeatureSet(self, _CANDIDATES).of(sample, sample.period, [TITLE]).columns[TITLE]

    def block_predictions(
        self, block: Any, values: Array, built: Callable[[str], Features]
    ) -> TitleScores:
        codes = built(_CANDIDATES).columns[TITLE]
        titles = all_titles(block.side_tables, block.labels("item"))
        return TitleScores(block.ids, values, codes=codes, titles=titles).with_values(values)

    def adopts(self, home: Path) -> bool:
        return adopt_unnamed_scores(self, home)


class Titles(HorizonKind):
    """The parts of the kind `titles`."""

    name = "titles"
    task_class = RankedCandidates
    answer = RankedTitles()
    builders = {
        **builders_in("features", candidates="candidates.builder:Candidates"),
        **HorizonKind.builders,
    }
    models = {
        "lgbm": _set_up(Lgbm, _TREES | _EXTRA_TREES).variant(takes_fewer_outputs=True),
        "xgb": _set_up(Xgb, _TREES | {"max_depth": 6}).variant(takes_fewer_outputs=True),
        "cnn": _set_up(Cnn, _NETWORK, "slot_counts"),
        "cnn_lstm": _set_up(CnnLstm, _NETWORK, "slot_counts"),
        "baseline": RepeatOrPopular.variant(takes_fewer_outputs=True),
    }
    plan = (Step("lgbm", 25, 0, 10), Step("xgb", 15, 0, 10))
    quick_model = ("lgbm", {"rounds": 20, "learning_rate": 0.3}, (_CANDIDATES,))
    ensemble_methods = ("weighted", "rank", "greedy", "stack")

    def list_sections(self, task: TitlesTask, run: "Run") -> list["Section"]:
        from primetime.reports.sections.title_lists import title_lists

        return [title_lists(task, run)]

    def panels(self, task: TitlesTask, run: "Run") -> "Section":
        from primetime.reports.sections.answers import lists

        return lists(task, run)

    def explain(self, task: Any, run: "Run", which: str) -> "AnswerExplanation":
        from primetime.reports.explain.answers import explain_titles

        return explain_titles(task, run, task.user_number(which))

    def details(self) -> Details:
        from primetime.reports.explain.details import title_details

        return lambda task, run, asked, scores: title_details(
            task, run, asked, task.still_available(scores)
        )
