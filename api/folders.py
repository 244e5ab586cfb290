"""Make, recognise and open competition folders."""

import shutil
import tempfile
from os import PathLike
from pathlib import Path
from typing import Literal

from primetime.competition import limits, simulator
from primetime.competition.layouts import write_spec
from primetime.competition.spec import SPEC_FILE, read_spec
from primetime.competition.task import Task, load_task
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.files import read_record

Location = str | PathLike[str]

_LAYOUTS: dict[str, Literal["ntu", "17.11"]] = {"ntu": "ntu", "17.11": "17.11"}
_FEWEST_USERS = 20


def as_path(location: Location) -> Path:
    return Path(location).expanduser()


def init(folder: Location) -> Path:
    """Recognise the files in `folder` and write its competition.toml. One that exists is kept."""
    path = as_path(folder) / SPEC_FILE
    if path.exists():
        read_spec(path.parent)
        progress.say(f"Kept {path}. Delete it to have the files recognised again.")
    else:
        progress.say(f"Recognised {write_spec(path.parent)}, and wrote {path}.")
    return path


def simulate(folder: Location, *, users: int = 2000, layout: str = "ntu", seed: int = 0) -> Path:
    """Fill a new or empty folder with simulated KKTV files, and the test users' answers.csv."""
    path = as_path(folder)
    if layout.lower() not in _LAYOUTS:
        raise unknown("layout", layout, _LAYOUTS)
    if not _FEWEST_USERS <= users <= limits.USERS or seed < 0:
        raise PrimetimeError(
            f"Expected {_FEWEST_USERS} to {limits.USERS:,} users, and a seed of 0 or more."
        )
    wanted = {"layout": layout.lower(), "users": users, "seed": seed}
    if (path / "simulation.json").exists() and wanted.items() <= read_record(
        path / "simulation.json"
    ).items():
        return path
    if path.exists() and (not path.is_dir() or any(path.glob("[!.]*"))):
        raise PrimetimeError(
            f"{path} is not empty. Simulate into a new folder, so that nothing is lost."
        )
    path.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path, prefix=".") as draft:
        with progress.step(f"Simulating {users:,} users", users):
            simulator.simulate(
                Path(draft),
                users=users,
                layout=_LAYOUTS[layout.lower()],
                seed=seed,
                advance=progress.advance,
            )
        for file in sorted(Path(draft).iterdir()):
            shutil.move(file, path)
    return path


def open_task(folder: Location) -> Task:
    """The checked competition, with a few lines on what was read, dropped and clipped."""
    path = as_path(folder)
    if not (path / SPEC_FILE).exists():
        init(path)
    task = load_task(path)
    for line in task.describe():
        progress.say(line)
    return task
