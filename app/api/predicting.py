"""Put a run to work: new predictions, push schedules and explanations."""

import re
import tempfile
from collections.abc import Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any

import polars as pl

from primetime.api.folders import Location, as_path, as_paths, opened
from primetime.api.frames import Table, as_files
from primetime.api.modelling import run_name
from primetime.api.submitting import best_run
from primetime.competition.reading.finding import SUBMISSION
from primetime.competition.spans import parse_duration
from primetime.competition.task import Task
from primetime.ensembles.choice import best
from primetime.ensembles.predict import apply, outside_members, runs_behind
from primetime.features.engine.registry import builder_class, possible
from primetime.kinds.base import Needs, Request, kind_of_task
from primetime.models.training.effects import Asked
from primetime.models.training.finding import (
    all_runs,
    count_other_runs,
    named_run,
    with_folds_of,
)
from primetime.models.training.runs import Run
from primetime.reports.explain.answers import AnswerExplanation
from primetime.reports.explain.slots import Explanation
from primetime.reports.explain.videos import VideoExplanation
from primetime.reports.naive import naive_run
from primetime.reports.submitted import submitted_run, whose_predictions
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.user_code import plugins
from primetime.submissions.destination import check_destination, check_details_path
from primetime.submissions.lists import remember_list
from primetime.submissions.push_times import Quiet
from primetime.submissions.push_titles import with_titles
from primetime.submissions.schedule import Rules, Schedule
from primetime.submissions.tables import SUFFIXES, write_table
from primetime.submissions.writing import keep_foreign_file


def predict(
    folder: Location,
    files: Table | Sequence[Table] = (),
    *,
    out: Location | None = None,
    cutoff: str | datetime | None = None,
    run: str | Run | None = None,
    details: bool = False,
    days: str | Sequence[int] = (),
    video: str | None = None,
    **planned: Any,
) -> pl.DataFrame:
    """Predict for new users or videos with a run's saved models.

    Give one of three things: `files`, a live `video`, or the details of a planned video.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    files : frame, str, path or list of them, optional
        Tables of events or of videos, with the same columns as the competition's.
    out : str or path, optional
        A .csv or .parquet file to write the table to as well.
    cutoff : str or datetime, optional
        For events, the start of the period to predict. By default, the latest that they reach.
        With a cutoff alone, the events are the competition's own.
    run : str or Run, optional
        The run to use. By default, the one that `submit` takes.
    details : bool, default False
        Whether the table is a list for people: ranked, and with the reasons for each in words.
    days : str or list of int, optional
        For the kind "velocity", the ages in days at which to forecast the views.
    video : str, optional
        The address of a published video, whose details are fetched from its site.
    **planned
        A planned video's `title` and `channel`, and any of `length`, `time`, `category`, `tags`,
        `description`, `views`, `likes` and `comments`.

    Returns
    -------
    polars.DataFrame
        The ids and their predictions.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> table = api.predict(folder, folder / "test_source_events.csv", run="decay")
    >>> table.columns[:2]
    ['user_id', 'time_slot_0']
    """
    given = {name: value for name, value in planned.items() if value is not None}
    with as_files(events=files) as (paths,):
        request = Request(as_paths(paths), cutoff, _ages(days), video, given)
        return _predicted(folder, request, run_name(run), out, details)


def _predicted(
    folder: Location, request: Request, run: str | None, out: Location | None, details: bool
) -> pl.DataFrame:
    given = request.planned
    if bool(request.files or request.cutoff) + bool(given) + bool(request.video) != 1:
        raise PrimetimeError(
            "Name files, or a --video, or a planned one with --title and --channel."
        )
    with opened(folder) as today, tempfile.TemporaryDirectory(dir=today.cache.root) as scratch:
        task, kind = with_folds_of(today, run), kind_of_task(today)
        for option, value in vars(request).items():
            if value and option not in kind.predict_options:
                raise PrimetimeError(
                    f"--{next(iter(given)) if value is given else option} is not for {kind.name}."
                )
        for_people = kind.details() if details else None
        if details and out:
            check_details_path(task, as_path(out), "--out")
        path, chosen = _destination(task, out, request.files), _with_models(task, run)
        wanted = kind.write_inference_data(task, request, _needs(task, chosen), Path(scratch))
        data, _ = kind.read_inference_data(task, Path(scratch))

        def table_of(run: Run) -> pl.DataFrame:
            predicted = apply(task, run, Path(scratch))
            shown = task.for_predictions(predicted)
            return kind.forecasts(shown, run, data, wanted, predicted.at(wanted))

        table = given_back = table_of(chosen)
        if for_people:
            asked = Asked(folder=str(Path(scratch).resolve()))
            given_back = for_people(task, chosen, asked, apply(task, chosen, Path(scratch)))
        if path:
            write_table(given_back, path, task.id_column, task.digits, path.name == SUBMISSION)
            # Only now are the newer events at hand, from which the naive rule must start too.
            naive = naive_run(task) if task.outcome_keys else None
            rule, shown = table_of(naive) if naive else None, given_back if details else None
            remember_list(task, chosen, table, path, data, rule, shown)
        return given_back


def _needs(task: Task, run: Run) -> Needs:
    runs = runs_behind(task, run)
    sets = {name for each in runs for name in each.feature_sets}
    # The titles to recommend are chosen by a built-in set, whichever sets the run has.
    built_in = (builder_class(task.kind, n) for n in possible(task, task.kind.builders, False))
    return Needs(
        everyone=any(map(plugins.is_file, sets)) or any(found.refits for found in built_in),
        fixed_length=not any(each.whole_history for each in runs if not each.origin.members),
    )


def schedule(
    folder: Location,
    *,
    out: Location | None = None,
    pushes: int = 3,
    gap: str | float = "12h",
    quiet: str | None = "22:00-08:00",
    threshold: float = 0.1,
    titles: Table | None = None,
    run: str | None = None,
) -> Schedule:
    """Choose when to send each test user push notifications in the predicted week.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    out : str or path, optional
        A .csv or .parquet file to write the table to as well.
    pushes : int, default 3
        The most pushes that one user gets.
    gap : str or float, default "12h"
        The least time between a user's pushes. A bare number is hours.
    quiet : str or None, default "22:00-08:00"
        The hours without pushes, in the `audience_timezone` of competition.toml.
    threshold : float, default 0.1
        A slot whose calibrated probability is below this gets no push.
    titles : frame, str or path, optional
        A submission of a `titles` competition. Each push then gets a title from its user's list.
    run : str, optional
        The name of the run to use. By default, the one that `submit` takes.

    Returns
    -------
    Schedule
        The pushes, in `table`, and how well such a schedule did in validation.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> pushes = api.schedule(folder, pushes=1, run="decay").table
    >>> pushes["user_id"].is_unique().all()
    True
    """
    if pushes < 1:
        raise PrimetimeError(f"pushes is {pushes}. Expected 1 or more.")
    if not 0 <= threshold <= 1:
        raise PrimetimeError(f"threshold is {threshold:g}. Expected 0 to 1, such as 0.1.")
    rules = Rules(pushes, _gap(gap), _quiet(quiet), threshold)
    with opened(folder) as task:
        path = _destination(task, out)
        found = kind_of_task(task).schedule(task, chosen_run(task, run), rules)
        if titles is not None:
            with as_files(titles=titles) as files:
                found = with_titles(found, *files)
        if path:
            write_table(found.table, path, task.id_column)
        return found


def explain(
    folder: Location, which: str | int, *, run: str | None = None
) -> Explanation | AnswerExplanation | VideoExplanation:
    """Show the predictions for one user, video or channel, and the features that moved them.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    which : str or int
        The id of a user or a video, or a channel.
    run : str, optional
        The name of the run to use. By default, the one in submission.csv, or without one the run
        that `submit` takes.

    Returns
    -------
    Explanation or VideoExplanation
        An explanation to `print`, which also holds its figures as tables.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> user = run.predictions("test").ids[0]
    >>> user in str(api.explain(folder, user, run="decay"))
    True
    """
    with opened(folder) as task:
        submitted = submitted_run(task)
        chosen = submitted if submitted and run is None else chosen_run(task, run)
        found: Explanation | AnswerExplanation | VideoExplanation = kind_of_task(task).explain(
            task, chosen, str(which)
        )
        progress.say(whose_predictions(task, chosen, submitted))
        return found


def _ages(days: str | Sequence[int]) -> list[int]:
    parts = [
        part.strip() for part in (days.split(",") if isinstance(days, str) else map(str, days))
    ]
    if not all(part.isdecimal() and 1 <= int(part) <= 3650 for part in parts if part):
        raise PrimetimeError(f'days is "{days}". Expected ages from 1 on, such as 1,3,7.')
    return sorted({int(part) for part in parts if part})


def chosen_run(task: Task, name: str | None) -> Run:
    if name is not None:
        return named_run(task, name)
    if not all_runs(task):
        stale = " on this data and these folds" if count_other_runs(task) else ""
        raise PrimetimeError(
            f"There is no run{stale} yet. `primetime run {task.folder}` makes them."
        )
    return best_run(task)


def _with_models(task: Task, name: str | None) -> Run:
    chosen = chosen_run(task, name)
    if not (outside := outside_members(task, chosen)):
        return chosen
    others = [run for run in all_runs(task) if not outside_members(task, run)]
    cause = f"{chosen.name} needs {outside[0]}, which was made elsewhere and has no saved model."
    if name is not None or not others:
        raise PrimetimeError(f"{cause} `primetime oof` and `ensemble --runs` make runs that do.")
    progress.say(f"{cause} The best run that does not is used.")
    return best(others, task.metric)


def _destination(task: Task, out: Location | None, read: Sequence[Path] = ()) -> Path | None:
    if out is None:
        return None
    check_destination(task, path := as_path(out), SUFFIXES)
    if path.exists() and any(file.exists() and path.samefile(file) for file in read):
        raise PrimetimeError(f"{path} is one of the files to read. Choose another --out.")
    keep_foreign_file(task, path)
    return path


def _gap(gap: str | float) -> float:
    """Return the gap in seconds. A bare number is hours."""
    try:
        hours = str(gap).strip().replace(".", "", 1).isdigit()
        return float(gap) * 3600 if hours else parse_duration(str(gap))
    except ValueError:
        raise PrimetimeError(f'gap is "{gap}". Expected a time such as 90m, 12h or 2d.') from None


def _quiet(text: str | None) -> Quiet | None:
    if text is None or text.strip().lower() in ("", "none", "off"):
        return None
    edge = r"\s*([01]?\d|2[0-4])(?:[:.]([0-5]\d))?\s*"
    if found := re.fullmatch(f"{edge}(?:-|\u2013|to){edge}", text):
        numbers = [int(part or 0) for part in found.groups()]
        start, end = time(numbers[0] % 24, numbers[1]), time(numbers[2] % 24, numbers[3])
        if start != end:
            return Quiet(start, end)
    raise PrimetimeError(f'quiet is "{text}". Expected two times, such as 22:00-08:00, or none.')
