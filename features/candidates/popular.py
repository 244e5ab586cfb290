"""Candidates that many people watch."""

import polars as pl

from primetime.features.candidates.base import Source


class Popular(Source):
    """The most watched titles of about the last week. They can fill a new user's whole list."""

    def propose(self, wanted: int) -> pl.DataFrame:
        return self.audience.top_titles("popularity_7d", wanted)
