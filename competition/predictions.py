"""Predictions with their ids."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import slot_names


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
        rows = ids.replace_strict(self.ids, pl.int_range(len(self.ids), eager=True))
        return np.asarray(self.values[rows.to_numpy()], np.float64)

    def frame(self, id_column: str = "id") -> pl.DataFrame:
        values = pl.from_numpy(self.values, slot_names(self.values.shape[1]), orient="row")
        return values.insert_column(0, self.ids.cast(getattr(pl, self.id_type)).alias(id_column))

    def save(self, path: Path) -> None:
        replace(self, id_type="String").frame().write_parquet(path)

    @classmethod
    def load(cls, path: Path) -> "Predictions":
        frame = pl.read_parquet(path, glob=False)
        return cls(frame["id"], frame.drop("id").to_numpy())
