"""The errors that users are meant to see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# Libraries wrap these in exceptions of their own, and only the system's words survive.
_FULL = (
    "no space left",
    "disk quota exceeded",
    "disk is full",
    "file too large",
    "not enough space",
)
_READ_ONLY = ("read-only file system", "readonly database")


class PrimetimeError(Exception):
    """A problem that the user can fix. The message names the cause and the fix."""


class FatalError(PrimetimeError):
    """A failure of the disk or the cluster, after which no other step could succeed."""


class OutOfTimeError(PrimetimeError):
    """The error for work that did not finish before its deadline."""


class JobError(PrimetimeError):
    """The error for a job that crashed. The message is the cause."""


class OwnCodeError(PrimetimeError):
    """An error in the user's own code. The message has their part of the traceback."""


def unknown(
    what: str, name: str, known: Iterable[str], listed: Iterable[str] | None = None
) -> PrimetimeError:
    """Return the error for an unknown name, suggesting the nearest known one.

    Where there are too many to list, `listed` has the main ones.
    """
    names = sorted(known)
    near = get_close_matches(name.lower(), names, n=1)
    hint = f' Did you mean "{near[0]}"?' if near else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There are none."
    if listed is not None and (main := sorted(listed)) != names:
        choices = f"Choose from: {', '.join(main)}, or the library's own names."
    return PrimetimeError(f'Unknown {what} "{name}".{hint} {choices}')


def disk_fault(error: BaseException | None) -> FatalError | None:
    """Return a clear error if a full or read-only disk caused this one, however it was wrapped."""
    while error and not isinstance(error, PrimetimeError):
        text, place = str(error).lower(), getattr(error, "filename", None)
        if any(words in text for words in _FULL):
            return FatalError(
                "The disk is full. Free some space, as `primetime clean` does, and run the same "
                "command again: it keeps what was finished."
            )
        if "disk i/o error" in text:
            return FatalError(
                "The disk is full, or failing. Free some space, and run the command again."
            )
        if isinstance(error, PermissionError) or any(words in text for words in _READ_ONLY):
            return FatalError(
                f"{place or 'A file'} is read-only, or not yours to use. Primetime keeps its work "
                "in the competition's folder: allow writing there, or copy it somewhere else."
            )
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def disk_faults() -> Iterator[None]:
    """Turn any error in this block that a full or read-only disk caused into a clear message."""
    try:
        yield
    except Exception as error:
        if fault := disk_fault(error):
            raise fault from error
        raise
