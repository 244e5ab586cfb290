"""The commands that put a run to work."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from primetime.cli.options import Folder, RunName, TableFile
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.progress import count

app = Typer()


def _planned(metavar: str, words: str) -> Any:
    return Option(metavar=metavar, help=f"A planned video's {words}.")


@app.command()
def predict(
    folder: Folder,
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE...]", help="Events or videos, with the competition's columns."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="A .csv or .parquet file.")] = None,
    cutoff: Annotated[
        str | None,
        Option(metavar="TIME", help="Predict from then on. Without it, from their end."),
    ] = None,
    run: RunName = None,
    details: Annotated[
        bool, Option("--details", help="Write a list for people: ranked, and with reasons.")
    ] = False,
    days: Annotated[str, Option(metavar="1,3,7", help="For velocity: the ages to forecast.")] = "",
    video: Annotated[
        str | None, Option(metavar="URL", help="A YouTube or Bilibili video, as it is now.")
    ] = None,
    title: Annotated[str | None, _planned("TEXT", "title")] = None,
    channel: Annotated[str | None, _planned("NAME", "channel, by id or name")] = None,
    length: Annotated[str | None, _planned("12:30", "length")] = None,
    time: Annotated[str | None, _planned("WHEN", "time of publication")] = None,
    category: Annotated[str | None, _planned("NAME", "category")] = None,
    tags: Annotated[str | None, _planned("A,B", "tags")] = None,
    description: Annotated[str | None, _planned("TEXT", "description")] = None,
    views: Annotated[float | None, _planned("N", "views, to estimate its dislikes")] = None,
    likes: Annotated[float | None, _planned("N", "likes, likewise")] = None,
    comments: Annotated[float | None, _planned("N", "comments, likewise")] = None,
) -> None:
    """Apply the saved models to newer events, new videos or a planned one, without training."""
    from primetime import api
    from primetime.reports.explain.videos import forecast_line

    is_table = files or cutoff
    if is_table and not out:
        raise PrimetimeError("Name the file to write with --out.")
    texts = {"title": title, "category": category, "tags": tags, "description": description}
    plan = {**texts, "channel": channel, "length": length, "time": time}
    counts = {"views": views, "likes": likes, "comments": comments}
    table = api.predict(
        folder,
        files or (),
        out=out,
        cutoff=cutoff,
        run=run,
        details=details,
        days=days,
        video=video,
        **plan,
        **counts,
    )
    if not is_table:
        print(
            f"Forecast, {table['population'][0]}:", *map(forecast_line, table.to_dicts()), sep="\n"
        )
    if out:
        print(f"Wrote {out}: {count(table.height, 'row')}.")


@app.command()
def schedule(
    folder: Folder,
    out: TableFile,
    pushes: Annotated[int, Option(metavar="N", help="The most pushes for a user.")] = 3,
    gap: Annotated[str, Option(metavar="TIME", help="The least time between two.")] = "12h",
    quiet: Annotated[
        str, Option(metavar="FROM-TO", help="No push then, in audience_timezone; or none.")
    ] = "22:00-08:00",
    threshold: Annotated[float, Option(help="No push for a slot less likely than this.")] = 0.1,
    titles: Annotated[
        Path | None, Option(metavar="FILE", help="A titles submission, to give each push a title.")
    ] = None,
    run: RunName = None,
) -> None:
    """Pick the times of next week's push notifications."""
    from primetime import api

    found = api.schedule(
        folder,
        out=out,
        pushes=pushes,
        gap=gap,
        quiet=quiet,
        threshold=threshold,
        titles=titles,
        run=run,
    )
    print(
        f"Wrote {out}: {found.table.height:,} pushes, which reach {found.reached:,} of "
        f"{count(found.users, 'user')} ({found.reached / found.users:.1%})."
    )
    if not found.tested:
        print("These rules allow no push in the label week. Try a lower --threshold.")
        return
    print(f"Out of fold, of {found.tested:,} pushes each, the share that lands in an active slot:")
    for strategy, rate in found.hit_rates.items():
        print(f"  {rate:6.1%}  {strategy}")
    print("This measures timing, and not the effect of a push.")
