"""Name, store and remove runs, without losing one that a blend or a submission needs."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from primetime.competition.predictions import Predictions
from primetime.competition.task import Task
from primetime.models.training.finding import (
    all_runs,
    find_run,
    home_of,
    homes_of,
    named_run,
    records_in,
    run_under_this_metric,
    scores_of,
)
from primetime.models.training.runs import (
    RECORD,
    Origin,
    Run,
    checked_name,
    models_digest,
    read_run,
)
from primetime.runtime import progress
from primetime.runtime.cache import changed
from primetime.runtime.digests import digest_file
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_folder, read_record, write_record
from primetime.runtime.presence import locked


def claim(task: Task, name: str, settings: Mapping[str, Any]) -> Run | None:
    """Return the run that has this name, if any. Stop if it was made with other settings."""
    run = run_under_this_metric(task, name)
    if run and run.origin.settings != settings:
        raise PrimetimeError(
            f'The run "{run.name}" was made with other settings. Choose another --name, '
            f"or delete {run.folder}."
        )
    return run


def versions(task: Task, name: str, settings: Mapping[str, Any]) -> list[Run]:
    """Return the runs that these settings have made under this name, oldest first.

    The first has the name itself, and later ones have -2, -3 and so on after it.
    """
    later = (
        f.parent.name
        for home in homes_of(task)
        for f in records_in(home, f"{checked_name(name)}-*")
    )
    ends = (other.removeprefix(f"{checked_name(name)}-") for other in later)
    numbers = sorted(int(end) for end in ends if re.fullmatch(r"[1-9]\d{0,3}", end))
    runs = [
        claim(task, name, settings),
        *(run_under_this_metric(task, f"{name}-{n}") for n in numbers),
    ]
    return [run for run in runs if run and run.origin.settings == settings]


def place_for(
    task: Task, name: str, settings: Mapping[str, Any], inputs: Mapping[str, str]
) -> tuple[str, Run | None]:
    """Return the name to store a run under, and the run that has that name now, if any.

    A run with other inputs is replaced only if no submission and no blend needs it.
    """
    earlier = versions(task, name, settings)
    if same := [run for run in earlier if run.origin.inputs == inputs]:
        return same[-1].name, same[-1]
    if not earlier:
        return name, None
    if not (needs := needed_by(task, last := earlier[-1])):
        return last.name, last
    spare = next(n for n in numbered(name) if not find_run(task, n))
    progress.say(
        f"Since {last.name} was made, {changed(last.origin.inputs, inputs)}. It is kept for "
        f"{needs[0]}, so the new run is {spare}."
    )
    return spare, None


def numbered(name: str) -> Iterator[str]:
    """Yield the name, and then the name with -2, -3 and so on."""
    return (f"{name}-{number}" if number > 1 else name for number in count(1))


def needed_by(task: Task, run: Run, apart_from: Sequence[str] = ()) -> list[str]:
    """Return, in words, the submissions and the ensembles that were made of this run."""
    files = sorted((task.home / "submissions").glob("[!.]*/submission.json"))
    submissions = [
        f"the submission of {record['created'][:10]}"
        for record in map(read_record, files)
        # A run that was stored under an older fingerprint is submitted under today's.
        if record["fingerprint"] in (run.fingerprint, task.fingerprint)
        and record["made_by"].get(run.name, {}).get("digests") == run.digests
    ]
    ensembles = (other for other in all_runs(task) if other.name not in apart_from)
    return submissions + [
        f"the ensemble {e.name}" for e in ensembles if run.name in e.origin.members
    ]


def remove_runs(task: Task, names: Sequence[str]) -> list[str]:
    """Delete these runs and return their names. If any of them is needed, delete none."""
    runs = {run.name: run for run in (find_run(task, n) or named_run(task, n) for n in names)}
    for run in runs.values():
        if needs := needed_by(task, run, list(runs)):
            advice = "" if "submission of" in needs[0] else " Name that too, to remove both."
            raise PrimetimeError(f"{run.name} was not removed: {needs[0]} needs it.{advice}")
    with locked(home_of(task)):
        for run in runs.values():
            # Without its record a run no longer counts, even if this is interrupted.
            (run.folder / RECORD).unlink(missing_ok=True)
            shutil.rmtree(run.folder)
    return list(runs)


def save_run(
    task: Task,
    name: str,
    origin: Origin,
    predictions: Mapping[str, Predictions],
    folders: Mapping[str, Path] | None = None,
) -> Run:
    """Score the predictions, and store them with copies of `folders`."""
    ids, folder = task.ids(task.train.rows), home_of(task) / checked_name(name)
    predictions = {output: task.consistent(found) for output, found in predictions.items()}
    record = {
        "origin": asdict(origin),
        "fingerprint": task.fingerprint,
        **scores_of(task, predictions.__getitem__),
        "metric_key": task.metric_key,
        "whole_history": True,
        "task_settings": task.settings,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    if (keys := task.keys(ids)).width == 1 and keys.dtypes[0].is_integer():
        record["id_type"] = str(keys.dtypes[0])
    with locked(home_of(task)):
        # Another command may have just made the same run, and be reading it.
        old = claim(task, name, origin.settings)
        if old and old.origin.inputs == origin.inputs and old.is_whole(models=True):
            return old
        with atomic_folder(folder) as draft:
            for part, source in (folders or {}).items():
                shutil.copytree(
                    source, draft / part, ignore=shutil.ignore_patterns("manifest.json")
                )
            for output, predicted in predictions.items():
                predicted.save(draft / f"{output}.parquet")
            digests = {output: digest_file(draft / f"{output}.parquet") for output in predictions}
            write_record(
                draft / RECORD,
                record | {"digests": digests, "models": models_digest(draft)},
                durable=True,
            )
        return read_run(folder)
