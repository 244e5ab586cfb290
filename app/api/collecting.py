"""Collect live counts from YouTube."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from primetime.api.folders import Location, as_path
from primetime.competition.videos.collected import COLLECTED, Collected, collected
from primetime.competition.videos.youtube import (
    BATCH,
    NotFoundError,
    YouTube,
    channel_filter,
    video_id,
)
from primetime.runtime import progress
from primetime.runtime.errors import FatalError, PrimetimeError, disk_faults
from primetime.runtime.progress import count

FOLLOWED_DAYS = 60


@dataclass
class Collection:
    """The result of `collect`: how many snapshots of videos' counts were stored.

    Attributes
    ----------
    path : Path
        The SQLite file that holds the snapshots.
    added : int
        The number of new snapshots.
    known : int
        The number of snapshots that were already stored for today.
    missing : list of str
        The ids of videos that are private or deleted.

    Examples
    --------
    >>> from primetime import api
    >>> done = api.collect("charts", charts="US")  # doctest: +SKIP
    >>> print(done.added, done.missing)  # doctest: +SKIP
    """

    path: Path
    added: int = 0
    known: int = 0
    missing: list[str] = field(default_factory=list)


def collect(
    folder: Location,
    videos: str | Sequence[str] = (),
    *,
    channels: str | Sequence[str] = (),
    charts: str | Sequence[str] = (),
) -> Collection:
    """Fetch today's counts from YouTube, and add them to the folder's collected.sqlite.

    Without videos, channels or charts, it fetches the stored videos that were published in the last
    60 days. The environment variable YOUTUBE_API_KEY must hold your key.

    Parameters
    ----------
    folder : str or path
        The folder to collect into. It is created if necessary.
    videos : str or list of str, optional
        Videos, by id or address.
    channels : str or list of str, optional
        Channels whose uploads to fetch, by @handle, id or address.
    charts : str or list of str, optional
        Countries whose chart to fetch, such as "US".

    Returns
    -------
    Collection
        How many snapshots were added, and which videos are missing.

    Examples
    --------
    This needs YouTube, so the tests skip it.

    >>> from primetime import api
    >>> api.collect("charts", charts="US").added  # doctest: +SKIP
    """
    ids, channels, countries = (
        list(map(video_id, _listed(videos))),
        _listed(channels, r"\s*,\s*"),
        _listed(charts),
    )
    if re.match(r"https?:|(www\.)?youtu(\.be|be\.com)", str(folder)):
        raise PrimetimeError("Name the folder first, as in: primetime collect DIR VIDEO.")
    for channel in channels:
        channel_filter(channel)
    if wrong := [code for code in countries if not re.fullmatch("[A-Za-z]{2}", code)]:
        raise PrimetimeError(
            f'The chart is "{wrong[0]}". Expected a country\'s code, such as US or KR.'
        )
    done, now = Collection(as_path(folder) / COLLECTED), datetime.now(UTC)
    if not (ids or channels or countries or done.path.exists()):
        raise PrimetimeError(
            "Nothing is collected here yet. Name videos, a --channel or a --chart."
        )
    youtube, unfound = YouTube(), []
    with disk_faults():
        done.path.parent.mkdir(parents=True, exist_ok=True)
    with collected(done.path, create=True) as store, progress.step("Collecting", quiet=True):
        if not (ids or channels or countries):
            ids = store.published_since(f"{now - timedelta(FOLLOWED_DAYS):%F}")
        # If the quota is too small for all, tomorrow begins with those that today left out.
        last = store.last_fetched()
        ids.sort(key=lambda video: last.get(video, ""))
        try:
            for country in countries:
                try:
                    for page in youtube.chart(country.upper()):
                        done.added += (new := store.add(page))
                        done.known += len(page) - new
                except NotFoundError as error:
                    unfound.append(f"There is no chart for {country}. {error}")
            _fetch([ids], youtube, store, done)
            for channel in channels:
                try:
                    _fetch(youtube.uploads(channel), youtube, store, done)
                except NotFoundError as error:
                    unfound.append(str(error))
            if unfound:
                raise FatalError(" ".join(unfound))
        except FatalError as error:
            kept = f"Kept {count(done.added, 'new snapshot')}; a repeat adds no duplicates."
            raise PrimetimeError(f"{error} {kept}") from None
    return done


def _fetch(
    pages: Iterable[list[str]], youtube: YouTube, store: Collected, done: Collection
) -> None:
    """What was fetched today costs no quota again. Each batch is stored as it comes."""
    today = store.fetched_on(f"{datetime.now(UTC):%F}")
    for page in pages:
        wanted = [video for video in dict.fromkeys(page) if video not in today]
        done.known += len(set(page)) - len(wanted)
        for batch in (wanted[at : at + BATCH] for at in range(0, len(wanted), BATCH)):
            snapshots = youtube.videos(batch)
            done.added += store.add(snapshots)
            done.missing += sorted(set(batch) - {snapshot["video_id"] for snapshot in snapshots})


def _listed(given: str | Sequence[str], between: str = r"[,\s]+") -> list[str]:
    texts = [given] if isinstance(given, str) else given
    return [part for text in texts for part in re.split(between, text) if part]
