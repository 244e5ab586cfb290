"""What a column's name says: which column it is, and whether its times are in UTC."""

import re

# As a word of its own, so not in "outcome", and without an offset, so not in "UTC+8".
_UTC = re.compile(
    r"((?<![A-Za-z])(?i:utc|gmt)|(?<=[a-z])(Utc|UTC|Gmt|GMT)|(?i:utc$|^utc(time|date)\w*))"
    r"(?![a-z]|\s*[-+\u2212]\s*0*[1-9])"
)


def column_key(name: str) -> str:
    """Return a header without case, spaces and punctuation, so that "User ID" is "user_id"."""
    return re.sub(r"[\W_]+", "", name.casefold())


def names_utc(name: str) -> bool:
    """Return whether a column is named like "Created (UTC)", so that `timezone` is not its zone."""
    return bool(_UTC.search(name.strip()))
