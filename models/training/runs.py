"""A finished run, as it is stored in .primetime/runs/FINGERPRINT/NAME/."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from primetime.competition.folds import BACKTEST, OOF
from primetime.competition.predictions import Predictions
from primetime.competition.task import Task
from primetime.models.training.summary import settings_of
from primetime.runtime import display
from primetime.runtime.digests import digest, digest_file
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.files import read_record

BLEND = "blend"
RECORD = "run.json"
# Beside runs of an older form: their task's settings, and what each of their outputs stands for.
ADOPTED = ".adopted"


@dataclass(frozen=True)
class Origin:
    """A record of how a run was made. `kind` is "model", "added" or "ensemble".

    `settings` is what the user chose, and owns the name. `inputs` holds digests of all that the
    result depends on. `members` names the runs in an ensemble.
    """

    kind: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    members: list[str]
    seconds: float
    details: dict[str, Any]


@dataclass(frozen=True)
class Run:
    """The stored predictions and scores of a model or an ensemble.

    Attributes
    ----------
    name : str
        The run's name on the leaderboard.
    score : float
        The validation score that ranks the run.
    folder : Path
        Where the run is stored.
    origin : Origin
        How it was made: its `settings`, and an ensemble's `members`.
    fingerprint : str
        A digest of the data and the folds.
    metric : str
        The metric's name.
    scores : dict of str to float
        Each validation score, such as "oof" and "backtest". The first is `score`.
    resampled : list of float
        The score on each bootstrap sample, for the leaderboard's intervals.
    digests : dict of str to str
        Digests of the stored files, by which damage is noticed.
    created : str
        When the run was made.
    models : str
        A digest of its saved models.
    also : dict of str to float
        Further figures, beside the metric.
    id_type : str
        The name of the Polars type that the ids came in.
    metric_key : str
        The metric's name, and for a metric of your own a digest of its code.
    whole_history : bool
        Whether `predict` gives its models the whole history. In format 1 they get a window.
    task_settings : dict
        The competition's defaults that it was made with, such as how candidate titles are chosen.
    task_now, task_then : Task or None
        If it was made under another metric, or scored on more users: today's competition, and the
        one of that time. Its scores are then today's.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> run.predictions("test").values.shape[1]  # one column for each slot
    28
    """

    name: str
    folder: Path
    origin: Origin
    fingerprint: str
    metric: str
    scores: dict[str, float]
    resampled: list[float]
    digests: dict[str, str]
    created: str
    models: str
    also: dict[str, float]
    id_type: str = "String"
    metric_key: str = ""
    whole_history: bool = False
    task_settings: dict[str, Any] = field(default_factory=dict)
    task_now: Task | None = field(default=None, compare=False)
    task_then: Task | None = field(default=None, compare=False)

    @property
    def score(self) -> float:
        return next(iter(self.scores.values()))

    @property
    def seed(self) -> int:
        """Return the seed that the run was made with, which may not be today's."""
        stored = (
            int(path.name.removeprefix("seed-")) for path in self.folder.glob("models/seed-*")
        )
        return int(self.origin.details.get("seed", min(stored, default=0)))

    @property
    def feature_sets(self) -> list[str]:
        """Return the names and files of the feature sets that it was made with."""
        details = self.origin.details
        return list(details.get("recipe", details).get("features", ()))

    def __repr__(self) -> str:
        return f"Run({self.name!r}, score={self.score:.4f})"

    def _repr_html_(self) -> str:
        scores = {f"{output} {self.metric}": f"{s:.4f}" for output, s in self.scores.items()}
        facts = scores | settings_of(self.origin.settings, self.origin.details)
        return display.as_html([("run", self.name), *facts.items()], numbers=False)

    def is_whole(self, models: bool = False) -> bool:
        if models and models_digest(self.folder) != self.models:
            return False
        files = {self.folder / f"{output}.parquet": kept for output, kept in self.digests.items()}
        return all(file.exists() and digest_file(file) == kept for file, kept in files.items())

    def check_models(self) -> None:
        if not self.is_whole(models=True):
            raise PrimetimeError(
                f"The run in {self.folder} is damaged. The command that made it makes it again."
            )

    def predictions(self, output: str) -> Predictions:
        """Return the predictions of one output: "oof", "test" or "backtest".

        A backtest exists only where the labels come from the events.
        """
        # Where answers come from the log, the backtest is the only validation.
        output = BACKTEST if output == OOF and OOF not in self.digests else output
        if output not in self.digests:
            raise unknown("output", output, self.digests)
        if not self.is_whole():
            raise PrimetimeError(
                f"The run in {self.folder} is damaged. Make it again, or delete it."
            )
        stored = Predictions.load(self.folder / f"{output}.parquet")
        if (named := self.folder.parent / ADOPTED / f"{output}.parquet").exists():
            stored = Predictions.load(named).of(stored.ids).with_values(stored.values)
        if self.task_now and self.task_then:
            stored = replace(stored, values=self.task_now.converted(stored.values, self.task_then))
        return replace(stored, id_type=self.id_type)


def checked_name(name: str) -> str:
    """Return the name if it is safe as a folder's name, even on a file system that ignores case."""
    if not re.fullmatch(r"\w[\w.+-]{0,79}", name):
        raise PrimetimeError(f'The name "{name}" cannot be used. Use letters, digits, "-" and "_".')
    return name.lower()


def read_run(folder: Path) -> Run:
    """Return the run that is stored in this folder."""
    record = read_record(folder / RECORD)
    if (adopted := folder.parent / ADOPTED / RECORD).exists():
        record["task_settings"] = read_record(adopted)["task_settings"]
    return Run(folder.name, folder.absolute(), Origin(**record.pop("origin")), **record)


def models_digest(folder: Path) -> str:
    """Return a digest of a run's saved models and states."""
    files = (file for file in folder.glob("*/**/[!.]*") if file.is_file())
    return digest({file.relative_to(folder).as_posix(): digest_file(file) for file in files})
