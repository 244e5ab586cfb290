"""Predictions with their ids."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import slot_names
from primetime.runtime.digests import digest, digest_bytes

Placer = Callable[[NDArray[Any], float], NDArray[Any]]


@dataclass(frozen=True)
class Predictions:
    """Predictions, with the ids that they belong to.

    Attributes
    ----------
    ids : polars.Series
        The id of each row.
    values : numpy.ndarray
        The (ids, outputs) predictions.
    id_type : str
        The name of the Polars type that the ids came in, which they have in `frame`.

    Examples
    --------
    >>> predictions = Predictions(pl.Series(["a", "b"]), np.array([[0.25], [0.75]]))
    >>> predictions.at(pl.Series(["b"])).tolist()
    [[0.75]]
    """

    ids: pl.Series
    values: NDArray[Any]
    id_type: str = "String"

    def at(self, ids: pl.Series) -> NDArray[np.float64]:
        """Return the values of `ids`, in that order. An id without a prediction is an error."""
        return np.array(self.values[self._rows(ids)], np.float64)

    def of(self, ids: pl.Series) -> Self:
        """Return the predictions of `ids`, in that order."""
        return replace(self, ids=ids, values=self.values[self._rows(ids)])

    def with_values(self, values: NDArray[Any]) -> Self:
        """Return other predictions of the same things."""
        return replace(self, values=values)

    def followed_by(self, others: Sequence[Self]) -> Self:
        """Return these rows and then the others', which one model predicted block by block."""
        parts = [self, *others]
        values = np.concatenate([part.values for part in parts])
        return replace(self, ids=pl.concat(part.ids for part in parts), values=values)

    def widened(self, others: Sequence[Self]) -> Self:
        """Return predictions with an output for all that any of these predicts for the same ids."""
        return self

    def placer(self, source: Self, ids: pl.Series) -> Placer:
        """Return a function that moves values of these ids from `source`'s outputs to its own.

        Its second argument fills the outputs that `source` lacks.
        """
        return lambda values, fill: values

    @property
    def digest(self) -> str:
        """Return a fingerprint of what is predicted."""
        return digest_bytes(self.values.tobytes())

    def frame(self, id_column: str = "id") -> pl.DataFrame:
        """Return the predictions as a table, with the ids in the type that they came in."""
        values = pl.from_numpy(self.values, slot_names(self.values.shape[1]), orient="row")
        return values.insert_column(0, self._typed_ids.alias(id_column))

    def save(self, path: Path) -> None:
        replace(self, id_type="String").frame().write_parquet(path)

    @staticmethod
    def load(path: Path) -> "Predictions":
        frame = pl.read_parquet(path, glob=False)
        if "title" not in frame:
            return Predictions(frame["id"], frame.drop("id").to_numpy())
        scores, titles = frame["score"].to_numpy(), frame["title"].arr.explode()
        codes = (titles.to_physical().cast(pl.Int32) + 1).fill_null(0).to_numpy()
        names = pl.Series([None], dtype=pl.String).append(cast(pl.Enum, titles.dtype).categories)
        return TitleScores(frame["id"], scores, codes=codes.reshape(scores.shape), titles=names)

    @property
    def _typed_ids(self) -> pl.Series:
        return self.ids.cast(getattr(pl, self.id_type))

    def _rows(self, ids: pl.Series) -> NDArray[Any] | slice:
        if ids.equals(self.ids):
            return slice(None)
        return ids.replace_strict(self.ids, pl.int_range(len(self.ids), eager=True)).to_numpy()


@dataclass(frozen=True)
class TitleScores(Predictions):
    """Predictions that score some titles for each user, and say which titles those are.

    `codes` has the shape of `values`, and indexes `titles`. The code 0 fills the end of a list that
    is too short, with a score of 0. A title that a user's list lacks counts as scored 0 too.
    """

    codes: NDArray[Any] = field(kw_only=True)
    titles: pl.Series = field(kw_only=True)

    @classmethod
    def from_cells(cls, ids: pl.Series, cells: pl.DataFrame) -> Self:
        """Return the scores in a table of `row`, `title` and `score`. Lists keep their order."""
        titles = cells["title"].unique().sort().cast(pl.String)
        code = pl.col("title").cast(pl.Enum(titles)).to_physical().cast(pl.Int32) + 1
        row, place = cells.select("row", place=pl.int_range(pl.len()).over("row")).to_numpy().T
        codes = np.zeros((len(ids), place.max(initial=0) + 1), np.int32)
        values = np.zeros(codes.shape, np.float32)
        codes[row, place], values[row, place] = cells.select(code, "score")
        return cls(
            ids, values, codes=codes, titles=pl.Series([None], dtype=pl.String).append(titles)
        )

    def cells(self) -> pl.DataFrame:
        """Return the `row`, `place`, `title` and `score` of each scored title."""
        row, place = (index.astype(np.int32) for index in np.nonzero(self.codes))
        title = self.titles.cast(pl.Categorical).gather(self.codes[row, place])
        return pl.DataFrame(
            {"row": row, "place": place, "title": title, "score": self.values[row, place]}
        )

    def of(self, ids: pl.Series) -> Self:
        return replace(super().of(ids), codes=self.codes[self._rows(ids)])

    def with_values(self, values: NDArray[Any]) -> Self:
        return replace(self, values=np.where(self.codes > 0, values, 0))

    def followed_by(self, others: Sequence[Self]) -> Self:
        codes = np.concatenate([part.codes for part in (self, *others)])
        return replace(super().followed_by(others), codes=codes)

    def widened(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        union = max(parts, key=lambda part: part.codes.shape[1])
        if not all(map(union._begins_with, parts)):
            cells = pl.concat(part.cells().select("row", "title") for part in parts)
            cells = cells.unique(maintain_order=True).with_columns(score=0.0)
            union = self.from_cells(self.ids, cells)
        return union.with_values(union.placer(self, self.ids)(self.values, 0))

    def placer(self, source: Self, ids: pl.Series) -> Placer:
        own, source = self.of(ids), source.of(ids)
        if own._begins_with(source):
            ends = (0, 0), (0, own.codes.shape[1] - source.codes.shape[1])
            return lambda values, fill: np.pad(values, ends, constant_values=fill)
        both = own.cells().join(source.cells(), ["row", "title"])

        def placed(values: NDArray[Any], fill: float) -> NDArray[Any]:
            found = np.full(own.codes.shape, fill, values.dtype)
            found[both["row"], both["place"]] = values[both["row"], both["place_right"]]
            return found

        return placed

    @property
    def digest(self) -> str:
        return digest([super().digest, digest_bytes(self.codes.tobytes()), self.titles.to_list()])

    def frame(self, id_column: str = "id") -> pl.DataFrame:
        """Return a row for each user and scored title."""
        cells = self.cells()
        ids = self._typed_ids.gather(cells["row"]).alias(id_column)
        return cells.select(ids, pl.col("title").cast(pl.String), "score")

    def save(self, path: Path) -> None:
        # One row a user, since a row a title would spell each id a hundred times.
        names = pl.Series([None, *self.titles[1:]], dtype=pl.Enum(self.titles[1:]))
        titles = names.gather(self.codes.ravel()).reshape(self.codes.shape)
        table = {"id": self.ids.cast(pl.String), "title": titles, "score": self.values}
        pl.DataFrame(table).write_parquet(path)

    def _begins_with(self, other: Self) -> bool:
        """Return whether each user's list begins with their whole list in the other."""
        first = self.codes[:, : other.codes.shape[1]]
        return self.titles.equals(other.titles) and np.array_equal(first, other.codes)


def aligned(members: Sequence[Predictions], ids: pl.Series) -> tuple[Predictions, NDArray[Any]]:
    """Return what any of the members predicts for these ids, and their values for it.

    The values are (members, ids, outputs).
    """
    first, *others = members = [member.of(ids) for member in members]
    union = first.widened(others)
    placed = [union.placer(member, ids)(member.values, 0) for member in members]
    return union, np.stack(placed, dtype=np.float64)
