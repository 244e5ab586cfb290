"""The write-up's networks, on one fold of one cut: five folds of each would take hours."""

from benchmarks.cuts import FROZEN
from primetime.competition.scoring.metrics import pooled_auc
from primetime.kinds import load_task
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import Runner

CUT = FROZEN[0]
# With 1,024 rows a batch, this cut would give the optimiser two steps an epoch.
SHORTENED = {"cnn": {"epochs": 10, "batch_size": 32}, "cnn_lstm": {"epochs": 4, "batch_size": 32}}


def one_fold(model: str, preset: str | None) -> dict[str, float]:
    task = load_task(CUT.folder("run"))
    params = SHORTENED[model] if preset else {}
    config = RunConfig.of(task, model, preset=preset, params=params)
    outcome = Runner(task, config, config.name).run(task.splits[:1])
    truth = task.targets(task.splits[0].predicts["oof"])
    return {"fold": pooled_auc(truth, outcome.predictions["oof"].values)}
