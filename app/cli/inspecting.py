"""The commands that show why a score is what it is."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from primetime.cli.options import Folder
from primetime.runtime.progress import count

app = Typer()


@app.command()
def check(
    folder: Folder,
    sets: Annotated[
        str | None, Option("--features", metavar="A,B", help="Builders' .py files to check too.")
    ] = None,
    models: Annotated[
        str | None, Option(metavar="A,B", help="Models to check too, by name or .py file.")
    ] = None,
) -> None:
    """Check the files, the labels, leaks, and train against test.

    Your own builders and models are checked if a run was made with them. The exit status is 1 if
    anything is found.
    """
    from primetime import api

    checks = api.check(folder, features=sets, models=models)
    print(*(line for done in checks for line in done.lines()), sep="\n")
    found = sum(len(done.findings) for done in checks)
    print(f"{count(found, 'finding')}." if found else "Nothing was found.")
    raise Exit(bool(found))


@app.command()
def report(
    folder: Folder,
    out: Annotated[Path | None, Option(metavar="FILE", help="Without it, DIR/report.html.")] = None,
) -> None:
    """Write an HTML report on the data and the runs, which works offline."""
    from primetime import api

    print(f"Wrote {api.report(folder, out=out)}")


# A video's id may begin with a dash.
@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def explain(
    folder: Folder,
    which: Annotated[
        str, Argument(metavar="ID", help="A user, a video, or a channel's id or name.")
    ],
    run: Annotated[
        str | None,
        Option("--run", metavar="RUN", help="This run, in place of the one in submission.csv."),
    ] = None,
) -> None:
    """Show the predictions for one user, video or channel, and what moved those."""
    from primetime import api

    print(api.explain(folder, which, run=run))
