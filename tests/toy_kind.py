"""A kind of competition that Primetime does not know: will a user be back on Mondays?"""

from primetime.competition.answers.one_value import YesOrNo
from primetime.competition.folds import Sample
from primetime.competition.tasks.log_task import LogTask
from primetime.kinds.base import Step
from primetime.kinds.log import LogKind
from primetime.models.lgbm import Lgbm
from primetime.models.linear import Ridge


class MondayTask(LogTask):
    def values(self, sample):
        week = self.history(Sample(sample.period + 1, sample.rows)).counts[:, -1]
        monday = -self.calendar.cutoff.weekday() % 7
        return week.reshape(len(week), 7, -1)[:, monday].any(axis=1, keepdims=True)


class Monday(LogKind):
    name = "monday"
    task_class = MondayTask
    answer = YesOrNo()
    models = {
        "lgbm": Lgbm.variant(defaults={**Lgbm.defaults, "min_child_weight": 1.0}),
        "ridge": Ridge,
    }
    plan = (Step("lgbm", 1, 1, 1), Step("ridge", 1, 1, 1))
    baseline = "ridge"
