"""Which run's predictions the folder's submission.csv holds, to describe that one or to say so."""

from primetime.competition.reading.finding import SUBMISSION
from primetime.competition.task import Task
from primetime.models.training.finding import all_runs
from primetime.models.training.runs import Run
from primetime.runtime.digests import digest_file
from primetime.runtime.files import read_record
from primetime.submissions.records import RECORD, recorded


def submitted_run(task: Task) -> Run | None:
    """Return the run that submission.csv was written from, if it is one of today's runs."""
    if not (file := task.folder / SUBMISSION).is_file():
        return None
    content, runs = digest_file(file), {run.name: run for run in all_runs(task)}
    for entry in recorded(task)[::-1]:
        if entry.digest == content and (run := runs.get(entry.run)):
            made_by = read_record(entry.folder / RECORD)["made_by"]
            if made_by[run.name]["digests"] == run.digests:
                return run
    return None


def whose_predictions(task: Task, run: Run, submitted: Run | None) -> str:
    """Return a sentence on whether the run's predictions are those in submission.csv."""
    start = f"These are the predictions of {run.name}"
    if submitted and submitted.name == run.name:
        return f"{start}, which {SUBMISSION} holds."
    if submitted:
        return f"{start}, not those in {SUBMISSION}, which holds {submitted.name}."
    if (task.folder / SUBMISSION).exists():
        return (
            f"{start}, not those in {SUBMISSION}, which is from other data or was changed since. "
            "`primetime submit DIR` writes it anew."
        )
    return f"{start}. There is no {SUBMISSION} yet: `primetime submit DIR` writes it."
