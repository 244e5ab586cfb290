"""The commands for snapshots of videos: collect them, and audit them."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from primetime.cli import options
from primetime.cli.options import Folder, TableFile
from primetime.runtime.progress import count

app = Typer()


def _file(words: str) -> Any:
    return Option(metavar="FILE", help=words)


# A video's id may begin with a dash.
@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def collect(
    folder: Folder,
    videos: Annotated[
        list[str] | None, Argument(metavar="[VIDEO...]", help="Ids or addresses.")
    ] = None,
    video: Annotated[list[str] | None, Option(metavar="URL", help="One more video.")] = None,
    channel: Annotated[
        list[str] | None, Option(metavar="@HANDLE|URL", help="A channel's uploads.")
    ] = None,
    chart: Annotated[
        list[str] | None, Option(metavar="US", help="A country's YouTube chart.")
    ] = None,
    forget_after: Annotated[
        str | None, Option(metavar="30d", help="Delete the snapshots that are older than this.")
    ] = None,
    pause: Annotated[
        float | None, Option(metavar="SECONDS", help="Between requests. For Bilibili, 2.")
    ] = None,
) -> None:
    """Add today's counts from YouTube or Bilibili to DIR/collected.sqlite.

    With nothing named, the stored videos of the last 60 days are counted again. YouTube's key comes
    from YOUTUBE_API_KEY. Its developer policies allow storing its data for 30 days, and restrict
    offering metrics derived from it. Bilibili needs the extra `bilibili`.
    """
    from primetime import api

    done = api.collect(
        folder,
        [*(videos or ()), *(video or ())],
        channels=channel or (),
        charts=chart or (),
        forget_after=forget_after,
        pause=pause,
    )
    known = f" Today's were there already for {count(done.known, 'video')}." if done.known else ""
    print(f"Added {count(done.added, 'snapshot')} to {done.path}.{known}")
    if done.missing:
        print(
            f"Private or deleted: {count(len(done.missing), 'video')}, such as {done.missing[0]}."
        )


@app.command()
def audit(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Snapshots, or a folder that collects them.")
    ],
    out: TableFile,
    preset: Annotated[
        str | None, Option(metavar="article", help="The K-pop write-up's method.")
    ] = None,
    refit: Annotated[bool, Option("--refit", help="Fit the write-up's formulas anew.")] = False,
    reference: Annotated[
        Path | None, _file("Saved curves, or other snapshots to fit them to.")
    ] = None,
    save_reference: Annotated[Path | None, _file("Keep the curves in this .json file.")] = None,
    daily: Annotated[Path | None, _file("Also write a table by day.")] = None,
    weekly: Annotated[Path | None, _file("Also write one by Friday-to-Thursday week.")] = None,
    report: Annotated[Path | None, _file("The HTML report. Without it, beside --out.")] = None,
    columns: Annotated[str, Option(metavar="views=NAME,...", help="Columns of other names.")] = "",
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 3/4/2026.")
    ] = None,
    drop_bad_rows: Annotated[
        bool, Option("--drop-bad-rows", help="Skip rows that cannot be read.")
    ] = False,
    encoding: Annotated[str | None, Option(metavar="big5", help="If it is not UTF-8.")] = None,
    separator: Annotated[
        str | None, Option(metavar="::", help='An unusual one, or " " for runs of spaces.')
    ] = None,
    header: Annotated[str, Option(metavar="NAME,...", help="For files without one.")] = "",
    time_format: Annotated[
        str | None, Option(metavar="%d.%m.%Y", help="A strftime pattern.")
    ] = None,
    time_is: Annotated[str | None, Option(metavar="end", help="As in competition.toml.")] = None,
    duration_unit: Annotated[
        str | None, Option(metavar="ms", help="As in competition.toml.")
    ] = None,
) -> None:
    """Estimate each video's non-organic views, from its counts over the days."""
    from primetime import api

    found = api.audit(
        files,
        out=out,
        preset=preset,
        refit=refit,
        reference=reference,
        save_reference=save_reference,
        daily=daily,
        weekly=weekly,
        report=report,
        columns=options.pairs([columns], "--columns", "views=Hits"),
        day_first=day_first,
        drop_bad_rows=drop_bad_rows,
        encoding=encoding,
        separator=separator,
        header=[name.strip() for name in header.split(",")] if header else None,
        time_format=time_format,
        time_is=time_is,
        duration_unit=duration_unit,
    )
    print(f"Wrote {out}.", *found.summary(), sep="\n")
