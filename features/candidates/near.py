"""Candidates whose DeepWalk vectors lie near those of the user's titles."""

from functools import cached_property

import numpy as np
import polars as pl

from primetime.features.base import Array
from primetime.features.candidates.base import Source, in_parts


class Near(Source):
    """The titles nearest to the mean vector of the user's favourites, if those have vectors."""

    def propose(self, wanted: int) -> pl.DataFrame:
        titles = self.audience.state["vectors"]["title"].to_numpy()
        users, most = np.flatnonzero(self._tastes.any(axis=1)), min(wanted // 10, len(titles))
        vectors, found = self._vectors[titles], np.empty((len(users), most), np.int64)
        for some in in_parts(len(users)):
            distance = -self._tastes[users[some]] @ vectors.T
            near = distance.argpartition(most - 1, axis=1)[:, :most]
            order = np.take_along_axis(distance, near, 1).argsort(1)
            found[some] = np.take_along_axis(near, order, 1)
        row, rank = np.repeat(users, most), np.tile(np.arange(most), len(users))
        return pl.DataFrame({"row": row, "title": titles[found.ravel()], "rank": rank})

    def nearness(self, chosen: Array) -> Array:
        """Return how near each of the (users, candidates) titles is to its user's taste."""
        found = np.empty(chosen.shape, np.float32)
        for some in in_parts(len(chosen)):
            vectors = self._vectors.take(chosen[some], axis=0)
            found[some] = np.einsum("ucd,ud->uc", vectors, self._tastes[some])
        return found

    @cached_property
    def _vectors(self) -> Array:
        """Return (titles + 1, dimensions) vectors, which are 0 for a title that has none."""
        table = self.audience.state["vectors"]
        vectors = np.zeros((self.audience.empty + 1, table.width - 1), np.float32)
        vectors[table["title"].to_numpy()] = table.drop("title").to_numpy()
        return vectors

    @cached_property
    def _tastes(self) -> Array:
        return np.asarray(self.audience.taste @ self._vectors, np.float32)
