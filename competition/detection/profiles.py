"""Count what each column of a table holds, and draw rows from all over it, in one pass."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from primetime.competition.reading import cells

_SAMPLE_ROWS = 3000
# Distinct values are counted exactly up to this many, and beyond that to within about 1%.
_MOST_HASHES = 100_000
_MISSING = sorted(
    {way(text) for text in cells.MISSING for way in (str.lower, str.upper, str.title)}
    | {"NaN", "NaT"}
)


@dataclass(frozen=True, eq=False)
class Profile:
    """A column's counts over all its `rows`. Each column's `sample` is of the same rows."""

    name: str
    sample: pl.Series
    rows: int
    filled: int
    distinct: int


def profiles(batches: Iterable[pl.DataFrame]) -> list[Profile]:
    """Return a profile of each column in these batches. Memory does not grow with their number."""
    rows, sample, draws = 0, pl.DataFrame(), pl.Series(dtype=pl.UInt64)
    filled, hashes = dict[str, int](), dict[str, pl.Series]()
    for batch in batches:
        text = pl.selectors.string()
        batch = batch.with_columns(pl.when(~text.is_in(_MISSING)).then(text))
        for column in batch:
            filled[column.name] = filled.get(column.name, 0) + column.count()
            values = column if column.dtype.is_integer() else cells.as_text(column)
            hashes[column.name] = _lowest(hashes.get(column.name), values.drop_nulls().hash())
        # The rows whose numbers have the lowest hashes are a random sample, the same each time.
        drawn = pl.int_range(rows, rows + len(batch), eager=True).hash()
        draws = pl.concat([draws, drawn])
        kept = draws <= draws.bottom_k(_SAMPLE_ROWS).max() if len(draws) else draws.is_null()
        sample = pl.concat([sample, batch], how="diagonal_relaxed").filter(kept).rechunk()
        rows, draws = rows + len(batch), draws.filter(kept)
    return [Profile(c.name, c, rows, filled[c.name], _count(hashes[c.name])) for c in sample]


def _lowest(kept: pl.Series | None, hashes: pl.Series) -> pl.Series:
    """Return the lowest distinct hashes among those kept so far and these."""
    if kept is not None:
        new = hashes.filter(hashes < kept.max()) if len(kept) == _MOST_HASHES else hashes
        hashes = pl.concat([kept, new])
    return hashes.unique().bottom_k(_MOST_HASHES)


def _count(lowest: pl.Series) -> int:
    """Return how many distinct values there are. The more, the closer their hashes lie."""
    if len(lowest) < _MOST_HASHES:
        return len(lowest)
    return round(_MOST_HASHES * 2.0**64 / float(lowest.to_numpy().max()))
