"""The commands from files to a submission. Results go to standard output.

Notes and progress go to standard error. The API is imported inside the commands, so that
`--help` need not wait for it.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from primetime import __version__
from primetime.cli import options
from primetime.cli.options import (
    FeatureSets,
    Folder,
    ModelName,
    Name,
    Out,
    Preset,
    RunName,
    Scheduler,
    Settings,
    TableFile,
)
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.progress import count

if TYPE_CHECKING:
    from primetime.models.training.runs import Run
    from primetime.submissions.writing import Submission

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"primetime {__version__}")
        raise Exit


@app.callback()
def primetime(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """From a log of events: when users will watch, who leaves, how much, and which titles.

    It also forecasts a video's counts.

    Unzip a KKTV download into a folder and type `primetime run FOLDER`. Without data, try
    `primetime simulate demo` and then `primetime run demo`.
    """


@app.command()
def run(
    folder: Folder,
    out: Out = None,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Finish in about this long: 90s, 10m, 1h.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Do it all: features, models, the blend and the submission."""
    from primetime import api

    _print_submission(api.run(folder, out=out, budget=budget, scheduler=scheduler))


@app.command()
def init(folder: Folder) -> None:
    """Recognise the files and write competition.toml."""
    from primetime import api

    print(api.init(folder).read_text(encoding="utf-8-sig"), end="")


@app.command()
def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    users: Annotated[int, Option("--users", "--videos", help="Train and test together.")] = 2000,
    layout: Annotated[
        str, Option(metavar="ntu|17.11|rows", help="A KKTV edition's files, or listed rows.")
    ] = "ntu",
    seed: Annotated[int, Option(help="The same seed gives the same files.")] = 0,
    kind: Annotated[
        str, Option(help="slots, binary, classes, regression, titles, views, velocity or dislikes.")
    ] = "slots",
) -> None:
    """Write simulated files, with their answers."""
    from primetime import api

    path = api.simulate(folder, users=users, layout=layout, seed=seed, kind=kind)
    print(f"{path} holds a simulated competition, and its test set's answers.csv.")


@app.command()
def features(
    folder: Folder, sets: FeatureSets = None, preset: Preset = None, scheduler: Scheduler = None
) -> None:
    """Build the feature sets."""
    from primetime import api

    for name, columns in api.features(folder, sets, preset=preset, scheduler=scheduler).items():
        print(f"{name}: {count(columns, 'column')}")


@app.command()
def export(
    folder: Folder,
    what: Annotated[
        str,
        Argument(
            metavar="WHAT",
            help="A feature set such as slot_counts, a table such as deepwalk:neighbours, "
            "events, labels, folds, matrix:RUN, importance:RUN, oof:RUN, test:RUN, or a video "
            "task's answers.",
        ),
    ],
    out: TableFile,
) -> None:
    """Write events, features, folds, importances or predictions to a file."""
    from primetime import api

    table = api.export(folder, what, out=out)
    print(f"Wrote {out}: {count(table.height, 'row')}, {count(table.width, 'column')}.")


@app.command()
def oof(
    folder: Folder,
    model: ModelName = None,
    preset: Preset = None,
    sets: FeatureSets = None,
    added: options.Add = None,
    drop: options.Drop = None,
    like: options.Like = None,
    settings: Settings = None,
    seeds: Annotated[int | None, Option(help="Average this many fits of each fold.")] = None,
    refit: Annotated[
        bool | None, Option(help="Predict the test set with one fit on all training rows.")
    ] = None,
    name: Name = None,
    scheduler: Scheduler = None,
    debug: options.Debug = False,
) -> None:
    """Make one model's out-of-fold and test predictions."""
    from primetime import api

    params = options.pairs(settings, "--set", "max_depth=4")
    _print_run(
        api.oof(
            folder,
            model,
            preset=preset,
            features=sets,
            add=options.joined(added),
            drop=options.joined(drop),
            like=like,
            params=params,
            seeds=seeds,
            refit=refit,
            name=name,
            scheduler=scheduler,
            debug=debug,
        )
    )


@app.command()
def tune(
    folder: Folder,
    model: ModelName = None,
    trials: Annotated[int, Option(help="Trials in all, counting those of earlier calls.")] = 50,
    budget: Annotated[
        str | None,
        Option(
            "--budget",
            "--timeout",
            metavar="TIME",
            help="Stop searching after this long: 90s, 10m, 1h.",
        ),
    ] = None,
    space: options.SearchSpace = None,
    preset: Preset = None,
    sets: FeatureSets = None,
    added: options.Add = None,
    drop: options.Drop = None,
    like: options.Like = None,
    settings: Settings = None,
    name: Name = None,
    scheduler: Scheduler = None,
    debug: options.Debug = False,
) -> None:
    """Search a model's parameters, and run the winner.

    The search scores the week before the label week, so the winner's score is not one that it was
    chosen on. The same command resumes a study. Parameters given with --set are held fixed.
    """
    from primetime import api

    params = options.pairs(settings, "--set", "max_depth=4")
    _print_run(
        api.tune(
            folder,
            model,
            trials=trials,
            budget=budget,
            space=options.space(space),
            preset=preset,
            features=sets,
            add=options.joined(added),
            drop=options.joined(drop),
            like=like,
            params=params,
            name=name,
            scheduler=scheduler,
            debug=debug,
        )
    )


@app.command()
def ensemble(
    folder: Folder,
    method: Annotated[
        str, Option(metavar="M", help="weighted, rank, greedy, stack or stack_features.")
    ] = "weighted",
    weights: Annotated[
        str | None, Option(metavar="RUN=W,...", help="Given weights, for weighted or rank.")
    ] = None,
    runs: Annotated[
        str | None, Option(metavar="A,B", help="The members. Without it, those that submit blends.")
    ] = None,
    sets: FeatureSets = None,
    preset: Preset = None,
    name: Name = None,
) -> None:
    """Blend or stack runs, scored cross-fitted."""
    from primetime import api

    shares = options.weights(weights)
    _print_run(
        api.ensemble(
            folder, method, weights=shares, runs=runs, features=sets, preset=preset, name=name
        )
    )


@app.command()
def add(
    folder: Folder,
    name: Annotated[str, Argument(metavar="NAME", help="What to call the run.")],
    oof: Annotated[
        Path,
        Option(
            metavar="FILE", help="Train users' predictions, on the folds of `export DIR folds`."
        ),
    ],
    test: Annotated[Path, Option(metavar="FILE", help="Test users' predictions.")],
) -> None:
    """Bring in predictions that were made elsewhere."""
    from primetime import api

    _print_run(api.add(folder, name, oof=oof, test=test))


@app.command()
def leaderboard(
    folder: Folder,
    as_json: Annotated[bool, Option("--json", help="Print a list of objects.")] = False,
) -> None:
    """List every run, best first."""
    from primetime import api

    rows = api.leaderboard(folder)
    if as_json:
        print(json.dumps([asdict(row) for row in rows], indent=2))
    else:
        print(rows)


@app.command()
def submit(
    folder: Folder,
    out: Out = None,
    run: RunName = None,
    details: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write a list for people: ranked, and with reasons."),
    ] = None,
    scheduler: Scheduler = None,
    kaggle: Annotated[bool, Option("--kaggle", help="Also upload it to Kaggle.")] = False,
    competition: Annotated[
        str | None, Option(metavar="NAME", help="Where to upload. Without it, the one downloaded.")
    ] = None,
    message: Annotated[str | None, Option(help="The upload's description.")] = None,
) -> None:
    """Refresh the blend and write its submission, or that of a run that surely leads it."""
    from primetime import api

    _print_submission(
        api.submit(
            folder,
            out=out,
            run=run,
            details=details,
            scheduler=scheduler,
            kaggle=kaggle,
            competition=competition,
            message=message,
        )
    )


@app.command()
def score(
    file: Annotated[Path, Argument(metavar="FILE", help="The submission.")],
    against: Annotated[
        list[Path],
        Argument(
            metavar="ANSWERS",
            help="The true labels, in the same form. After --events, files of later events.",
        ),
    ],
    events: Annotated[
        bool, Option("--events", help="Work out the answers from the events that followed.")
    ] = False,
    competition: Annotated[
        Path | None, Option(metavar="DIR", help="With --events: the folder that made the list.")
    ] = None,
    metric: Annotated[
        str | None, Option(help="Without it, the competition's own, or the usual one.")
    ] = None,
) -> None:
    """Score a submission against the answers, or a list against the events that followed it."""
    from primetime import api
    from primetime.reports.leaderboard import beside

    if events and metric:
        raise PrimetimeError("A list is judged by its competition's metric. Leave out --metric.")
    if events:
        print(api.judge(file, against, competition=competition))
        return
    if competition or len(against) > 1:
        raise PrimetimeError("Name one file of answers, or put --events before files of events.")
    found = api.scores(file, against[0], metric=metric)
    if found.also:
        print(beside(found.also))
    print(f"{found.metric}: {found.score:.6f}")


@app.command()
def download(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the files go.")],
    competition: Annotated[str, Argument(metavar="COMPETITION", help="Its name or address.")],
) -> None:
    """Fetch a competition's files from Kaggle."""
    from primetime import api

    print(
        f"{folder} holds the {count(len(api.download(folder, competition)), 'file')} from Kaggle."
    )


@app.command()
def record(
    folder: Folder,
    public_score: Annotated[float, Argument(metavar="SCORE", help="What the competition showed.")],
    file: Annotated[
        Path | None, Option("--file", metavar="FILE", help="Without it, DIR/submission.csv.")
    ] = None,
) -> None:
    """Keep a submission's public score, for the report."""
    from primetime import api

    kept = api.record(folder, public_score, file=file)
    print(f"{kept.run}: validation score {kept.score:.4f}, public score {kept.public_score:g}")


@app.command()
def clean(folder: Folder) -> None:
    """Free the cache. Runs, studies and submissions are kept."""
    from primetime import api

    print(f"Freed {api.clean(folder) / 1e6:,.1f} MB. Runs, studies and submissions are kept.")


def _print_run(run: "Run") -> None:
    from primetime.reports.leaderboard import score_line

    print(score_line(run))


def _print_submission(submission: "Submission") -> None:
    print(f"Wrote {submission.path}: {count(submission.users, submission.unit)}, checked.")
    if submission.details:
        print(f"Wrote {submission.details}: the same predictions, ranked and with reasons.")
    _print_run(submission.run)
    if submission.lost:
        print(f"It was made without {', '.join(submission.lost)}. The notes above say why.")
    if submission.public_score is not None:
        print(f"Uploaded to {submission.uploaded_to}. Public score: {submission.public_score:g}")
    elif submission.uploaded_to:
        print(f"Uploaded to {submission.uploaded_to}. `primetime record` keeps its public score.")
