"""Sizes past which input is refused. docs/data.md lists them."""

from primetime.runtime.errors import PrimetimeError

USERS = 5_000_000
WEEKS = 6000
SLOTS_A_DAY = 48
CLASSES = 200
ROWS = 20_000_000
TITLES = 2_000_000
VIDEO_ROWS = 5_000_000


def check(number: int, limit: int, what: str, fix: str) -> None:
    if number > limit:
        raise PrimetimeError(f"The data has {number:,} {what}; the limit is {limit:,}. {fix}")
