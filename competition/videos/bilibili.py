"""Bilibili's videos and uploaders, through yt-dlp, which keeps up with the site's signing."""

import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from primetime.competition.videos.collected import TIME, Snapshot, snapshot
from primetime.competition.videos.site import NotFoundError, Site
from primetime.runtime import progress
from primetime.runtime.errors import FatalError, PrimetimeError

ADDRESS_VARIABLE = "PRIMETIME_BILIBILI_SITE"
ID, TIMEZONE = "BV[0-9A-Za-z]{10}", "Asia/Shanghai"
_VIDEO = rf"(?:https?://)?(?:(?:www|m)\.)?bilibili\.com/video/({ID}|av\d+)/?(?:[?#].*)?"
_UPLOADER = r"(?:https?://)?(?:space\.bilibili\.com|m\.bilibili\.com/space)/(\d+)(?:[/?#].*)?"
_REFUSING_STATUSES, _REFUSING_CODES = (412, 429), (-352, -401, -412, -509, -799)
_CAPTCHA_PAGE = re.compile(r"\b_riskdata_\s*=[^<]*v_voucher")
_TIMEOUT_SECONDS = 20
_UPGRADE = "If the site has changed, `pip install --upgrade yt-dlp` may help."


class Bilibili(Site):
    """A slow client that stops at the site's first refusal. It downloads no media."""

    name, batch, pause = "Bilibili", 1, 2

    def __init__(self, pause: float | None = None) -> None:
        super().__init__(pause)
        try:
            from yt_dlp import YoutubeDL
        except ImportError:
            raise PrimetimeError(
                'Bilibili needs yt-dlp. Run `pip install ".[bilibili]"` in Primetime\'s folder.'
            ) from None
        options = {
            "quiet": True,
            "no_warnings": True,
            "cachedir": False,
            "noplaylist": True,  # The parts of a video share its counts.
            "sleep_interval_requests": self.pause,
            "socket_timeout": _TIMEOUT_SECONDS,
        }
        self._client = YoutubeDL(options, auto_init=False)
        # yt-dlp takes some refusals for warnings and goes on asking, so we see each reply first.
        self._send, self._client.urlopen = self._client.urlopen, self._checked_reply
        self._last_was_unreadable = False

    @staticmethod
    def video_id(given: str) -> str:
        found = re.fullmatch(f"({ID})|{_VIDEO}", given.strip())
        if not found:
            raise PrimetimeError(
                f'"{given}" is no Bilibili video. Expected https://www.bilibili.com/video/BV..., '
                "or that id. An uploader's address goes after --channel."
            )
        # The older, numbered ids stay addresses, since some would pass for YouTube's.
        name = found[1] or found[2]
        return name if name.startswith("BV") else f"bilibili.com/video/{name}"

    @staticmethod
    def channel_key(given: str) -> str:
        if not (found := re.fullmatch(_UPLOADER, given.strip())):
            raise PrimetimeError(
                f'"{given}" is no Bilibili uploader. Expected https://space.bilibili.com/UID.'
            )
        return found[1]

    def videos(self, ids: Sequence[str]) -> dict[str, Snapshot]:
        found = {video: self._details(video.rpartition("/")[2]) for video in ids}
        return {video: _snapshot(info) for video, info in found.items() if "view_count" in info}

    def uploads(self, channel: str) -> Iterator[list[str]]:
        from yt_dlp.utils import ExtractorError

        address = f"https://space.bilibili.com/{self.channel_key(channel)}/video"
        try:
            listed = self._listed("BilibiliSpaceVideo", address)
            if not (first := next(listed, None)):
                raise NotFoundError(f"Bilibili lists no videos at {address}. Check the UID.")
            yield [first]
            yield from ([video] for video in listed)
        except (ExtractorError, KeyError) as error:
            raise NotFoundError(f"yt-dlp could not list {address}: {_cause(error)}") from None

    def _listed(self, extractor: str, address: str) -> Iterator[str]:
        """Yield the ids in a list. One of its entries may stand for a whole series of videos."""
        for entry in self._extract(extractor, address)["entries"]:
            if entry["ie_key"] == "BiliBili":
                yield entry["id"]
            else:
                yield from self._listed(entry["ie_key"], entry["url"])

    def _details(self, video: str) -> Any:
        """Return what yt-dlp knows of a video, which is nothing if the site does not show it."""
        from yt_dlp.utils import ExtractorError

        again, self._last_was_unreadable = self._last_was_unreadable, False
        try:
            return self._extract("BiliBili", f"https://www.bilibili.com/video/{video}")
        except ExtractorError as error:
            if not error.expected:
                # One odd page must not block a channel, but two may be a new kind of refusal.
                fault = f"yt-dlp could not read {video}: {_cause(error)}"
                if again:
                    raise FatalError(fault) from None
                self._last_was_unreadable = True
                progress.say(fault)
            return {}

    def _extract(self, extractor: str, address: str) -> Any:
        return self._client.get_info_extractor(extractor).extract(address)

    def _checked_reply(self, request: Any) -> Any:
        """Send one of yt-dlp's requests, and stop the collection if it is refused or fails."""
        from yt_dlp.networking import Response
        from yt_dlp.networking.exceptions import HTTPError, RequestError

        other = os.environ.get(ADDRESS_VARIABLE)
        root = f"{other.rstrip('/')}/" if other else "https://"
        request.url = root + request.url.partition("://")[2]
        try:
            with self._send(request) as reply:
                body = reply.read()
        except HTTPError as error:
            error.close()
            if error.status == 404:
                raise
            if error.status in _REFUSING_STATUSES:
                raise _refusal(f"HTTP {error.status}") from None
            raise FatalError(f"Bilibili answered {error.status}. Try again later.") from None
        except RequestError:
            raise FatalError("Bilibili did not answer. Check the connection.") from None
        _check_not_refused(body.decode(errors="replace"))
        address = reply.url.replace(root, "https://", 1)
        return Response(io.BytesIO(body), address, reply.headers, reply.status)


def _check_not_refused(body: str) -> None:
    """Stop at a refusal that comes with HTTP 200: a code, or a voucher for a captcha."""
    try:
        # The site may send a second document straight after the one with code -509.
        reply = json.JSONDecoder().raw_decode(body.lstrip())[0]
        code, data = reply["code"], reply.get("data")
    except (ValueError, TypeError, KeyError):
        if _CAPTCHA_PAGE.search(body) and "__INITIAL_STATE__" not in body:
            raise _refusal("a page that asks for a captcha") from None
        return
    if code in _REFUSING_CODES:
        raise _refusal(f"code {code}")
    if isinstance(data, dict) and data.get("v_voucher"):
        raise _refusal("a reply that asks for a captcha")


def _refusal(how: str) -> FatalError:
    return FatalError(
        f"Bilibili refused a request ({how}), so no more were sent. Wait an hour or more, then "
        "run the same command again. A longer --pause makes `collect` ask less often."
    )


def _cause(error: Exception) -> str:
    return f"{str(getattr(error, 'orig_msg', repr(error))).rstrip('.')}. {_UPGRADE}"


def _snapshot(info: Any) -> Snapshot:
    """Return yt-dlp's details as a snapshot of the whole video."""
    # Of a video in several parts, yt-dlp gives the first part's id, title and length.
    video, _, part = info["id"].partition("_p")
    title, seconds, published = info.get("title"), info.get("duration"), info.get("timestamp")
    return snapshot(
        video,
        published_at=published and f"{datetime.fromtimestamp(published, UTC):{TIME}}",
        title=title.rpartition(" p01 ")[0] if part else title,
        description=info.get("description"),
        tags="".join(f"{tag}|" for tag in info.get("tags", [])) or None,
        channel_id=info.get("uploader_id"),
        channel_title=info.get("uploader"),
        duration=str(round(seconds)) if seconds and not part else None,
        **{name: info.get(name) for name in ("view_count", "like_count", "comment_count")},
    )
