"""The YouTube Data API: videos, charts and a channel's uploads, a page at a time."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from primetime.competition.videos.collected import Snapshot, snapshot
from primetime.competition.videos.site import NotFoundError, Site
from primetime.runtime import progress
from primetime.runtime.errors import FatalError, PrimetimeError

KEY_VARIABLE, ADDRESS_VARIABLE = "YOUTUBE_API_KEY", "PRIMETIME_YOUTUBE_API"
_LONGEST_LIST = 20_000
_ADDRESS = "https://www.googleapis.com/youtube/v3"
_PARTS = "snippet,statistics,contentDetails,status"
_TIMEOUT_SECONDS, _PAUSES = 20, (1, 2, 4, 8)
_PASSING = ("rateLimitExceeded", "userRateLimitExceeded")
_QUOTA = ("quotaExceeded", "dailyLimitExceeded")
_HOST = r"(.+\.)?(youtube\.com|youtube-nocookie\.com|youtu\.be)"


def video_id(given: str) -> str:
    """Return the video's id, given an id or a watch, youtu.be, shorts, embed or live address."""
    found = text = given.strip()
    if "/" in text:
        address = urlsplit(text if "//" in text else f"//{text}")
        path = re.fullmatch(r"/(?:(?:shorts|embed|live|v)/)?([^/]+)/?", address.path)
        found = parse_qs(address.query).get("v", [path[1] if path else ""])[0]
        found *= bool(re.fullmatch(_HOST, address.hostname or ""))
    if not re.fullmatch(r"[\w-]{11}", found, re.ASCII):
        raise PrimetimeError(
            f'"{given}" is no YouTube video. Expected its address, or its 11 characters.'
        )
    return found


def channel_filter(given: str) -> dict[str, str]:
    """Return the channels.list filter for a channel's id, its @handle or an address with either."""
    text = unquote(given.strip())
    found = re.fullmatch(
        rf"(?:(?:https?://)?{_HOST}/)?(channel/|user/|c/)?([^/?#\s]+)(?:[/?#].*)?", text
    )
    if not found or found[3] == "c/" or _is_of_a_video(text):
        raise PrimetimeError(
            f'"{given}" is no channel that can be looked up. Give its @handle, or its id.'
        )
    if re.fullmatch(r"UC[\w-]{22}", found[4]):
        return {"id": found[4]}
    return {"forUsername" if found[3] == "user/" else "forHandle": found[4]}


def _is_of_a_video(text: str) -> bool:
    return bool(re.search(r"youtu\.be/|\.com/(watch|shorts|embed|live|playlist)\b", text))


class YouTube(Site):
    """A client of the YouTube Data API. Each call costs one unit of quota. Errors omit the key."""

    name, batch = "YouTube", 50
    video_id, channel_key = staticmethod(video_id), staticmethod(channel_filter)

    def __init__(self, pause: float | None = None) -> None:
        import requests

        super().__init__(pause)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not self._key:
            raise PrimetimeError(
                f"Set {KEY_VARIABLE} to an API key from the Google Cloud console, for a project "
                "that has the YouTube Data API v3 enabled."
            )
        self._address = os.environ.get(ADDRESS_VARIABLE, _ADDRESS).rstrip("/")
        self._session = requests.Session()

    def videos(self, ids: Sequence[str]) -> dict[str, Snapshot]:
        items = self._get("videos", part=_PARTS, id=",".join(ids)).get("items", []) if ids else []
        return {item["id"]: _snapshot(item, None) for item in items if item["id"] in ids}

    def chart(self, country: str) -> Iterator[list[Snapshot]]:
        pages = self._pages("videos", part=_PARTS, chart="mostPopular", regionCode=country)
        return ([_snapshot(item, country) for item in items] for items in pages)

    def uploads(self, channel: str) -> Iterator[list[str]]:
        items = self._get("channels", part="contentDetails", **channel_filter(channel)).get("items")
        if not items:
            raise NotFoundError(f'YouTube has no channel "{channel}". Give its @handle, or its id.')
        playlist = items[0]["contentDetails"]["relatedPlaylists"]["uploads"]
        pages = self._pages("playlistItems", part="contentDetails", playlistId=playlist)
        try:
            first = next(pages)
        except NotFoundError:
            return  # A channel without uploads has no playlist of them.
        listed = 0
        for page in chain([first], pages):
            listed += len(page)
            yield [item["contentDetails"]["videoId"] for item in page]
        if listed >= _LONGEST_LIST:
            progress.say(
                f"The list of {channel} was cut at {_LONGEST_LIST:,} videos, where YouTube ends "
                "it. Name older videos by their ids."
            )

    def _pages(self, resource: str, **query: str) -> Iterator[list[Any]]:
        seen: set[str] = set()
        while True:
            page = self._get(resource, maxResults=str(self.batch), **query)
            yield page.get("items", [])
            if not (token := page.get("nextPageToken")) or token in seen:
                return
            seen.add(token)
            query["pageToken"] = token

    def _get(self, resource: str, **query: str) -> Any:
        for pause in (*_PAUSES, None):
            status, body = self._once(resource, query)
            if status == 200:
                return body
            error = body["error"] if isinstance(body.get("error"), dict) else {}
            reason = next((entry.get("reason") for entry in error.get("errors", [])), None)
            passing = reason in _PASSING or (
                reason not in _QUOTA and (status in (0, 429) or status >= 500)
            )
            if not passing or pause is None:
                break
            time.sleep(pause)
        said = str(error.get("message", "")).replace(self._key, "...").rstrip(".")
        if reason in _QUOTA:
            raise FatalError("The day's quota is used up. It is renewed at midnight, Pacific time.")
        if status == 404 or reason in ("videoChartNotFound", "invalidRegionCode"):
            raise NotFoundError(f"YouTube answered {status}: {said}.")
        if not status:
            raise FatalError(
                f"YouTube did not answer in {len(_PAUSES) + 1} tries. Check the connection."
            )
        hint = "" if passing else f" Check {KEY_VARIABLE}, and that its project may use the API."
        raise FatalError(f"YouTube answered {status}: {said or 'no reason given'}.{hint}")

    def _once(self, resource: str, query: dict[str, str]) -> tuple[int, Any]:
        """Make one request, and return its status and body. Status 0 means no complete answer."""
        import requests

        time.sleep(self.pause)
        try:
            reply = self._session.get(
                f"{self._address}/{resource}",
                params={**query, "key": self._key},
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
            )
        except requests.RequestException:  # Its text holds the address, and so the key.
            return 0, {}
        try:
            return reply.status_code, dict(reply.json())
        except (ValueError, TypeError):
            return 0 if reply.status_code == 200 else reply.status_code, {}


def _snapshot(item: Any, chart: str | None) -> Snapshot:
    """Return the API's item as a snapshot.

    Its counts come as text, and absent ones stay unknown.
    """
    snippet, counts, details, status = (item.get(part, {}) for part in _PARTS.split(","))

    def flag(value: object) -> str | None:
        return None if value is None else str(value).lower()

    known = {
        "published_at": snippet.get("publishedAt"),
        "title": snippet.get("title"),
        "description": snippet.get("description"),
        "tags": "".join(f"{tag}|" for tag in snippet.get("tags", [])) or None,
        "channel_id": snippet.get("channelId"),
        "channel_title": snippet.get("channelTitle"),
        "category_id": snippet.get("categoryId"),
        "duration": details.get("duration"),
        "audio_language": snippet.get("defaultAudioLanguage"),
        "is_live": flag(snippet.get("liveBroadcastContent", "none") != "none"),
        "licensed_content": flag(details.get("licensedContent")),
        "caption_available": flag(details.get("caption")),
        "made_for_kids": flag(status.get("madeForKids")),
        "chart": chart,
        **{
            f"{name}_count": int(counts[f"{name}Count"]) if f"{name}Count" in counts else None
            for name in ("view", "like", "dislike", "comment")
        },
    }
    return snapshot(item["id"], **known)
