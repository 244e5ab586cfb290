"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class PrimetimeError(Exception):
    """A problem that the user can fix. The message names the cause and the fix."""


def unknown(what: str, name: str, known: Iterable[str]) -> PrimetimeError:
    """The error for a misspelt name, with the nearest right one."""
    names = sorted(known)
    near = get_close_matches(name.lower(), names, n=1)
    hint = f' Did you mean "{near[0]}"?' if near else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There are none."
    return PrimetimeError(f'Unknown {what} "{name}".{hint} {choices}')
