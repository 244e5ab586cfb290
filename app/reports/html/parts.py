"""What a report is made of. All text is plain: the template escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Chart:
    """A chart in the report.

    `svg` is a data URL of the image, and `caption` says how to read it.
    """

    title: str
    svg: str
    caption: str


@dataclass(frozen=True)
class Table:
    """A table in the report. Its first column holds names, and the others hold numbers."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """A section of the report.

    `headlines` are its sentences for the top of the report. `titles` feeds the title map, `lookup`
    the search box, and `bands` the audit's videos.
    """

    title: str
    text: Sequence[str] = ()
    panels: Sequence[Chart | Table] = ()
    headlines: Sequence[str] = ()
    titles: list[dict[str, Any]] = field(default_factory=list)
    lookup: dict[str, Any] = field(default_factory=dict)
    bands: Sequence[dict[str, Any]] = ()
