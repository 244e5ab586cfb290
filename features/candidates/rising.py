"""Candidates that are catching on."""

import polars as pl

from primetime.features.candidates.base import Source


class Rising(Source):
    """The titles whose share of the last days' viewing is furthest above their month's."""

    def propose(self, wanted: int) -> pl.DataFrame:
        return self.audience.top_titles("rise", wanted // 5)
