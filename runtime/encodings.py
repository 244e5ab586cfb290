"""Print any text on a stream whose encoding lacks some letters, as Windows' cp950 lacks ²."""

import codecs
import unicodedata

NEAREST = "primetime-nearest"
"""The name to give as `errors` when encoding."""


def _nearest(error: UnicodeError) -> tuple[str, int]:
    """Write R² as R2, and a letter that has no plain form as its escape."""
    assert isinstance(error, UnicodeEncodeError)
    plain = unicodedata.normalize("NFKC", error.object[error.start : error.end])
    return plain.encode("ascii", "backslashreplace").decode("ascii"), error.end


codecs.register_error(NEAREST, _nearest)


def printable(text: str, stream: object) -> str:
    """Return `text` in the letters that `stream` can take."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, NEAREST).decode(encoding)
