"""What the collector asks of a video site."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from primetime.competition.videos.collected import Snapshot
from primetime.runtime.errors import PrimetimeError


class NotFoundError(PrimetimeError):
    """The site has no such channel, playlist or chart."""


class Site(ABC):
    """A client of one video site. It raises `FatalError` when no further request could succeed."""

    name: ClassVar[str]
    # The most videos that `videos` takes at a time. Each such batch is stored as it arrives.
    batch: ClassVar[int]
    # The seconds to wait between two requests.
    pause: float = 0

    def __init__(self, pause: float | None = None) -> None:
        if pause is not None:
            self.pause = pause

    @staticmethod
    @abstractmethod
    def video_id(given: str) -> str:
        """Return the id in a video's id or address, without asking the site."""

    @staticmethod
    @abstractmethod
    def channel_key(given: str) -> object:
        """Return what the site finds this channel by, without asking the site."""

    @abstractmethod
    def videos(self, ids: Sequence[str]) -> dict[str, Snapshot]:
        """Return the videos' snapshots, by the ids given. Those that are not shown are left out."""

    @abstractmethod
    def uploads(self, channel: str) -> Iterator[list[str]]:
        """Yield the ids of a channel's videos as they arrive, newest first."""
