"""Candidates that the user has watched before."""

import numpy as np
import polars as pl

from primetime.features.candidates.base import Source


class Own(Source):
    """The user's own titles, those that they have watched most of late first."""

    def propose(self, wanted: int) -> pl.DataFrame:
        return self.audience.own.select("row", "title", rank="own_rank")

    def quota(self, usual: float) -> float:
        """Return less than the usual quota, down to 2, the less that people come back to titles."""
        titles = self.audience.state["titles"]
        repeats = float(titles["came_back"].sum()) / max(float(titles["last_week"].sum()), 1)
        return float(np.clip(200 * repeats, 2, usual))
