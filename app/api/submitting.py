"""Write and score submissions."""

from dataclasses import replace
from pathlib import Path

from primetime.api.folders import Location, as_path, opened
from primetime.api.frames import Table, as_files
from primetime.api.modelling import describe_weights, run_name, say_what_is_left_out
from primetime.competition.answers.base import Scored
from primetime.competition.folds import TEST
from primetime.competition.reading.finding import SUBMISSION
from primetime.competition.spec import SPEC_FILE, read_keys
from primetime.competition.task import Task
from primetime.ensembles.choice import best
from primetime.ensembles.crossfit import candidates, combine
from primetime.kinds import KINDS, kind_named, kind_of
from primetime.kinds.base import kind_of_task
from primetime.models.training.config import RunConfig
from primetime.models.training.effects import Asked
from primetime.models.training.finding import all_runs, count_other_runs, find_run, named_run
from primetime.models.training.runs import Run
from primetime.models.training.saved import stale_reason
from primetime.models.training.train import train
from primetime.reports.leaderboard import score_line
from primetime.reports.naive import naive_run
from primetime.runtime import progress
from primetime.runtime.errors import FatalError, PrimetimeError, disk_faults
from primetime.runtime.presence import locked
from primetime.runtime.user_code import plugins
from primetime.submissions import kaggle as site
from primetime.submissions.destination import check_details_path
from primetime.submissions.lists import remember_list
from primetime.submissions.records import Recorded, record_public_score
from primetime.submissions.tables import write_table
from primetime.submissions.writing import (
    Submission,
    check_submission_path,
    submission_table,
    write_submission,
)


def submit(
    folder: Location,
    *,
    out: Location | None = None,
    run: str | Run | None = None,
    details: Location | None = None,
    scheduler: str | None = None,
    kaggle: bool = False,
    competition: str | None = None,
    message: str | None = None,
) -> Submission:
    """Write the blend's test predictions as a checked submission file.

    The blend is refreshed first. Another run is taken only if it leads the blend by more than
    noise, or is the only one. With no run at all, `xgb` is fitted.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    out : str or path, optional
        The file to write. By default, submission.csv in the folder.
    run : str or Run, optional
        The name of a run to submit instead.
    details : str or path, optional
        A .csv or .parquet file for the same predictions as a list for people: ranked, and with
        the reasons for each in words.
    scheduler : str, optional
        The address of a Dask scheduler to do the work on. By default this machine does it.
    kaggle : bool, default False
        Whether to upload the file to Kaggle. Nothing is uploaded without this.
    competition : str, optional
        The Kaggle competition to upload to. By default, the one that `download` fetched.
    message : str, optional
        The upload's description. By default, the run's name and score.

    Returns
    -------
    Submission
        The file's `path`, the `run` that it came from, and the `public_score` of an upload.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> api.submit(folder, run="decay").path.name
    'submission.csv'
    """
    if not kaggle and (competition or message):
        raise PrimetimeError("--competition and --message are for an upload. Add --kaggle.")
    name = site.competition_name(as_path(folder), competition) if kaggle else None
    client = site.connect() if kaggle else None
    with opened(folder, scheduler) as task:
        path = destination(task, out)
        written = _written(task, path, run_name(run), _details_path(task, details, path))
        if name is None:
            return written
        # The recorded copy, since another command may write the file again meanwhile.
        copy = written.record / SUBMISSION
        public = site.upload(client, name, copy, message or score_line(written.run))
        if public is not None:
            record_public_score(task, copy, public)
        return replace(written, uploaded_to=name, public_score=public)


def download(folder: Location, competition: str) -> list[Path]:
    """Fetch a Kaggle competition's files. This needs your Kaggle credentials.

    Parameters
    ----------
    folder : str or path
        The folder to put the files in.
    competition : str
        The competition's name, as in its address on Kaggle.

    Returns
    -------
    list of Path
        The files.

    Examples
    --------
    >>> from primetime import api
    >>> [file.name for file in api.download("kktv", "kktv-slots")]
    ['train_labels.csv']
    """
    name = site.competition_name(as_path(folder), competition)
    with disk_faults():
        return site.download(site.connect(), name, as_path(folder))


def record(folder: Location, public_score: float, *, file: Location | None = None) -> Recorded:
    """Store the public score that a submission got, to compare with its validation score.

    Parameters
    ----------
    folder : str or path
        The competition's folder.
    public_score : float
        The score on the public leaderboard.
    file : str or path, optional
        The file that was submitted. By default, submission.csv in the folder.

    Returns
    -------
    Recorded
        The submission's record.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> submission = api.submit(folder, run="decay")
    >>> api.record(folder, 0.81).public_score
    0.81
    """
    with opened(folder) as task:
        path = as_path(file) if file else task.folder / SUBMISSION
        return record_public_score(task, path, public_score)


def _details_path(task: Task, details: Location | None, submission: Path) -> Path | None:
    if details is None:
        return None
    kind_of_task(task).details()
    check_details_path(task, path := as_path(details), "--details")
    if path.resolve() == submission.resolve():
        raise PrimetimeError(f"{path} is the submission itself. Choose another --details.")
    return path


def _written(task: Task, path: Path, run: str | None, details: Path | None) -> Submission:
    if run is None:
        if not all_runs(task):
            stale = " on this data and these folds" if count_other_runs(task) else ""
            progress.say(f"There is no run{stale} yet, so xgb is fitted first.")
            train(task, RunConfig.of(task, "xgb"))
        with locked(task.home / "blend", "the blend"):
            return _submitted(task, best_run(task), path, details)
    if run in task.kind.models and not find_run(task, run):
        train(task, RunConfig.of(task, run))
    return _submitted(task, named_run(task, run), path, details)


def _submitted(
    task: Task,
    run: Run,
    path: Path,
    details: Path | None = None,
    lost: dict[str, str] | None = None,
) -> Submission:
    """Write the submission and any list for people, and record each so that it can be judged."""
    # The list is made first, so that a failure leaves no new submission beside an old list.
    for_people = None
    if details:
        explained = kind_of_task(task).details()
        for_people = explained(task, run, Asked.test_set(task), run.predictions(TEST))
    table = submission_table(task, run)
    written = write_submission(task, run, table, all_runs(task), path, lost)
    # The naive rule's list is kept too, since a later fit would make it with hindsight.
    naive = naive_run(task) if task.outcome_keys else None
    rule = submission_table(task, naive) if naive else None
    remember_list(task, run, table, written.record / SUBMISSION, naive=rule)
    if details is None or for_people is None:
        return written
    write_table(for_people, details, task.id_column, task.digits)
    remember_list(task, run, table, details, naive=rule, details=for_people)
    return replace(written, details=details.absolute())


def score(file: Table, answers: Table, *, metric: str | None = None) -> float:
    """Score a submission against the true answers, joined by id.

    Parameters
    ----------
    file : frame, str or path
        The submission.
    answers : frame, str or path
        The true answers. Their columns decide the metric.
    metric : str, optional
        A metric's name or file. By default it is that of the competition.toml beside either file,
        or else the usual one for such answers.

    Returns
    -------
    float
        The score.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> submission = api.submit(folder, run="decay")
    >>> api.score(submission.path, folder / "answers.csv") > 0.5
    True
    """
    return scores(file, answers, metric=metric).score


def scores(file: Table, answers: Table, *, metric: str | None = None) -> Scored:
    """Score a submission as `score` does, and also return the metric's name and other figures.

    Parameters
    ----------
    file : frame, str or path
        The submission.
    answers : frame, str or path
        The true answers. Their columns decide the metric.
    metric : str, optional
        A metric's name or file. By default it is that of the competition.toml beside either file,
        or else the usual one for such answers.

    Returns
    -------
    Scored
        The `metric`, the `score`, and further figures in `also`.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> submission = api.submit(folder, run="decay")
    >>> api.scores(submission.path, folder / "answers.csv").metric
    'Pooled AUC'
    """
    with as_files(submission=file, answers=answers) as files:
        return _scores(files[0], files[1], metric)


def _scores(file: Path, answers: Path, metric: str | None) -> Scored:
    if not answers.is_file():
        raise PrimetimeError(f"{answers} does not exist. Check the path.")
    # The default kind comes last, and says what is wrong with answers that no kind knows.
    kinds = [kind_named(name) for name in reversed(KINDS)]
    if folder := next((f.parent for f in (file, answers) if f.with_name(SPEC_FILE).exists()), None):
        own = str(read_keys(folder).get("metric", ""))
        metric = metric or (str(folder / own) if plugins.is_file(own) else own or None)
        kinds.insert(0, kind_of(folder))
    tried = (kind.score(file, answers, metric) for kind in kinds)
    found = next(filter(None, tried))
    if answers.with_name("simulation.json").exists():
        progress.say("These answers are simulated, so the score says nothing about real data.")
    return found


def destination(task: Task, out: Location | None) -> Path:
    path = as_path(out) if out else task.folder / SUBMISSION
    check_submission_path(task, path)
    return path


def submit_best(
    task: Task, path: Path, deadline: float | None = None, lost: dict[str, str] | None = None
) -> Submission:
    with locked(task.home / "blend", "the blend"):
        return _submitted(task, best_run(task, deadline), path, lost=lost)


def best_run(task: Task, deadline: float | None = None) -> Run:
    """Refresh the blend, and return the run to submit."""
    if len(candidates(task)) > 1:
        try:
            progress.say(describe_weights(combine(task, deadline=deadline)))
        except FatalError:
            raise
        except PrimetimeError as error:
            progress.say(f"The blend was not refreshed. {error}")
    say_what_is_left_out(task)
    runs = all_runs(task)
    chosen = best(runs, task.metric)
    for run in runs:
        if run.name in (chosen.name, *chosen.origin.members) and (why := stale_reason(task, run)):
            progress.say(f"Since {run.name} was made, {why}. `primetime oof` makes it again.")
    return chosen
