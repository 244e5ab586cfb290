"""Keep output away from the input files, and from all that Primetime did not write."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from primetime.competition.reading.finding import SUBMISSION, SUBMISSION_STEM, matching
from primetime.competition.spec import SPEC_FILE
from primetime.competition.task import HOME, Task
from primetime.competition.videos.collected import COLLECTED
from primetime.runtime.digests import digest_file
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_file


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    """Refuse a path that does not end in one of these suffixes."""
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise PrimetimeError(
            f"Cannot write {path}. Name a file that ends in {' or '.join(suffixes)}."
        )


def check_destination(task: Task, path: Path, suffixes: Sequence[str], flag: str = "--out") -> None:
    """Refuse a path that is an input, or that a glob in the spec would make one."""
    check_suffix(path, suffixes)
    real, folder = path.resolve(), task.folder.resolve()
    patterns = [*task.spec.inputs, "answers.csv"] if task.simulated else task.spec.inputs
    for pattern in patterns:
        wanted = os.path.normpath(Path(glob.escape(str(folder))) / Path(pattern).expanduser())
        would_match = real.match(wanted) and not real.name.startswith(SUBMISSION_STEM)
        if would_match or (real.exists() and any(map(real.samefile, matching(folder, pattern)))):
            raise PrimetimeError(
                f'{path} is among the input files ("{pattern}"). Choose another {flag}.'
            )


def check_details_path(task: Task, path: Path, flag: str) -> None:
    """Refuse a path that a list for people must not be written to, before it is worked out."""
    check_destination(task, path, (".csv", ".parquet"), flag)
    if path.name.lower() == SUBMISSION:
        raise PrimetimeError(f"{path} would pass for a submission. Choose another {flag}.")
    check_replaceable(path)


@contextmanager
def output_file(path: Path, is_ours: bool = False) -> Iterator[Path]:
    """Yield a draft that becomes `path`, but never overwrite one of the competition's own files.

    Primetime knows its earlier output there by its content. `is_ours` vouches for the old file.
    """
    with atomic_file(path) as draft:
        yield draft
        if marks := _marks(path):
            content = digest_file(draft)
            if not is_ours and path.exists() and digest_file(path) != content:
                check_replaceable(path)
            marks.mkdir(parents=True, exist_ok=True)
            (marks / content).touch()


def check_replaceable(path: Path) -> None:
    """Refuse a file inside a competition's folder that Primetime did not write as it is."""
    if path.exists() and (marks := _marks(path)) and not (marks / digest_file(path)).exists():
        raise PrimetimeError(
            f"{path} is in a competition's folder, and Primetime did not write it, or it was "
            "changed since. Choose another name, or delete the file first."
        )


def _marks(path: Path) -> Path | None:
    """Return where the competition that holds `path` lists its output, if there is one."""
    places = (*path.resolve().parents, *path.parent.resolve().parents, path.parent.resolve())
    held = (p for p in places if (p / SPEC_FILE).exists() or (p / COLLECTED).exists())
    return next((place / HOME / "written" for place in held), None)
