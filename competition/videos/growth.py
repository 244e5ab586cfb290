"""Keep the forecasts of one video's total views from falling as it ages."""

import numpy as np
import polars as pl

from primetime.competition.scoring.metrics import Array
from primetime.competition.videos.tables import DAYS, ID, LARGEST_LOG

# Labels are stored in 32 bits. With this rise a day, their rounding cannot bring a fall back.
_LEAST_RISE = 4e-6


def never_falling(keys: pl.DataFrame, labels: Array) -> Array:
    """Return the nearest labels whose counts never fall, for the videos and days in `keys`.

    A label is a log count over its days. Nearness is measured as the metric measures it, so the
    score cannot get worse on videos whose true counts never fall.
    """
    from scipy.optimize import isotonic_regression

    days = pl.col(DAYS).cast(pl.Float64)
    # Each video is lifted above the one before, so that one regression serves them all.
    lift = 2 * LARGEST_LOG * pl.col(ID).rle_id().cast(pl.Float64) - _LEAST_RISE * days
    rows = keys.with_columns(label=labels).with_row_index().sort(ID, DAYS)
    rows = rows.with_columns(log=(pl.col("label") * days).clip(0, LARGEST_LOG), lift=lift)
    fitted = isotonic_regression(rows["log"] + rows["lift"], weights=1 / rows[DAYS] ** 2).x
    rows = rows.with_columns(label=(pl.Series(fitted) - pl.col("lift")).clip(0) / days)
    return rows.sort("index")["label"].to_numpy().astype(np.float32)
