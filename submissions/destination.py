"""Keep output away from the input files."""

import glob
from collections.abc import Sequence
from pathlib import Path

from primetime.competition.reading.tables import SUBMISSION
from primetime.competition.task import Task
from primetime.runtime.errors import PrimetimeError


def check_destination(task: Task, path: Path, suffixes: Sequence[str]) -> None:
    """Refuse a path that is an input, or that a glob in the spec would make one."""
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise PrimetimeError(
            f"Cannot write {path}. Name a file that ends in {' or '.join(suffixes)}."
        )
    spec, real = task.spec, path.resolve()
    patterns = [
        *spec.events,
        *spec.history,
        *spec.labels,
        *spec.target_events,
        *filter(None, [spec.sample]),
    ]
    for pattern in patterns + ["answers.csv"] * task.simulated:
        named = (task.folder / Path(pattern).expanduser()).resolve()
        globbed = real.name != SUBMISSION and real.match(
            str(Path(glob.escape(str(task.folder.resolve()))) / pattern)
        )
        if real == named or globbed or (real.exists() and named.exists() and real.samefile(named)):
            raise PrimetimeError(
                f'{path} is among the input files ("{pattern}"). Choose another --out.'
            )
