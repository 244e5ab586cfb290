"""Make, recognise and open competition folders."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Literal

from primetime.competition import limits
from primetime.competition.layouts import check_folder, write_spec
from primetime.competition.loading import load_task
from primetime.competition.spec import KINDS, SPEC_FILE, read_spec
from primetime.competition.task import HOME, Task
from primetime.runtime import plugins, progress
from primetime.runtime.cache import locked
from primetime.runtime.errors import PrimetimeError, disk_faults, unknown
from primetime.runtime.files import read_record, write_record
from primetime.runtime.presence import is_held, present

Location = str | PathLike[str]

_LAYOUTS: dict[str, Literal["ntu", "17.11"]] = {"ntu": "ntu", "17.11": "17.11"}
_FEWEST_USERS, _FEWEST_VIDEOS = 20, 100
_AT_WORK = "at-work"


def as_path(location: Location) -> Path:
    return Path(location).expanduser()


def as_paths(locations: Location | Sequence[Location]) -> list[Path]:
    return list(map(as_path, [locations] if isinstance(locations, str | PathLike) else locations))


def init(folder: Location) -> Path:
    """Recognise the files in `folder` and write its competition.toml. One that exists is kept."""
    path = as_path(folder) / SPEC_FILE
    if path.exists():
        read_spec(path.parent)
        progress.say(f"Kept {path}. Delete it to have the files recognised again.")
    else:
        with disk_faults():
            _recognise(path.parent, whole=True)
    return path.absolute()


def simulate(
    folder: Location, *, users: int = 2000, layout: str = "ntu", seed: int = 0, kind: str = "slots"
) -> Path:
    """Fill a new or empty folder with simulated files, and the test set's answers.csv.

    For the kinds about videos, `users` is the number of videos.
    """
    path, kind = as_path(folder), kind.strip().lower()
    if layout.lower() not in _LAYOUTS:
        raise unknown("layout", layout, _LAYOUTS)
    if kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    fewest, things = (_FEWEST_USERS, "users") if kind == "slots" else (_FEWEST_VIDEOS, "videos")
    if not fewest <= users <= limits.USERS or seed < 0:
        raise PrimetimeError(
            f"Expected {fewest} to {limits.USERS:,} {things}, and a seed of 0 or more."
        )
    wanted = {"layout": layout.lower() if kind == "slots" else kind, "users": users, "seed": seed}
    if (path / "simulation.json").exists() and wanted.items() <= read_record(
        path / "simulation.json"
    ).items():
        return path.absolute()
    if path.exists() and (not path.is_dir() or any(path.glob("[!.]*"))):
        raise PrimetimeError(
            f"{path} is not empty. Simulate into a new folder, so that nothing is lost."
        )
    path.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path, prefix=".") as draft:
        with progress.step(f"Simulating {users:,} {things}", users):
            if kind == "slots":
                from primetime.competition import simulator

                edition = _LAYOUTS[layout.lower()]
                simulator.simulate(
                    Path(draft), users=users, layout=edition, seed=seed, advance=progress.advance
                )
            else:
                _simulate_videos(Path(draft), kind, users, seed)
                write_record(Path(draft) / "simulation.json", wanted)
        for file in sorted(Path(draft).glob("[!.]*")):
            shutil.move(file, path)
    return path.absolute()


@contextmanager
def opened(folder: Location, scheduler: str | None = None, whole: bool = True) -> Iterator[Task]:
    """The checked competition for one command, with a few lines on what was read and dropped.

    `whole` is as for `load_task`.
    """
    path = as_path(folder)
    with disk_faults(), ExitStack() as held:
        if not (path / SPEC_FILE).exists():
            check_folder(path)
        held.enter_context(present(path / HOME / _AT_WORK))
        if scheduler:
            from primetime.runtime.cluster import connected

            held.enter_context(connected(scheduler.strip(), path / HOME / _AT_WORK))
        if not (path / SPEC_FILE).exists():
            _recognise(path, whole)
        plugins.forget()
        task = load_task(path, whole)
        for line in task.describe(scored=whole):
            progress.say(line)
        yield task


def clean(folder: Location) -> int:
    """Delete the cache and the logs, and return their bytes. Runs, studies and submissions stay."""
    home = as_path(folder) / HOME
    if not home.is_dir():
        if (home.parent / SPEC_FILE).exists():
            return 0
        raise PrimetimeError(f"{home.parent} is not a competition's folder: it has no {SPEC_FILE}.")
    with disk_faults(), locked(home / _AT_WORK):
        if any(map(is_held, (home / _AT_WORK).glob("*.lock"))):
            raise PrimetimeError(f"Another command is at work in {home.parent}. Let it end first.")
        doomed = [path for name in ("cache", "logs", _AT_WORK) for path in (home / name).glob("*")]
        files = (file for path in doomed for file in [path, *path.rglob("*")] if file.is_file())
        freed = sum(file.stat().st_size for file in files)
        for path in doomed:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return freed


def _simulate_videos(folder: Path, kind: str, videos: int, seed: int) -> None:
    from primetime.competition.simulator.videos import FILE, simulate_videos
    from primetime.competition.videos.task import VideoTask

    simulate_videos(folder, kind, videos, seed)
    (folder / SPEC_FILE).write_text(f'kind = "{kind}"\nvideos = ["{FILE}"]\n', encoding="utf-8")
    task = load_task(folder)
    assert isinstance(task, VideoTask)
    task.answers().write_csv(folder / "answers.csv")


def _recognise(folder: Path, whole: bool) -> None:
    progress.say(f"Recognised {write_spec(folder, whole)}, and wrote {folder / SPEC_FILE}.")
