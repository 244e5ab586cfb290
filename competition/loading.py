"""Open a command's task again, in a worker process."""

from functools import lru_cache
from pathlib import Path

from primetime.competition.kind import kind_at
from primetime.competition.task import Task
from primetime.runtime.code import digest_package
from primetime.runtime.errors import FatalError
from primetime.runtime.jobs.executor import AFTER_A_COMMAND


@lru_cache(maxsize=2)
def reopened(
    kind: str, folder: str, code: str, fingerprint: str, for_tuning: bool, seed: int, folds: int
) -> Task:
    """Load the task at a `Task.address` again, and stop if its code or files have changed."""
    if code != digest_package():
        raise FatalError(
            "A worker has another version of Primetime's code than this command began with. "
            "Run it again; in a notebook, restart the kernel."
        )
    task: Task = kind_at(kind).load(Path(folder)).with_folds(seed, folds)
    task = task.tuning_split() if for_tuning else task
    if task.fingerprint != fingerprint:
        raise FatalError(f"The files in {folder} changed while this command ran. Run it again.")
    return task


AFTER_A_COMMAND.append(reopened.cache_clear)
