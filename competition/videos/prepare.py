"""From video files to a stored catalogue and its periods."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import polars as pl

from primetime.competition.calendar import SECOND, clock, instant
from primetime.competition.spec import SPEC_FILE, VideoSpec
from primetime.competition.videos import periods
from primetime.competition.videos.catalogue import (
    DETAILS,
    Catalogue,
    videos_and_counts,
    with_category_names,
    with_days,
)
from primetime.competition.videos.headers import COUNTS
from primetime.competition.videos.reading import read_listings
from primetime.competition.videos.target import Target
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import write_record
from primetime.runtime.progress import count

FEWEST_VIDEOS = 60


def prepare(files: Sequence[Path], spec: VideoSpec, target: Target, out: Path) -> None:
    required = ("id", "published", "views", target.column, *(["observed"] if target.daily else []))
    with progress.step(f"Reading {count(len(files), 'file')}", len(files), quiet=True):
        listings = read_listings(files, spec, required, out)
    zone, listed = listings[0].timezone, pl.concat(listing.rows for listing in listings)
    counted = moment(spec.observed_at, zone) if spec.observed_at else _latest(listed["published"])
    videos, counts = videos_and_counts(listed, counted)
    videos = with_category_names(videos, [file.parent for file in files])
    known = with_days(counts, videos, zone).drop_nulls(sorted({target.column, "views"}))
    rows = target.one_row_each(known.with_columns(target=target.column))
    published = rows.unique("video", maintain_order=True)["published"].to_numpy()
    if len(published) < FEWEST_VIDEOS:
        raise PrimetimeError(
            f"The files have {count(len(published), 'video')} whose {target.column} are known. "
            f"Expected at least {FEWEST_VIDEOS}."
            + (" YouTube gives dislikes only to a video's owner." if target.beside_counts else "")
        )
    latest = int(published[int((1 - periods.TESTED) * len(published))])
    test_from = moment(spec.test_from, zone) if spec.test_from else latest
    if not FEWEST_VIDEOS // 2 <= (published < test_from).sum() < len(published):
        first, last = (f"{clock(at, zone):%Y-%m-%d}" for at in published[[0, -1]])
        raise PrimetimeError(
            f"{SPEC_FILE}: test_from, {clock(test_from, zone):%Y-%m-%d}, leaves too few videos on "
            f"one side. They were published from {first} to {last}: choose a date in between."
        )

    Catalogue(videos, counts, rows).save(out)
    notes = [note for listing in listings for note in listing.notes]
    if unknown := counts[target.column].null_count():
        notes.append(
            f"Left out {count(unknown, 'row')} whose {target.column} are missing or hidden."
        )
    has = [name for name in COUNTS if counts[name].count()]
    has += [
        n for n in DETAILS if (videos[n].list.len().sum() if n == "tags" else videos[n].count())
    ]
    record = {
        "timezone": zone,
        "has": has,
        "dated": bool(counts["dated"].all()),
        "on_a_chart": all(listing.on_a_chart for listing in listings),
        "starts": periods.boundaries(published[published < test_from], test_from, spec.folds),
        "notes": notes,
    }
    write_record(out / "competition.json", record)


def moment(time: datetime, zone: str) -> int:
    return round(time.timestamp() * SECOND) if time.tzinfo else instant(time, zone)


def _latest(times: pl.Series) -> int:
    return int(times.to_numpy().max(initial=0))
