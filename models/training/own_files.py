"""Record the user's own builder and model files with a run, and find them after a move."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from primetime.competition.task import HOME, Task
from primetime.models.training.runs import Run
from primetime.runtime.code import own_modules
from primetime.runtime.digests import digest, digest_file
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.user_code import plugins
from primetime.runtime.user_code.side_files import side_files


def noted(task: Task, references: Sequence[str]) -> dict[str, list[str]]:
    """Return the path and digests of each user's file.

    A path inside the folder is relative to it.
    """
    folder, found = task.folder.resolve(), {}
    for file in map(Path, filter(plugins.is_file, references)):
        place = file.relative_to(folder) if file.is_relative_to(folder) else file
        found[str(file)] = [place.as_posix(), digest_file(file), _own_code(file)]
    return found


def described(references: Sequence[str]) -> dict[str, str]:
    """Return each notebook idea's own description, or else where its source can be read."""
    found = {}
    for file in map(Path, filter(plugins.is_idea, references)):
        first = file.read_text("utf-8").partition("\n")[0]
        found[str(file)] = first[2:] if first.startswith("# ") else f"{HOME}/ideas/{file.name}"
    return found


@contextmanager
def copies(task: Task, references: Sequence[str]) -> Iterator[dict[str, Path]]:
    """Yield folders with copies of the user's code, by the place that each has in a run.

    With them, a run still predicts after an edit. Code that reads files of its own is not copied,
    since it might not find them from there.
    """
    with tempfile.TemporaryDirectory(dir=task.cache.root) as scratch:
        folders = {}
        for reference in filter(plugins.is_file, references):
            file = Path(reference)
            modules = own_modules(file)
            is_beside = all(module.is_relative_to(file.parent) for module in modules)
            if plugins.is_idea(reference) or not is_beside or side_files(file, task.folder):
                continue
            folder = folders[_copy_folder(reference)] = Path(scratch) / digest(reference)
            for module in modules:
                copy = folder / module.relative_to(file.parent)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(module, copy)
        yield folders


def _copy_folder(reference: str) -> str:
    return f"code/{digest(reference)[:8]}"


def located(task: Task, run: Run, references: Sequence[str], unchanged: bool) -> list[str]:
    """Return the references with each of the user's files at its current location.

    For a file that is gone, or has changed although it must be `unchanged`, that is the run's copy.
    """

    def locate(reference: str) -> str:
        place, *digests = run.origin.details["files"][reference]
        file = (task.folder / place).resolve()
        if not file.is_file() or (unchanged and not _is_unchanged(file, digests)):
            copy = run.folder / _copy_folder(reference) / file.name
            if copy.is_file() and _is_unchanged(copy, digests):
                return str(copy.resolve())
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
