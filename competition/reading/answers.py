"""Tables with an id and one answer a user: labels, samples and submissions."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition import limits
from primetime.competition.reading import cells
from primetime.competition.reading.frames import checked_ids
from primetime.competition.reading.grids import Grid
from primetime.competition.reading.opening import open_table
from primetime.competition.reading.tables import ROW, Table
from primetime.competition.reading.values.columns import further_columns
from primetime.competition.spec import Spec
from primetime.runtime.errors import PrimetimeError

# What a spreadsheet would run.
_FORMULA = r"^=|^[-+@](?=.*[(|!])"
# What would split a title in a list, be taken for such an escape, or run in a spreadsheet.
_UNSAFE = re.compile(r'\s|"|%(?=[0-9A-Fa-f]{2})|' + _FORMULA)
# A number below a trillion with spaces between its thousands.
_GROUPED = r"^[-+\u2212]?[1-9]\d{0,2}( \d{3}){1,3}([.,]\d+)?$"


@dataclass(frozen=True)
class Cells:
    """The `texts` of the table's column `at`, and the `rows` that they stand in."""

    table: Table
    at: int
    rows: pl.Series
    texts: pl.Series

    @property
    def names(self) -> tuple[str, ...]:
        """Return the different cells in order, unless they are too many to name classes."""
        names = self.texts.drop_nulls().unique().sort()
        return tuple(names) if len(names) <= limits.CLASSES else ()

    def require(self, good: NDArray[np.bool_], expected: str) -> None:
        """Stop at the first cell that is not good, and name it."""
        if not good.all():
            row = int(good.argmin())
            raise self.table.bad_cell(self.rows[row], self.at, self.texts[row], expected)


def as_written(column: Cells) -> NDArray[Any]:
    """Return the cells as text, with nothing for an empty one."""
    return column.texts.fill_null("").to_numpy()


def read_answers(
    path: Path, parse: Callable[[Cells], NDArray[Any]] | None = as_written, spec: Spec | None = None
) -> Grid:
    """Return the ids with the (rows, 1) values that `parse` makes of the other column.

    Without `parse` the file is a sample, which may have only its ids.
    """
    return read_columns(path, parse, spec, most=1)


def read_columns(
    path: Path,
    parse: Callable[[Cells], NDArray[Any]] | None,
    spec: Spec | None = None,
    most: int = limits.CLASSES,
) -> Grid:
    """Return the ids with the (rows, columns) values that `parse` makes of the other columns."""
    user = spec.columns.user if spec else "user_id"
    with open_table(path, [user], spec=spec) as table:
        id_at, others = _columns(table, user, not parse, most)
        table.check_ending()
        batches = list(table.batches({"id": id_at} | {str(at): at for at in others if parse}))
        if not sum(map(len, batches)):
            raise PrimetimeError(f"{table.name} has a header but no rows. Save it again.")
        rows = pl.concat(batches)
        ids = checked_ids(table, rows.select(ROW, id=cells.as_text(rows["id"])), id_at, "user")
        values, names = np.zeros((len(rows), 1)), tuple[str, ...]()
        if parse:
            columns = [Cells(table, at, rows[ROW], cells.as_text(rows[str(at)])) for at in others]
            values = np.column_stack([parse(column) for column in columns])
            names = () if columns[1:] else columns[0].names
        held = sorted([(id_at, -1), *((at, place) for place, at in enumerate(others))])
        header = tuple((table.header[at].strip(), place) for at, place in held)
    return Grid(table.name, ids, values, header, names)


def as_text(label: str) -> str:
    """Return a label as it is, or behind an apostrophe if a spreadsheet would run it."""
    return f"'{label}" if re.match(_FORMULA, label) else label


def has_one_answer(path: Path) -> bool:
    """Return whether a table has one column beside its ids."""
    with open_table(path, ["user_id"]) as table:
        return len(further_columns(table, ())) == 2


def are_lists(texts: pl.Series) -> pl.Series:
    """Return whether each cell holds several titles, as in "1 6 20", and no number like 1 620."""
    return (texts.str.contains(r"\S +\S") & ~texts.str.contains(_GROUPED)).fill_null(False)


def joined_titles(titles: Iterable[str]) -> str:
    """Return titles joined by spaces. A space inside a title is written %20, as in an address."""
    return " ".join(_UNSAFE.sub(lambda found: quote(found[0], safe=""), t) for t in titles)


def split_titles(texts: pl.Series) -> pl.Series:
    """Return the distinct titles of each list that `joined_titles` or a competition wrote."""
    lists = texts.fill_null("").str.extract_all(r"\S+")
    words = lists.filter(texts.str.contains("%", literal=True)).explode().unique()
    if len(words):
        lists = lists.list.eval(pl.element().replace(words, list(map(unquote, words))))
    return lists.list.unique(maintain_order=True).alias("title")


def title_lists(texts: pl.Series, known: pl.Series, name: str) -> pl.Series:
    """Return the titles in each cell of the file `name`, as lists.

    Spaces separate titles. But where the file spells one of the `known` titles with plain spaces,
    each cell is one title, and a cell with several stops the command.
    """
    lists = split_titles(texts)
    known = known.drop_nulls().unique()
    spaced = known.filter(known.str.contains(r"\S\s+\S"))
    # Words that are all titles themselves show nothing.
    words = spaced.str.split(" ").list.eval(pl.element().is_in(known.implode()))
    spaced = spaced.filter(~words.list.all())
    if spaced.is_empty() or texts.str.contains("%20", literal=True).any():
        return lists
    if not _padded(texts).str.contains_any(_padded(spaced).to_list()).any():
        return lists
    texts = cells.trimmed(texts)
    others = texts.filter(~texts.is_in(known.implode()))
    found = _padded(others).str.extract_many(_padded(known).to_list())
    if len(several := others.filter(found.list.len() > 1)):
        raise PrimetimeError(
            f'{name}: "{several[0][:60]}" lists titles that have spaces of their own. Separate '
            f'titles by a space, and write their own as %20: "{joined_titles(spaced[:1])}".'
        )
    return texts.to_frame().select(title=pl.concat_list(pl.first()).list.drop_nulls()).to_series()


def _padded(texts: pl.Series) -> pl.Series:
    """Return each word between spaces of its own, so that only whole words match."""
    return " " + texts.str.replace_all(r"[\s,;|]+", "  ") + " "


def _columns(table: Table, user: str, may_lack_answers: bool, most: int) -> tuple[int, list[int]]:
    """Return where the ids and the answers stand."""
    columns = further_columns(table, ())
    named = (at for at in map(table.find, (user, "user_id", "id")) if at is not None)
    id_at = next(named, next(iter(columns.values()), 0))
    others = {name: at for name, at in columns.items() if at != id_at}
    if len(others) > most or not (others or may_lack_answers):
        raise PrimetimeError(
            f"{table.name} has the columns {', '.join(list(columns)[:6])}. Expected the users' "
            "ids and one column of answers. Other columns about users belong under [tables]."
        )
    return id_at, list(others.values())
