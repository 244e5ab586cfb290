"""Record the user's own builder and model files with a run, and find them after a move."""

from collections.abc import Sequence
from pathlib import Path

from primetime.competition.task import Task
from primetime.models.training.runs import Run
from primetime.runtime import plugins
from primetime.runtime.code import own_modules
from primetime.runtime.digests import digest, digest_file
from primetime.runtime.errors import PrimetimeError


def noted(task: Task, references: Sequence[str]) -> dict[str, list[str]]:
    """Return the path and digests of each user's file.

    A path inside the folder is relative to it.
    """
    folder, found = task.folder.resolve(), {}
    for file in map(Path, filter(plugins.is_file, references)):
        place = file.relative_to(folder) if file.is_relative_to(folder) else file
        found[str(file)] = [place.as_posix(), digest_file(file), _own_code(file)]
    return found


def located(task: Task, run: Run, references: Sequence[str], unchanged: bool) -> list[str]:
    """Return the references with each of the user's files at its current location."""

    def locate(reference: str) -> str:
        place, *digests = run.origin.details["files"][reference]
        file = (task.folder / place).resolve()
        if not file.is_file() or (unchanged and not _is_unchanged(file, digests)):
            raise PrimetimeError(
                f"{run.name} was made with {file}, which has changed or is gone. Put it back, "
                "or make the run again."
            )
        return str(file)

    return [locate(name) if plugins.is_file(name) else name for name in references]


def _is_unchanged(file: Path, digests: list[str]) -> bool:
    """Return whether the file matches the last of `digests`. Older runs store only one digest."""
    return digests[-1] in (_own_code(file), digest_file(file))


def _own_code(file: Path) -> str:
    return digest(sorted(source.digest for source in own_modules(file).values()))
