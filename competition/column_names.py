"""When two spellings name the same column."""

import re


def column_key(name: str) -> str:
    """Return a header without case, spaces and punctuation, so that "User ID" is "user_id"."""
    return re.sub(r"[\W_]+", "", name.casefold())
