"""What a report is made of. All text is plain: the template escapes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl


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
class Details:
    """A list or small table that a look-up shows for the entry that is picked.

    The first column of `rows` is also a column of the look-up's entries, and an entry gets the rows
    that have its value, in their order. `columns` is as in `Lookup`; a single one makes a list.
    An entry without rows gets the sentence `empty`, or no heading at all if there is none.
    `chart` names a function of the page's scripts that draws the rows' numbers instead.
    """

    title: str
    rows: pl.DataFrame
    columns: Mapping[str, str]
    empty: str = ""
    chart: str = ""


@dataclass(frozen=True)
class Lookup:
    """A table that can be searched, sorted and paged, with details of the entry that is picked.

    `columns` maps each heading to a template over the columns of `entries`, such as "{name}",
    "{chance:.0%}" or "{low:,.0f} to {high:,.0f}". A number's form is `[+][,].Nf` or `[+].N%`. A
    column sorts by its first field. Further lines of a template are written small, and a line
    with a missing value is left out. Text that repeats is stored once.

    A query matches the columns `ids` whole, and the columns `names` by words. `noun` is what one
    entry is, such as "user". `absent` lists what exists but has no entry, the most wanted first,
    in the columns `id`, `reason` (a sentence) and, if it has one, `name`. As much of it is kept as
    fits in `absent_bytes`. `no_match` is the sentence for a query that is found in neither.
    """

    title: str
    noun: str
    entries: pl.DataFrame
    columns: Mapping[str, str]
    ids: Sequence[str] = ()
    names: Sequence[str] = ()
    details: Sequence[Details] = ()
    no_match: str = "No match."
    absent: pl.DataFrame | None = None
    absent_bytes: int = 1_000_000
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """A section of the report.

    `headlines` are its sentences for the top of the report. `titles` feeds the title map, and
    `unmapped` lists the other titles, as a look-up's `absent` does. A section that is about the
    `modelling`, and not the reader's answer, goes below the others under a heading of its own, and
    its headlines come last.
    """

    title: str
    text: Sequence[str] = ()
    panels: Sequence[Chart | Table | Lookup] = ()
    headlines: Sequence[str] = ()
    titles: list[dict[str, Any]] = field(default_factory=list)
    unmapped: pl.DataFrame | None = None
    modelling: bool = False
