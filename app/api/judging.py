"""Judge a list by the events that followed it."""

import tempfile
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import cast

from primetime.api.folders import Location, as_path, as_paths, opened
from primetime.api.frames import Table, as_files
from primetime.competition.reading.grids import Grid
from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.later_events import outcome_of
from primetime.competition.tasks.log_task import LogTask
from primetime.ensembles.predict import apply
from primetime.models.training.config import RunConfig
from primetime.models.training.train import train
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError
from primetime.submissions.judging import Judgement
from primetime.submissions.lists import is_remembered, recall_list


def judge(
    file: Location, events: Table | Sequence[Table], *, competition: Location | None = None
) -> Judgement:
    """Judge a list that `submit` or `predict` wrote, once its horizon has passed.

    This is `primetime score FILE --events`. The true answers are worked out from the events.

    Parameters
    ----------
    file : str or path
        The list. It may have been renamed, sorted or cut short.
    events : frame, str, path or list of them
        Events up to the end of the list's horizon, with the same columns as the competition's.
    competition : str or path, optional
        The folder that made the list. By default it is looked for near the file.

    Returns
    -------
    Judgement
        The `score`, beside what validation `promised` and that of the `naive` rule.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> events = folder / "train_source_events.csv"
    >>> table = api.predict(folder, events, out="old.csv", cutoff="2022-09-03", run=run)
    >>> api.judge("old.csv", events, competition=folder).score > 0.5
    True
    """
    if not (path := as_path(file)).is_file():
        raise PrimetimeError(f"{path} does not exist. Check the path.")
    with (
        opened(competition or _competition_of(path)) as found,
        as_files(events=events) as (files,),
        tempfile.TemporaryDirectory(dir=found.cache.root) as scratch,
    ):
        if not found.outcome_keys:
            raise PrimetimeError(
                f"The answers of {found.folder} do not follow from a log of events. Name a file "
                "of answers in place of --events."
            )
        written = recall_list(task := cast(LogTask, found), path)
        listed, start = written.predicted, written.cutoff
        truth, is_whole = outcome_of(task, listed, start, as_paths(files), Path(scratch))
        if start < written.trained:
            progress.say(
                f"{written.run} learned from events up to {written.trained:%Y-%m-%d %H:%M}, after "
                "the list's cutoff. So this score flatters it."
            )
        scored, naive = task.answer.scored(listed, truth, task.metric), written.naive
        if not naive and is_whole:
            naive = _naive_list(task, truth, start, Path(scratch))
        elif not naive:
            progress.say("The naive rule needs the events before the list too. Name them as well.")
        return Judgement(
            metric=scored.metric,
            score=scored.score,
            promised=written.promised if written.metric == task.metric.name else None,
            naive=task.answer.scored(naive, truth, task.metric).score if naive else None,
            also=task.answer.tally(written.ranked, truth),
            run=written.run,
            users=len(truth.ids),
            start=start,
            end=task.horizon_end(start),
        )


def _competition_of(file: Path) -> Path:
    """Return the folder that wrote the list, or else the one that holds it or lies beside it."""
    holding = [at for at in file.resolve().parents if (at / SPEC_FILE).is_file()]
    beside = (at.glob(f"*/{SPEC_FILE}") for at in (file.resolve().parent, Path.cwd()))
    near = list(dict.fromkeys([*holding, *(spec.parent for found in beside for spec in found)]))
    if wrote := [folder for folder in near if is_remembered(folder, file)]:
        return wrote[0]
    if holding or len(near) == 1:
        return near[0]
    raise PrimetimeError(f"Name the folder that made {file} with --competition.")


def _naive_list(task: LogTask, truth: Grid, cutoff: datetime, history: Path) -> Grid:
    """Return what the naive rule would have listed for the same users, from this history."""
    if cutoff < task.calendar.cutoff:
        progress.say("The naive rule was fitted on a log that reaches into the list's horizon.")
    run = train(task, RunConfig.of(task, task.kind.baseline))
    predicted, held_out = apply(task, run, history), run.predictions(task.validations[0])
    table = task.for_predictions(predicted).submission(truth.ids, predicted.at(truth.ids), held_out)
    table.write_parquet(file := history / "naive.parquet")
    return task.answer.read(file, "predictions")
