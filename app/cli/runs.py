"""The commands that look at runs, compare them and remove them."""

from typing import Annotated

from typer import Argument, Typer

from primetime.cli.options import Folder

app = Typer()


@app.command()
def show(
    folder: Folder, run: Annotated[str, Argument(metavar="RUN", help="The run's name.")]
) -> None:
    """Show a run's settings and its scores by fold."""
    from primetime import api

    print(api.show(folder, run))


@app.command()
def compare(
    folder: Folder,
    first: Annotated[str, Argument(metavar="A", help="The run to measure against.")],
    second: Annotated[str, Argument(metavar="B", help="The run whose gain is shown.")],
) -> None:
    """Show what two runs differ in, and whether the second is better."""
    from primetime import api

    print(api.compare(folder, first, second))


@app.command()
def remove(
    folder: Folder, runs: Annotated[list[str], Argument(metavar="RUN...", help="The runs' names.")]
) -> None:
    """Delete runs, unless a submission or a blend needs them."""
    from primetime import api

    print(f"Removed {', '.join(api.remove(folder, runs))}.")
