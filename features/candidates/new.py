"""Candidates that have just been released or are about to be, watched or not."""

import numpy as np
import polars as pl

from primetime.features.candidates.attributes import matches
from primetime.features.candidates.base import Source
from primetime.features.candidates.viewing import rank_in_row

# A release counts half as much after this many days.
_HALF_LIFE = 14
_NEW_DAYS = 28


class New(Source):
    """Of the latest releases and those that nobody has watched, the ones that suit the user."""

    def propose(self, wanted: int) -> pl.DataFrame:
        audience, days = self.audience, pl.col("days_since_release")
        if "days_since_release" not in audience.titles:
            return pl.DataFrame(schema=dict.fromkeys(("row", "title", "rank"), pl.Int32))
        is_new = (days <= _NEW_DAYS) | (pl.col("reach") == 0)
        newest = audience.best_titles(pl.when(is_new).then(-days)).head(wanted).to_numpy()
        chosen = np.tile(newest, (audience.users, 1))
        suits = np.nansum([np.full(chosen.shape, 0.1), *matches(audience, chosen).values()], axis=0)
        age = audience.titles["days_since_release"].to_numpy().take(newest).clip(0)
        row = np.repeat(np.arange(audience.users), len(newest))
        score = np.log2(suits) - age / _HALF_LIFE
        pairs = pl.DataFrame({"row": row, "title": chosen.ravel(), "score": score.ravel()})
        return pairs.select("row", "title", rank=rank_in_row("score"))
