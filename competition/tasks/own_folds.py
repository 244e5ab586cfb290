"""A team's own folds, from a file with each train user's id and fold."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.reading.answers import read_answers
from primetime.competition.reading.cells import in_id_order, plain_integers
from primetime.competition.reading.grids import positions
from primetime.competition.spec import Spec
from primetime.runtime.errors import PrimetimeError

_MOST = 50


def read_folds(path: Path, spec: Spec, ids: pl.Series) -> NDArray[np.int64]:
    """Return the fold of each id, numbered from 0. The file may name its folds in any way."""
    grid = read_answers(path, spec=spec)
    names = plain_integers(
        pl.Series(grid.values[positions(ids, grid, "the train users"), 0].tolist())
    )
    if (names == "").any():
        raise PrimetimeError(f'{grid.name}: user "{ids.filter(names == "")[0]}" has no fold.')
    folds = in_id_order(names)
    if not 2 <= len(folds) <= _MOST:
        raise PrimetimeError(f"{grid.name} has {len(folds):,} folds. Expected 2 to {_MOST}.")
    return names.replace_strict(folds, range(len(folds)), return_dtype=pl.Int64).to_numpy()
