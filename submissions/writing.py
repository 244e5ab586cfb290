"""Write a run's test predictions in the sample's form, and record what made them."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from primetime.competition.folds import TEST
from primetime.competition.reading.finding import SUBMISSION
from primetime.competition.task import Task
from primetime.models.training.runs import Run
from primetime.runtime import progress
from primetime.runtime.digests import digest, digest_file
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_file, atomic_folder, read_record, write_record
from primetime.runtime.presence import locked
from primetime.submissions.destination import check_destination, check_replaceable, output_file
from primetime.submissions.records import RECORD, recorded


@dataclass(frozen=True)
class Submission:
    """A submission file that was written and checked.

    Attributes
    ----------
    path : Path
        The file.
    run : Run
        The run whose predictions it holds.
    score : float
        That run's validation score.
    users : int
        The number of users or videos in the file.
    unit : str
        The word for what `users` counts.
    record : Path
        The folder with a copy of the file, and the settings that made it.
    uploaded_to : str or None
        The Kaggle competition that it was uploaded to.
    public_score : float or None
        The score that Kaggle gave it.
    lost : dict of str to str
        The models that `api.run` had to go without, each with the reason.
    details : Path or None
        The list for people that was written beside it.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> submission = api.submit(folder, run="decay")
    >>> submission.run.name
    'decay'
    """

    path: Path
    run: Run
    users: int
    unit: str
    record: Path
    uploaded_to: str | None = None
    public_score: float | None = None
    lost: dict[str, str] = field(default_factory=dict)
    details: Path | None = None

    @property
    def score(self) -> float:
        return self.run.score


def check_submission_path(task: Task, path: Path) -> None:
    """Refuse a path that a submission must not be written to, before any model is fitted."""
    check_destination(task, path, (".csv",))
    if path.name != SUBMISSION and not _is_recorded(task, path):
        check_replaceable(path)


def write_submission(
    task: Task,
    run: Run,
    table: pl.DataFrame,
    finished: Sequence[Run],
    path: Path,
    lost: Mapping[str, str] | None = None,
) -> Submission:
    """Write the run's `submission_table` to `path`, check the file and record it.

    `finished` is every run that there was to choose from, and `lost` says why models are missing.
    """
    check_submission_path(task, path)
    with output_file(path, is_ours=True) as draft:
        table.write_csv(draft, float_precision=task.digits)
        _check(draft, table, task, run)
        record = _record(task, run, finished, draft, path, dict(lost or {}))
        keep_foreign_file(task, path)
    return Submission(
        path.absolute(), run, len(table), task.unit, record.absolute(), lost=dict(lost or {})
    )


def submission_table(task: Task, run: Run) -> pl.DataFrame:
    """Return the run's test predictions in the sample's form."""
    ids = task.submission_ids
    predicted = run.predictions(TEST).of(ids)
    held_out = run.predictions(task.validations[0])
    return task.for_predictions(predicted).submission(ids, predicted.at(ids), held_out)


def _is_recorded(task: Task, path: Path) -> bool:
    return path.exists() and digest_file(path) in {entry.digest for entry in recorded(task)}


def keep_foreign_file(task: Task, path: Path) -> None:
    """Preserve a submission.csv that the user wrote themselves, before it would be overwritten."""
    if path.name == SUBMISSION and path.exists() and not _is_recorded(task, path):
        kept = task.home / "submissions" / f"replaced-{digest_file(path)[:8]}.csv"
        with atomic_file(kept) as draft:
            shutil.copyfile(path, draft)
        progress.say(f"{path} was not written by Primetime, so a copy is kept as {kept}.")


def _check(draft: Path, table: pl.DataFrame, task: Task, run: Run) -> None:
    """Read the file back as a scorer would."""
    written = pl.read_csv(draft, infer_schema=False, glob=False)
    ids = table[task.id_column]
    faults = {
        "its header differs from the sample's": written.columns != table.columns,
        "its ids differ from the sample's": not written[task.id_column].equals(ids),
    }
    task.read_predictions(draft, task.submission_ids, "the test set")
    for fault, found in faults.items():
        if found:
            raise PrimetimeError(f"The submission of {run.name} was not written: {fault}.")


def _record(
    task: Task, run: Run, finished: Sequence[Run], draft: Path, path: Path, lost: dict[str, str]
) -> Path:
    """Record the submission and return its folder. The same file from one run is recorded once."""
    content = digest_file(draft)
    folder = task.home / "submissions" / f"{run.name}-{digest([content, run.digests])[:8]}"
    # Under another metric the same file has other scores, and those of then are kept.
    if any(entry.folder == folder and not entry.comparable for entry in recorded(task)):
        folder = folder.with_name(f"{folder.name}-{task.fingerprint[:8]}")
    made_it = [other for other in finished if other.name in (run.name, *run.origin.members)]
    with locked(folder):
        if not folder.exists():
            with atomic_folder(folder) as kept:
                shutil.copyfile(draft, kept / "submission.csv")
                record = {
                    "created": datetime.now(UTC).isoformat(timespec="seconds"),
                    "file": path.name,
                    "digest": content,
                    "fingerprint": task.fingerprint,
                    "simulated": task.simulated,
                    "run": run.name,
                    "scores": run.scores,
                    "made_by": {
                        r.name: {
                            "settings": r.origin.settings,
                            "details": r.origin.details,
                            "digests": r.digests,
                        }
                        for r in made_it
                    },
                    "finished_runs": {other.name: other.score for other in finished},
                }
                write_record(kept / RECORD, record | {"lost_models": lost}, durable=True)
        elif lost:
            write_record(
                folder / RECORD, read_record(folder / RECORD) | {"lost_models": lost}, True
            )
    return folder
