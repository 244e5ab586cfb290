"""A kind of competition that Primetime does not know: will a user be back on Mondays?"""

import polars as pl

from primetime.competition.folds import Sample
from primetime.competition.scoring.metrics import AUC
from primetime.competition.scoring.objectives import Objective
from primetime.competition.tasks.log_task import LogTask
from primetime.kinds.base import Step
from primetime.kinds.log import LogKind
from primetime.models.lgbm import Lgbm
from primetime.models.linear import Ridge


class MondayTask(LogTask):
    metric, objective = AUC, Objective("binary", (0, 1))

    def targets(self, sample):
        week = self.history(Sample(sample.period + 1, sample.rows)).counts[:, -1]
        monday = -self.calendar.cutoff.weekday() % 7
        return week.reshape(len(week), 7, -1)[:, monday].any(axis=1, keepdims=True).astype("u1")

    def table(self, ids, values):
        return pl.DataFrame({self.id_column: ids, "monday": values[:, 0]})

    def read_table(self, path, ids, whose):
        found = pl.read_csv(path, schema_overrides={self.id_column: pl.String})
        return ids.replace_strict(found[self.id_column], found["monday"]).to_numpy()[:, None]


class Monday(LogKind):
    name = "monday"
    task_class = MondayTask
    models = {
        "lgbm": Lgbm.variant(defaults={**Lgbm.defaults, "min_child_weight": 1.0}),
        "ridge": Ridge,
    }
    plan = (Step("lgbm", 1, 1, 1), Step("ridge", 1, 1, 1))
    baseline = "ridge"
