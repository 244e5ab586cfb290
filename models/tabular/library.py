"""What a library has to supply, to learn from a table with a row for each value to predict."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from primetime.models.base import Array, Params
from primetime.models.fitting.adapter import Adapter


@dataclass(frozen=True)
class Rows:
    """A matrix, its labels, the margins that learning starts from, and the rows' weights.

    `categories` are the places of the matrix's columns that hold codes.
    """

    matrix: Array
    labels: Array
    offset: Array
    weight: Array | None
    categories: Sequence[int] = ()


class Library(Adapter):
    """The calls to one library. Only `train` and `margin` have to be defined.

    A margin is a model's raw output, such as log odds. By default a fitted model is a dict of
    arrays, which `write` and `read` keep in a file that ends in `suffix`.
    """

    suffix: ClassVar[str] = ".npz"

    @abstractmethod
    def train(self, rows: Rows, valid: Rows | None, params: Params) -> Any:
        """Return the library's fitted model, cut back to its best round on `valid` if given."""

    @abstractmethod
    def margin(self, fitted: Any, matrix: Array) -> Array:
        """Return what a fitted model adds to the offset of each row."""

    def out_of_bag(self) -> Array | None:
        """Return margins for the last training rows from trees that never saw them, if any."""
        return None

    def for_table(self, params: Params, labels: Array) -> Params:
        """Return the parameters with any changes that a table of these labels calls for."""
        return params

    def rounds(self, fitted: Any) -> int:
        """Return how many rounds of boosting a fitted model has."""
        raise NotImplementedError

    def gains(self, fitted: Any) -> Array:
        """Return how much each of the matrix's columns lowered the loss."""
        raise NotImplementedError

    def shap(self, fitted: Any, matrix: Array) -> Array:
        """Return (rows, columns + 1) values: each column's part of the margin, then the mean."""
        raise NotImplementedError

    def write(self, fitted: Any, path: Path) -> None:
        np.savez_compressed(path, allow_pickle=False, **fitted)

    def read(self, path: Path) -> Any:
        with np.load(path) as arrays:
            return dict(arrays)
