"""Collect live counts from YouTube and Bilibili."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from primetime.api.folders import Location, as_path
from primetime.competition.spans import parse_duration
from primetime.competition.videos.collected import COLLECTED, Collected, Snapshot, collected
from primetime.competition.videos.site import NotFoundError, Site
from primetime.competition.videos.sites import site_of
from primetime.competition.videos.youtube import YouTube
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
    forgotten : int
        The number of old snapshots that `forget_after` deleted.

    Examples
    --------
    >>> from primetime import api
    >>> done = api.collect("collected", channels="@noodles")
    >>> done.path.name, done.missing
    ('collected.sqlite', [])
    """

    path: Path
    added: int = 0
    known: int = 0
    missing: list[str] = field(default_factory=list)
    forgotten: int = 0


def collect(
    folder: Location,
    videos: str | Sequence[str] = (),
    *,
    channels: str | Sequence[str] = (),
    charts: str | Sequence[str] = (),
    forget_after: str | None = None,
    pause: float | None = None,
) -> Collection:
    """Fetch today's counts from YouTube or Bilibili, and add them to collected.sqlite.

    Without videos, channels or charts, it fetches the stored videos that were published in the last
    60 days. YouTube needs your key in the environment variable YOUTUBE_API_KEY, and Bilibili needs
    the extra `bilibili`.

    Parameters
    ----------
    folder : str or path
        The folder to collect into. It is created if necessary.
    videos : str or list of str, optional
        Videos, by id or address.
    channels : str or list of str, optional
        Channels whose uploads to fetch: YouTube's by @handle, id or address, and Bilibili's as
        "https://space.bilibili.com/UID".
    charts : str or list of str, optional
        Countries whose YouTube chart to fetch, such as "US".
    forget_after : str, optional
        Delete the snapshots that were fetched longer ago than this, such as "30d". Nothing is
        deleted without it.
    pause : float, optional
        The seconds to wait between requests. By default, 2 for Bilibili and none for YouTube.

    Returns
    -------
    Collection
        How many snapshots were added, and which videos are missing.

    Examples
    --------
    >>> from primetime import api
    >>> api.collect("trending", charts="US", forget_after="30d").added > 0
    True
    """
    if re.match(r"https?:|(\w+\.)?(youtu\.be|youtube\.com|bilibili\.com)", str(folder)):
        raise PrimetimeError("Name the folder first, as in: primetime collect DIR VIDEO.")
    ids = [site_of(video).video_id(video) for video in _listed(videos)]
    channels, countries = _listed(channels, r"\s*,\s*"), _listed(charts)
    _check(channels, countries, pause)
    kept_days = None if forget_after is None else _days(forget_after)
    done, named = Collection(as_path(folder) / COLLECTED), bool(ids or channels or countries)
    if not (named or done.path.exists()):
        raise PrimetimeError(
            "Nothing is collected here yet. Name videos, a --channel or a --chart."
        )
    # A missing key or library should stop the command before it makes a folder.
    sites, youtube = _clients([*ids, *channels], pause), YouTube(pause) if countries else None
    with disk_faults():
        done.path.parent.mkdir(parents=True, exist_ok=True)
    with collected(done.path, create=True) as store, progress.step("Collecting", quiet=True):
        if not named:
            ids = store.published_since(f"{datetime.now(UTC) - timedelta(FOLLOWED_DAYS):%F}")
        if kept_days:
            done.forgotten = store.forget(kept_days)
            progress.say(f"Deleted {count(done.forgotten, 'snapshot')} older than {forget_after}.")
        collector = _Collector(store, done)
        try:
            if youtube:
                for country in countries:
                    collector.chart(youtube, country)
            for kind, site in (sites or _clients(ids, pause)).items():
                collector.videos(site, [[video for video in ids if site_of(video) is kind]])
                for channel in (channel for channel in channels if site_of(channel) is kind):
                    collector.videos(site, site.uploads(channel))
            if collector.not_found:
                raise FatalError(" ".join(collector.not_found))
        except FatalError as error:
            kept = f"Kept {count(done.added, 'new snapshot')}; a repeat adds no duplicates."
            raise PrimetimeError(f"{error} {kept}") from None
    return done


@dataclass
class _Collector:
    """Stores each batch as it arrives. What a site does not have is noted in `not_found`."""

    store: Collected
    done: Collection
    not_found: list[str] = field(default_factory=list)

    def chart(self, youtube: YouTube, country: str) -> None:
        try:
            for page in youtube.chart(country.upper()):
                self._add(page)
        except NotFoundError as error:
            self.not_found.append(f"There is no chart for {country}. {error}")

    def videos(self, site: Site, pages: Iterable[list[str]]) -> None:
        """Fetch the videos that have no snapshot of today: new ones first, then the stalest.

        In this order, a collection that is cut short every day still reaches every video.
        """
        last, today = self.store.last_fetched(), f"{datetime.now(UTC):%F}"
        seen: set[str] = set()
        try:
            for page in pages:
                unseen = [video for video in dict.fromkeys(page) if video not in seen]
                seen.update(unseen)
                self._fetch(site, [video for video in unseen if video not in last])
        except NotFoundError as error:
            self.not_found.append(str(error))
        stored = sorted(seen & last.keys(), key=lambda video: (last[video], video))
        stale = [video for video in stored if last[video] < today]
        self.done.known += len(stored) - len(stale)
        self._fetch(site, stale)

    def _fetch(self, site: Site, ids: list[str]) -> None:
        for batch in (ids[at : at + site.batch] for at in range(0, len(ids), site.batch)):
            found = site.videos(batch)
            self._add(list(found.values()))
            self.done.missing += sorted(set(batch) - found.keys())

    def _add(self, snapshots: list[Snapshot]) -> None:
        self.done.added += (new := self.store.add(snapshots))
        self.done.known += len(snapshots) - new


def _clients(given: list[str], pause: float | None) -> dict[type[Site], Site]:
    """Return a client for each site that these videos and channels are on."""
    return {site: site(pause) for site in dict.fromkeys(map(site_of, given))}


def _check(channels: list[str], countries: list[str], pause: float | None) -> None:
    for channel in channels:
        site_of(channel).channel_key(channel)
    if wrong := [code for code in countries if not re.fullmatch("[A-Za-z]{2}", code)]:
        raise PrimetimeError(
            f'The chart is "{wrong[0]}". Expected a country\'s code, such as US or KR.'
        )
    if pause is not None and not 0 <= pause <= 3600:
        raise PrimetimeError(f"pause is {pause:g}. Expected 0 to 3600 seconds.")


def _days(forget_after: str) -> float:
    """Return the time in days. Less than one is refused, since "30" would mean seconds."""
    with suppress(ValueError):
        if (days := parse_duration(str(forget_after)) / 86400) >= 1:
            return days
    raise PrimetimeError(f'forget_after is "{forget_after}". Expected a day or more, such as 30d.')


def _listed(given: str | Sequence[str], between: str = r"[,\s]+") -> list[str]:
    texts = [given] if isinstance(given, str) else given
    return [part for text in texts for part in re.split(between, text) if part]
