"""Tell which site a video or a channel is on."""

import re

from primetime.competition.videos.bilibili import ID, Bilibili
from primetime.competition.videos.site import Site
from primetime.competition.videos.youtube import YouTube

_BILIBILI = rf"({ID}|(https?://)?([\w-]+\.)*(bilibili\.com|b23\.tv)/.*)"


def site_of(given: str) -> type[Site]:
    """Return the site of an id or an address. Whatever is not Bilibili's is tried as YouTube's."""
    return Bilibili if re.fullmatch(_BILIBILI, given.strip()) else YouTube
