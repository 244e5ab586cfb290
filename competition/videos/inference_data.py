"""Read new or planned videos into a catalogue that the saved models can predict."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.calendar import DAY, HOUR, clock
from primetime.competition.folds import Sample
from primetime.competition.reading.cells import composed
from primetime.competition.reading.values.durations import seconds
from primetime.competition.reading.values.times import TimeReader
from primetime.competition.spans import parse_duration
from primetime.competition.videos.catalogue import (
    DETAILS,
    Catalogue,
    videos_and_counts,
    with_days,
)
from primetime.competition.videos.collected import as_table
from primetime.competition.videos.reading import listing_of, read_listings
from primetime.competition.videos.sites import site_of
from primetime.competition.videos.task import VideoTask
from primetime.competition.videos.view import Videos
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError, unknown

_DAYS_SHOWN, _DAYS_FORECAST = 3, 30


@dataclass(frozen=True)
class Plan:
    """A video that may not exist yet. `time` is on the platform's clock, or the last count's."""

    title: str | None = None
    channel: str | None = None
    length: str | float | None = None
    time: str | datetime | None = None
    category: str | None = None
    tags: str | None = None
    description: str | None = None
    views: float | None = None
    likes: float | None = None
    comments: float | None = None


def from_files(task: VideoTask, files: Sequence[Path]) -> pl.DataFrame:
    """Return the videos that these files list."""
    required = ("id", "published", "views") if task.target.beside_counts else ("id", "published")
    with tempfile.TemporaryDirectory(dir=task.cache.root) as scratch:
        spec = task.spec.model_copy(update={"timezone": task.timezone})
        listings = read_listings(files, spec, required, Path(scratch))
    for note in (note for listing in listings for note in listing.notes):
        progress.say(note)
    listed = _by_ids(task, pl.concat(listing.rows for listing in listings))
    if lacking := [
        name
        for name in ("title", "channel", "length")
        if name in task.has and _is_empty(listed, name)
    ]:
        progress.say(f"The files have no {' or '.join(lacking)}, so the forecasts are rougher.")
    return listed


def from_site(task: VideoTask, given: str) -> pl.DataFrame:
    """Return one video's current details and counts, fetched from YouTube or Bilibili."""
    site = site_of(given)
    wanted = site.video_id(given)
    if not (found := site().videos([wanted]).get(wanted)):
        raise PrimetimeError(f"{site.name} does not show {wanted}: it is private or deleted.")
    spec = task.spec.model_copy(update={"timezone": task.timezone})
    return _by_ids(task, listing_of(as_table([found]), site.name, spec, task.cache.root).rows)


def from_plan(task: VideoTask, plan: Plan) -> pl.DataFrame:
    """Return a planned video as a listing of one row.

    Details that the plan omits come from the channel's latest video, or else from a typical one.
    """
    if task.target.beside_counts and not (plan.views or 0) > 0:
        raise PrimetimeError(
            "Dislikes are estimated from --views, and best with --likes and --comments."
        )
    videos = task.catalogue.videos
    own = videos.filter(pl.col("channel") == (task.channel(plan.channel or "") or ""))
    if plan.channel and "channel" in task.has and own.is_empty():
        progress.say(f'The data has no channel "{plan.channel}", so the forecast is for a new one.')
    usual = ["category", "language", "live", "licensed", "for_kids", "captions"]
    template = (
        own.tail(1)
        if len(own)
        else videos.select(
            pl.col(usual).drop_nulls().mode().sort().first(), pl.col("length").median()
        )
    )
    row = {**dict.fromkeys(DETAILS), "tags": [], **template.row(0, named=True)}
    given = {
        "id": "planned",
        "title": plan.title,
        "description": plan.description,
        "channel": row["channel"] or plan.channel,
        "category": _category(task, plan.category) if plan.category else None,
        "length": _length(plan.length) if plan.length else None,
        "tags": plan.tags
        and [tag.strip().lower() for tag in plan.tags.replace("|", ",").split(",")],
        "published": (published := _time(task, plan.time)),
        "views": plan.views,
        "likes": plan.likes,
        "comments": plan.comments,
        "counted": max(published, _last_count(task)),
    }
    listed = _listed(task.catalogue).clear()
    row |= {"title": None} | {name: value for name, value in given.items() if value is not None}
    planned = pl.DataFrame([{name: row.get(name) for name in listed.columns}], listed.schema)
    return planned.with_columns(
        composed(pl.selectors.string()), pl.col("tags").list.eval(composed(pl.element()))
    )


def write_inference_data(
    task: VideoTask, listed: pl.DataFrame, days: Sequence[int], out: Path
) -> pl.Series:
    """Write the videos to predict to `out`, with the competition's counts as their history.

    Return the ids of the rows that were asked for. For velocity, `days` replaces the ages in the
    files. A video's forecasts are adjusted to each other, so all the usual ages are written too:
    the forecast for one of them is then the same whichever of the others are asked for.
    """
    old = _listed(task.catalogue)
    counted = max(int(old["counted"].to_numpy().max()), int(listed["published"].to_numpy().max()))
    asked, asked_counts = videos_and_counts(listed, counted)
    # A video that the competition knows keeps its counts, and takes its details from the files.
    details = asked.drop("video")
    old = pl.concat(
        [old.join(details, "id", "anti"), old.drop("published", *DETAILS).join(details, "id")],
        how="diagonal",
    )
    videos, counts = videos_and_counts(pl.concat([old, listed], how="diagonal"), counted)
    rows = with_days(asked_counts, asked, task.timezone)
    wanted = pl.lit(True)
    if task.target.daily and (days or not rows["dated"].all()):
        usual = _usual_days(task)
        rows = _at_ages(task, asked, sorted({*days, *usual}), rows.schema)
        wanted = pl.col("days").is_in(days or usual[:_DAYS_SHOWN])
    if task.target.beside_counts:
        rows = rows.drop_nulls("views")
        if without := len(asked) - rows["video"].n_unique():
            progress.say(f"Left out {progress.count(without, 'video')} without views.")
    if rows.is_empty():
        raise PrimetimeError("There is no video to predict.")
    rows = task.target.one_row_each(rows.drop("video").join(videos.select("id", "video"), "id"))
    Catalogue(videos, counts, rows).save(out)
    return rows.filter(wanted)["key"]


def read_inference_data(task: VideoTask, folder: Path) -> tuple[Videos, pl.Series]:
    """Return the videos that `write_inference_data` put in `folder`, and their rows' ids."""
    catalogue = Catalogue.load(folder)
    every = Sample(task.test.period, np.arange(len(catalogue.rows), dtype=np.int32))
    return task.history(every, catalogue), catalogue.rows["key"]


def _usual_days(task: VideoTask) -> list[int]:
    """Return the ages at which the competition's videos were counted, the commonest first."""
    ages, rows = np.unique(task.catalogue.rows["days"], return_counts=True)
    return [int(age) for age in ages[np.argsort(-rows, kind="stable")[:_DAYS_FORECAST]]]


def _at_ages(
    task: VideoTask, videos: pl.DataFrame, days: Sequence[int], schema: pl.Schema
) -> pl.DataFrame:
    """Return a row for each video at each of these ages, at the usual time of day of a count."""
    hour = int(np.median(task.catalogue.counts["observed"].to_numpy() % DAY))
    rows = videos.select(
        "video", "id", "published", days=pl.lit(list(days), pl.List(pl.Int64))
    ).explode("days")
    observed = (pl.col("published") // DAY + pl.col("days") - 1) * DAY + hour
    rows = rows.with_columns(observed=pl.max_horizontal(observed, pl.col("published") + HOUR))
    return pl.concat([pl.DataFrame(schema=schema), rows], how="diagonal_relaxed")


def _listed(catalogue: Catalogue) -> pl.DataFrame:
    """Return the catalogue as `read_listing` would give it."""
    rows = catalogue.counts.join(catalogue.videos, "video")
    rows = rows.with_columns(counted="observed", observed=pl.when("dated").then("observed"))
    return rows.drop("video", "dated")


def _by_ids(task: VideoTask, listed: pl.DataFrame) -> pl.DataFrame:
    """Replace the names of channels and categories with the competition's ids for them."""
    for role in sorted(task.has & {"channel", "category"}):
        known = task.catalogue.videos.select(role, name=pl.col(f"{role}_name").str.to_lowercase())
        known = known.drop_nulls().unique().filter(pl.col("name").is_unique())
        given, ids = pl.coalesce(role, f"{role}_name"), task.catalogue.videos[role].implode()
        named = given.str.to_lowercase().replace_strict(known["name"], known[role], default=given)
        listed = listed.with_columns(
            pl.when(given.is_in(ids)).then(given).otherwise(named).alias(role)
        )
    new = set(listed["channel"].drop_nulls()) - set(task.catalogue.videos["channel"].drop_nulls())
    if new and "channel" in task.has:
        progress.say(f"The competition has no history of {progress.count(len(new), 'channel')}.")
    return listed


def _is_empty(listed: pl.DataFrame, name: str) -> bool:
    return not listed[name].count() and not (name == "channel" and listed["channel_name"].count())


def _last_count(task: VideoTask) -> int:
    return int(task.catalogue.counts["observed"].to_numpy().max())


def _category(task: VideoTask, given: str) -> str:
    known = dict(
        task.catalogue.videos.select("category", "category_name").drop_nulls().unique().rows()
    )
    for category, name in sorted(known.items()):
        if given.strip().lower() in (category.lower(), name.lower()):
            return str(category)
    raise unknown("category", given, known.values())


def _length(given: str | float) -> float:
    try:
        length = seconds(pl.Series([str(given).strip()]))[0] or parse_duration(str(given))
    except ValueError:
        length = 0
    if not length > 0:
        raise PrimetimeError(
            f'length is "{given}". Expected seconds, or a time such as 12:30 or 8m.'
        )
    return float(length)


def _time(task: VideoTask, given: str | datetime | None) -> int:
    def day_first() -> bool:
        raise PrimetimeError(f'time is "{given}". Put the year first, as in 2026-09-17 18:00.')

    latest = _last_count(task)
    if not given:
        # Assume that the counts behind a dislike estimate are as old as the competition's usually
        # are.
        rows = task.catalogue.rows
        age = int(np.median(rows["observed"] - rows["published"]))
        latest -= age * (task.target.beside_counts)
        progress.say(
            f"Without --time, it is posted at {clock(latest, task.timezone):%Y-%m-%d %H:%M}."
        )
        return latest
    text = str(given).strip()
    if (moment := TimeReader(task.timezone, None, day_first)(pl.Series([text]))[0]) is None:
        example = f"{clock(task.starts[task.test.period], task.timezone):%Y-%m-%d} 18:00"
        raise PrimetimeError(f'time is "{given}". Expected a date and time, such as "{example}".')
    if (later := (moment - latest) // DAY) > 30:
        progress.say(f"That is {later:,} days after the last count, so channels look inactive.")
    return int(moment)
