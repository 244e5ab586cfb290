"""Candidates that other people watch together with the user's titles."""

from functools import cached_property
from typing import Any

import polars as pl

from primetime.features.candidates.base import Source
from primetime.features.candidates.viewing import rank_in_row


class CoViewed(Source):
    """The titles that viewers of the user's favourites are most likely to watch now."""

    def propose(self, wanted: int) -> pl.DataFrame:
        found = self.chances.tocoo()
        pairs = pl.DataFrame({"row": found.row, "title": found.col, "chance": found.data})
        return pairs.select("row", "title", rank=rank_in_row("chance"))

    @cached_property
    def chances(self) -> Any:
        """Return the sparse (users, titles + 1) chance that their favourites lead to each title."""
        from scipy.sparse import csr_array

        title, other, chance = (column.to_numpy() for column in self.audience.state["coviewing"])
        size = self.audience.empty + 1
        leads_to = csr_array((chance, (title, other)), (size, size))
        return (self.audience.taste @ leads_to).sorted_indices()
