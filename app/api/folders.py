"""Make, recognise and open competition folders."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from primetime.api.frames import Table, write_competition
from primetime.competition import limits
from primetime.competition.detection.drafts import (
    check_picked,
    has_choices,
    picked_files,
    spec_text,
)
from primetime.competition.detection.guessing import Proposal
from primetime.competition.detection.layouts import Files, check_folder
from primetime.competition.detection.listed import listed_rows
from primetime.competition.detection.plain_log import plain_log
from primetime.competition.log.store import OPTIONAL
from primetime.competition.spec import READING_KEYS, SPEC_FILE, Common, read_keys, read_spec
from primetime.competition.task import HOME, Task, cache_of
from primetime.kinds import KINDS, kind_named, kind_of
from primetime.kinds.base import Kind
from primetime.runtime import disk, progress
from primetime.runtime.errors import PrimetimeError, disk_faults
from primetime.runtime.files import atomic_file, read_record, write_record
from primetime.runtime.presence import AT_WORK, is_held, locked, present
from primetime.runtime.user_code import plugins

Location = str | PathLike[str]

_SIMULATION = "simulation.json"
# The summary of each folder's data that this process last printed.
_described: dict[Path, list[str]] = {}


def as_path(location: Location) -> Path:
    return Path(location).expanduser()


def as_paths(locations: Location | Sequence[Location]) -> list[Path]:
    return list(map(as_path, [locations] if isinstance(locations, str | PathLike) else locations))


def init(
    folder: Location,
    *,
    events: Table | Sequence[Table] | None = None,
    labels: Table | None = None,
    test: Table | None = None,
    sample: Table | None = None,
    tables: Mapping[str, Table] | None = None,
    logs: Mapping[str, Table | Sequence[Table] | Mapping[str, Any]] | None = None,
    rows: Mapping[str, str] | None = None,
    **keys: Any,
) -> Path:
    """Write a folder's competition.toml, for the frames given or for the files that are there.

    Frames are written into the folder as Parquet files. Without any data or keys, the files are
    recognised, and a competition.toml that exists is checked and kept. The other functions do that
    themselves when needed. Where several files or columns could be right, it lists them in
    competition.toml and stops, as do the other functions until one is picked.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    events : frame, path or list of them, optional
        The log of events, as a Polars or pandas frame or as a file.
    labels : frame or path, optional
        The train users' answers. Without them, answers come from the log.
    test : frame or path, optional
        The rows to predict, with the labels' columns but for the answer.
    sample : frame or path, optional
        The sample submission, which lists the test users.
    tables : dict, optional
        Side tables, as {"users": frame, "titles": frame}.
    logs : dict, optional
        Further logs, as {"payments": frame}, or with their own keys as
        {"payments": {"events": frame, "columns": {"time": "paid_at"}}}.
    rows : dict, optional
        The columns of `labels` and `test` that hold a row's "id", "answer", "cutoff" and "item".
    **keys
        Any other key of competition.toml, such as `kind`, `cutoff`, `columns` or `videos`.

    Returns
    -------
    Path
        The path of competition.toml.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> api.init(folder).name
    'competition.toml'
    >>> api.init("from_frames", events=api.export(folder, "events"), folds=3).exists()
    True
    """
    path = as_path(folder) / SPEC_FILE
    keys |= {"events": events, "labels": labels, "sample": sample, "tables": tables}
    keys |= {"test": test, "logs": logs, "rows": rows}
    given = {key: value for key, value in keys.items() if value is not None}
    if given and has_choices(path.parent):
        path.unlink()  # These keys are the user's answer to that draft.
    check_picked(path.parent)
    if given and (path.exists() or given.keys() - set(READING_KEYS)):
        with disk_faults():
            write_competition(path.parent, given)
    elif (begun := picked_files(path.parent) or _reading_keys(path.parent)) or not path.exists():
        with disk_faults():
            _recognise(path.parent, given or begun, asked=True)
    else:
        read_spec(path.parent, kind_of(path.parent).task_class.spec_class)
        progress.say(f"Kept {path}. Delete it to have the files recognised again.")
    return path.absolute()


def simulate(
    folder: Location, *, users: int = 2000, layout: str = "ntu", seed: int = 0, kind: str = "slots"
) -> Path:
    """Write a simulated competition, with the test set's true answers in answers.csv.

    Parameters
    ----------
    folder : str or path
        A new or empty folder. One that holds this same simulation is left as it is.
    users : int, default 2000
        The number of users, or of videos for the kinds about videos.
    layout : str, default "ntu"
        The edition of the KKTV competition whose files to imitate. See docs/data.md. For "binary"
        and "regression", "rows" gives rows with their own cutoffs. See docs/rows.md.
    seed : int, default 0
        The same seed gives the same files.
    kind : str, default "slots"
        The kind of competition, such as "slots" or "views".

    Returns
    -------
    Path
        The folder.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> (folder / "answers.csv").exists()
    True
    """
    path, chosen = as_path(folder).absolute(), kind_named(kind)
    thing, fewest = chosen.simulated
    if not fewest <= users <= limits.USERS or seed < 0:
        raise PrimetimeError(
            f"Expected {fewest} to {limits.USERS:,} {thing}s, and a seed of 0 or more."
        )
    wanted = {"kind": chosen.name, "layout": layout.lower(), "users": users, "seed": seed}
    if (path / _SIMULATION).exists() and wanted.items() <= read_record(path / _SIMULATION).items():
        return path
    if path.exists() and (not path.is_dir() or any(path.glob("[!.]*"))):
        raise PrimetimeError(
            f"{path} is not empty. Simulate into a new folder, so that nothing is lost."
        )
    path.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path, prefix=".") as draft:
        with progress.step(f"Simulating {users:,} {thing}s", users):
            chosen.simulate(Path(draft), users, layout, seed)
        record = Path(draft) / _SIMULATION
        write_record(record, (read_record(record) if record.exists() else {}) | wanted)
        for file in sorted(Path(draft).glob("[!.]*")):
            shutil.move(file, path)
    return path.absolute()


@contextmanager
def opened(
    folder: Location,
    scheduler: str | None = None,
    names: Callable[[Kind], object] | None = None,
    fits: bool = True,
) -> Iterator[Task]:
    """Yield the competition for one command, after a few lines on what was read.

    Unless the command `fits` or applies models, data that is too small to learn from will do.
    `names` checks the command's own names first, since a misspelling should not wait for the data.
    A command that succeeds leaves the cache within its limit.
    """
    path, limit = as_path(folder), disk.cache_limit()
    with disk_faults(), ExitStack() as held:
        if not (path / SPEC_FILE).exists():
            check_folder(path)
        held.enter_context(present(path / HOME / AT_WORK))
        if scheduler:
            from primetime.runtime.jobs.cluster import connected

            held.enter_context(connected(scheduler.strip(), path / HOME / AT_WORK))
        check_picked(path)
        if (begun := picked_files(path)) or not (path / SPEC_FILE).exists():
            _recognise(path, begun)
        plugins.forget()
        kind = kind_of(path)
        if names:
            names(kind)
        task = kind.load(path)
        if fits:
            task.check()
        if _described.get(place := path.resolve()) != (lines := task.describe()):
            _described[place] = lines
            for line in lines:
                progress.say(line)
        yield task
        held.close()
        disk.trim(cache_of(path).root, limit)


def clean(folder: Location) -> int:
    """Delete the cache and the logs. Runs, studies and submissions stay.

    Parameters
    ----------
    folder : str or path
        The competition's folder.

    Returns
    -------
    int
        The number of bytes freed.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("finished", users=60)
    >>> run = api.oof(folder, "decay")
    >>> api.clean(folder) > 0
    True
    """
    home = as_path(folder) / HOME
    if not home.is_dir():
        if (home.parent / SPEC_FILE).exists():
            return 0
        raise PrimetimeError(f"{home.parent} is not a competition's folder: it has no {SPEC_FILE}.")
    with disk_faults(), locked(home / AT_WORK):
        if any(map(is_held, (home / AT_WORK).glob("*.lock"))):
            raise PrimetimeError(f"Another command is at work in {home.parent}. Let it end first.")
        doomed = [path for name in ("cache", "logs", AT_WORK) for path in (home / name).glob("*")]
        freed = sum(map(disk.size_of, doomed))
        for path in doomed:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return freed


def _recognise(folder: Path, given: dict[str, Any], asked: bool = False) -> None:
    """Write competition.toml for the files in `folder`, and say what they were taken for.

    `given` are the keys that the user has set. Stop where they have to pick, and unless they
    `asked` for this, wherever a guess would decide the result.
    """
    check_folder(folder)
    path, events = folder / SPEC_FILE, given.get("events", [])
    with tempfile.TemporaryDirectory() as scratch:
        reading = {key: value for key, value in given.items() if key in READING_KEYS}
        (Path(scratch) / SPEC_FILE).write_text(spec_text(reading, Proposal(), []), encoding="utf-8")
        files = Files(folder, read_spec(Path(scratch), Common))
    found = {name: layout for name in KINDS if (layout := kind_named(name).recognise(files))}
    if not found and (listed := listed_rows(files, given)):
        _write(folder, text := listed.text())
        return _show_guesses(path, "a competition with a labels file", text, stop=not asked)
    others: list[str] = []
    if found:
        name, (words, keys) = next(iter(found.items()))
        proposal = files.proposals.get(keys.get("videos", [""])[0], Proposal())
    else:
        name = kind_named(given.get("kind", "")).name
        (words, keys), proposal, others = plain_log(
            files, events if isinstance(events, list) else [events]
        )
    proposal = replace(proposal, keys={k: v for k, v in proposal.keys.items() if k not in given})
    # The defaults wait for the files to be picked, since those may call for other values.
    spec_class = kind_named(name).task_class.spec_class
    defaults = {} if "events" in proposal.keys else spec_class.shown_defaults
    text = spec_text({"kind": name, **keys, **defaults, **given}, proposal, others)
    if len(found) > 1:
        raise PrimetimeError(
            f"{folder} holds files for {' and '.join(sorted(found))}. Say which you mean in "
            f"{SPEC_FILE}, like this:\n\n{text}"
        )
    _write(folder, text)
    if not (proposal.keys or proposal.columns or others):
        return progress.say(f"Recognised {words}, and wrote {path}.")
    decides = proposal.keys or others or proposal.columns.keys() - OPTIONAL
    return _show_guesses(path, words, text, stop=bool(decides) and not asked)


def _write(folder: Path, text: str) -> None:
    """Write competition.toml, and stop if it has a key to pick."""
    with atomic_file(folder / SPEC_FILE) as draft:
        draft.write_text(text, encoding="utf-8")
    check_picked(folder)


def _show_guesses(path: Path, words: str, text: str, stop: bool) -> None:
    report = f"Took the files for {words}, and wrote {path}:\n\n{text}\nCheck its comments"
    if stop:
        raise PrimetimeError(f"{report}, and run the command again.")
    progress.say(f"{report}.")


def _reading_keys(folder: Path) -> dict[str, Any]:
    """Return the keys of a competition.toml that only says how to read files, and names none."""
    keys = read_keys(folder) if (folder / SPEC_FILE).exists() else {}
    keys = {key: value for key, value in keys.items() if value != ""}
    return keys if keys.keys() <= set(READING_KEYS) else {}
