"""Open the competition in a folder, whatever its kind."""

from functools import lru_cache
from pathlib import Path

from primetime.competition.spec import Spec, read_spec
from primetime.competition.task import Task
from primetime.runtime.code import digest_package
from primetime.runtime.errors import FatalError


def load_task(folder: Path, whole: bool = True) -> Task:
    """Read and check it, or take it from the cache. `whole` is as for `load_slots`."""
    if isinstance(spec := read_spec(folder), Spec):
        from primetime.competition.slots import load_slots

        return load_slots(folder, spec, whole)
    from primetime.competition.videos.task import load_videos

    return load_videos(folder, spec)


@lru_cache(maxsize=2)
def reopened(
    folder: str, code: str, fingerprint: str, rehearsal: bool, seed: int, folds: int
) -> Task:
    """The task at a `Task.address`, in a worker."""
    if code != digest_package():
        raise FatalError(
            "A worker has another version of Primetime's code than this command began with. "
            "Run it again; in a notebook, restart the kernel."
        )
    task = load_task(Path(folder)).with_folds(seed, folds)
    task = task.rehearsed() if rehearsal else task
    if task.fingerprint != fingerprint:
        raise FatalError(f"The files in {folder} changed while this command ran. Run it again.")
    return task
