"""The recorded submissions, and the public scores that they got."""

from dataclasses import dataclass
from math import inf, isfinite
from pathlib import Path

from primetime.competition.task import Task
from primetime.models.training.finding import homes_of
from primetime.runtime import progress
from primetime.runtime.digests import digest_file
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record
from primetime.runtime.presence import locked

RECORD = "submission.json"


@dataclass(frozen=True)
class Recorded:
    """The record that is kept of a submission.

    Attributes
    ----------
    folder : Path
        The folder with a copy of the file, and the settings that made it.
    run : str
        The name of the run that was submitted.
    created : str
        When the file was written.
    digest : str
        A digest of the file's content.
    score : float
        The run's validation score.
    public_score : float or None
        The score on the public leaderboard, if it was recorded.
    comparable : bool
        Whether `score` is of today's data, folds and metric.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> submission = api.submit(folder, run="decay")
    >>> api.record(folder, 0.81).run
    'decay'
    """

    folder: Path
    run: str
    created: str
    digest: str
    score: float
    public_score: float | None
    comparable: bool = True


def recorded(task: Task) -> list[Recorded]:
    """Return all recorded submissions, on any data and folds, oldest first."""
    found, today = [], {home.name for home, then in homes_of(task).items() if not then}
    for file in (task.home / "submissions").glob(f"[!.]*/{RECORD}"):
        metadata = read_record(file)
        own = (
            metadata["run"],
            metadata["created"],
            metadata["digest"],
            next(iter(metadata["scores"].values())),
        )
        comparable = metadata["fingerprint"] in today
        found.append(Recorded(file.parent, *own, metadata.get("public_score"), comparable))
    return sorted(found, key=lambda entry: (entry.created, entry.run))


def record_public_score(task: Task, file: Path, score: float) -> Recorded:
    """Store a submission's public score. The file is matched by content, so it may be renamed."""
    if not file.is_file():
        raise PrimetimeError(f"{file} does not exist. `primetime submit` writes a submission.")
    content = digest_file(file)
    matches = [entry for entry in recorded(task) if entry.digest == content]
    if not matches:
        raise PrimetimeError(
            f"{file} is not a file that `primetime submit` wrote, or it was changed since. "
            f"{task.home / 'submissions'} has a copy of each: name the right one with --file."
        )
    latest = sorted(matches, key=lambda entry: entry.comparable)[-1]
    low, high = task.metric.score_bounds if latest.comparable else (-inf, inf)
    if not (isfinite(score) and low <= score <= high):
        raise PrimetimeError(f"The score is {score:g}. Expected {low:g} to {high:g}.")
    if not latest.comparable:
        progress.say(
            f"{file.name} was made with other data, other folds or another metric. Its validation "
            "score is of that time, and the report does not compare it with today's."
        )
    with locked(folder := latest.folder):
        write_record(
            folder / RECORD, read_record(folder / RECORD) | {"public_score": score}, durable=True
        )
    return next(entry for entry in recorded(task) if entry.folder == folder)
